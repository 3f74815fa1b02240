import { checkBothWidths } from "../support/appearance";
import type { Chat } from "../support/chat";
import { expect, test } from "../support/fixtures";
import { AGENTS } from "../support/model";
import { openTab } from "../support/workspace";

async function rewindLastTurn(chat: Chat) {
  await chat.transcript.getByRole("button", { name: "Rewind", exact: true }).last().click();
}

for (const agent of AGENTS) {
  test(`${agent.name}'s turn shows its diff, and takes a comment on a line`, async ({ page, chat, owner }) => {
    await chat.open(`/threads/${await owner.createThread({ agent: agent.id, permissionMode: "skip" })}`);
    await chat.send("run: seq 5 >list.txt", "say: Listed.");
    await chat.answered("Listed.");
    await chat.send("run: sed -i 's/3/<b>three<\\/b>/' list.txt", "write: notes.md Some notes", "say: Changed.");
    await chat.answered("Changed.");

    await chat.press("2 files changed");
    await expect(chat.dialog).toContainText("2 files, +2 −1.");
    await chat.dialog.getByText("+<b>three</b>").click();
    const comment = chat.dialog.getByLabel(/^Comment for/);
    await expect(comment).toBeFocused();
    await comment.fill("say: Noted.");
    await checkBothWidths(page, "diff");
    await chat.press("Send", chat.dialog);
    await expect(comment).toBeHidden();
    await chat.answered("Noted.");

    await chat.dialog.locator(".diff").first().focus();
    for (const key of ["ArrowDown", "ArrowUp", "ArrowUp", "Enter"]) await page.keyboard.press(key);
    await expect(chat.dialog.getByRole("status")).toHaveText("Removed line 3");
    await expect(comment).toBeFocused();
    await page.keyboard.press("Escape");
    await expect(chat.transcript.locator(".bubble").last()).toContainText('"list.txt", line 3:\n> +<b>three</b>');
  });

  test(`${agent.name} is rewound after a preview, and the rewind is undone`, async ({ page, chat, owner }) => {
    await chat.open(`/threads/${await owner.createThread({ agent: agent.id, permissionMode: "skip" })}`);
    await chat.send("memo-one", "write: kept.txt First", "say: One.");
    await chat.answered("One.");
    const second = ["memo-two", "run: echo Second >kept.txt; touch extra.txt", "say: Two."];
    await chat.send(...second);
    await chat.answered("Two.");

    await rewindLastTurn(chat);
    await expect(chat.dialog).toContainText("forgets 1 turn");
    await expect(chat.dialog.getByRole("button", { name: "extra.txt Deleted" })).toBeVisible();
    await chat.press("kept.txt Modified", chat.dialog);
    await expect(chat.dialog.locator(".added")).toHaveText("+First");
    await checkBothWidths(page, "preview");
    await chat.press("Rewind", chat.dialog);
    await expect(chat.composer).toHaveValue(second.join("\n"));
    await expect(chat.transcript.locator(".undone .bubble")).toContainText(["memo-two"]);
    await chat.reload();
    await expect(chat.transcript.getByText("Undone", { exact: true })).toBeVisible();
    await checkBothWidths(page, "undone");
    const files = await openTab(page, "Files");
    await expect(files.getByText("kept.txt")).toBeVisible();
    await expect(files.getByText("extra.txt")).toBeHidden();

    await openTab(page, "Chat");
    await chat.press("Undo");
    await chat.press("Undo the rewind", chat.dialog);
    await expect(chat.transcript.getByText("The rewind was undone")).toBeVisible();
    await expect(chat.transcript.locator(".undone")).toHaveCount(0);
    await rewindLastTurn(chat);
    await chat.press("Rewind", chat.dialog);
    await expect(chat.dialog).toBeHidden();
    await chat.send("recall: memo-");
    await chat.answered("I recall memo-one.");
    await expect(chat.transcript.getByRole("button", { name: "Undo", exact: true })).toBeHidden();
  });
}

test("a rewind asks before it overwrites another thread's change", async ({ page, chat, owner }) => {
  const [mine, other] = [
    await owner.createThread({ permissionMode: "skip" }),
    await owner.createThread({ permissionMode: "skip" }),
  ];
  for (const thread of [mine, other]) {
    await chat.open(`/threads/${thread}`);
    await chat.send(`run: echo ${thread} >shared.txt`, "say: Written.");
    await chat.answered("Written.");
  }
  await chat.open(`/threads/${mine}`);
  await rewindLastTurn(chat);
  await expect(chat.dialog).toContainText("may have changed shared.txt");
  await chat.press("Rewind", chat.dialog);
  await expect(chat.dialog).toContainText("Choose whether to overwrite");
  await checkBothWidths(page, "conflict");
  await chat.dialog.getByLabel("Overwrite their changes").check();
  await chat.press("Rewind", chat.dialog);
  await expect(chat.transcript.getByText("Rewound 1 turn")).toBeVisible();
});

test("without a checkpoint, the turn says so and only the conversation goes back", async ({
  chat,
  owner,
  expectFailures,
}) => {
  expectFailures(/status of 409/);
  await chat.open(`/threads/${await owner.createThread({ permissionMode: "skip" })}`);
  await chat.send("run: for n in $(seq 40); do truncate -s 30M $n; done", "say: Filled.");
  await chat.answered("Filled.");
  await expect(chat.transcript).toContainText("too large to snapshot");
  await rewindLastTurn(chat);
  await expect(chat.dialog).toContainText("Only the conversation can go back.");
  await chat.press("Rewind", chat.dialog);
  await expect(chat.transcript.getByText("Rewound 1 turn")).toBeVisible();
});
