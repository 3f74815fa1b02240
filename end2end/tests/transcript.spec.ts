import type { Locator } from "@playwright/test";

import { checkBothWidths } from "../support/appearance";
import { expect, test } from "../support/fixtures";

test("what an agent writes cannot act in the page", async ({ page, chat, server }) => {
  const requested: string[] = [];
  page.on("request", (request) => requested.push(request.url()));
  const markdown = [
    "<script>document.title = 'ran'</script>",
    "<img src=/pixel onerror=alert(1)> </textarea><!--",
    `![chart](${server.publicUrl}/chart.png) [script](javascript:alert(1)) [page](${server.publicUrl}/page)`,
    "| a | b |\\n|---|---|\\n| 1 | 2 |",
    "- [x] tested",
    "```python\\ndef f(): return '<b>'\\n```",
  ];
  await chat.send(...markdown.map((block) => `say: ${block}`));

  // As the browser renders it, and then as the server does.
  for (const show of [() => Promise.resolve(), () => chat.reload()]) {
    await show();
    await chat.answered("<script>document.title = 'ran'</script>");
    await expect(chat.transcript.locator("script, img, b")).toHaveCount(0);
    await expect(chat.replies.getByRole("link")).toHaveText(["Image: chart", "page"]);
    await expect(chat.replies.getByRole("cell")).toHaveText(["1", "2"]);
    await expect(chat.replies.getByRole("img", { name: "Done" })).toBeVisible();
    await expect(chat.replies.locator(".keyword")).toHaveText(["def", "return"]);
  }
  expect(requested.filter((url) => /chart|pixel/.test(url))).toEqual([]);

  await chat.press("Copy code");
  await chat.expectClipboard("def f(): return '<b>'");
});

test("tools, thinking, plans and sub-agents are quiet lines that open", async ({ page, chat }) => {
  await chat.choose("Permissions", "Don’t ask");
  await chat.send(
    "think: Colours first.",
    "plan: [>] Look | Report",
    "run: printf '\\033[31mred\\033[0m' | tee a b",
    "read: a",
    "read: missing",
    "run: seq 200000",
    "plan: [x] Look | [>] Report",
    "say: Finished.",
  );
  await chat.answered("Finished.");
  await expect(chat.transcript.locator(".step-details")).toHaveCount(0);
  await expect(chat.transcript.locator(".plan")).toContainText("1 of 2 done");

  await chat.step("Thought").click();
  await expect(chat.transcript.locator(".step-details")).toHaveText("Colours first.");
  await chat.step(/Ran printf/).click();
  await expect(chat.transcript.locator(".output .ansi-red")).toHaveText("red");
  await chat.step(/Explored 2 files Failed/).click();
  await expect(chat.step(/Read .*missing Failed/)).toBeVisible();

  await chat.step(/Ran seq/).click();
  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: "Download all" }).click();
  expect(await (await download).failure()).toBeNull();

  await chat.send("delegate: run: echo inside\\nsay: Reporting back.");
  await chat.step(/^Sub-agent/).click();
  await expect(
    chat.transcript.locator(".step-details").getByRole("button", { name: /Ran echo inside/ }),
  ).toBeVisible();
});

/** Scrolls, and says where the first row in view then is, before anything more can load. */
function scrollTo(transcript: Locator, top: number) {
  return transcript.evaluate((scroller, top) => {
    scroller.scrollTop = top;
    const rows = [...scroller.querySelectorAll<HTMLElement>("[data-seq]")];
    const row = rows.find((row) => row.getBoundingClientRect().top > scroller.getBoundingClientRect().top)!;
    const edges = [rows[0], rows.at(-1)!].map((row) => row.dataset.seq!);
    return { seq: row.dataset.seq!, y: row.getBoundingClientRect().top, first: edges[0], last: edges[1] };
  }, top);
}

test("a long thread pages both ways without a jump, in a bounded DOM", async ({ page, chat, owner }) => {
  const PARTS = 500;
  const script = Array.from({ length: PARTS }, (_, part) => `think: About ${part}.\nsay: Part ${part}.`);
  await chat.send("say: The start.");
  await chat.answered("The start.");
  await chat.send(...script);
  await chat.answered(`Part ${PARTS - 1}.`);
  const rows = chat.transcript.locator("[data-seq]");
  await expect(chat.replies.last()).toBeInViewport();
  expect(await rows.count()).toBeLessThanOrEqual(400);

  await chat.reload();
  await expect(chat.replies.last()).toBeInViewport();
  expect(await rows.count()).toBeLessThanOrEqual(150);

  const stayedPut = async ({ seq, y }: { seq: string; y: number }) => {
    const box = await chat.transcript.locator(`[data-seq="${seq}"]`).boundingBox();
    expect(Math.abs(box!.y - y)).toBeLessThanOrEqual(1);
    expect(await rows.count()).toBeLessThanOrEqual(400);
  };
  while (!(await rows.first().innerText()).includes("The start.")) {
    const place = await scrollTo(chat.transcript, 0);
    await expect(rows.first()).not.toHaveAttribute("data-seq", place.first);
    await stayedPut(place);
  }

  const place = await scrollTo(chat.transcript, 1e9);
  await expect(rows.last()).not.toHaveAttribute("data-seq", place.last);
  await stayedPut(place);

  // News does not move a reader who is elsewhere.
  await owner.call("POST", `agents/threads/${chat.threadId}/events`, {
    kind: "input.text",
    payload: { text: "say: News." },
  });
  await expect.poll(() => owner.events(chat.threadId, "turn.completed")).toHaveLength(3);
  await stayedPut(place);
  await chat.press("Jump to the latest");
  await expect(chat.replies.last()).toHaveText("News.");
  await expect(chat.replies.last()).toBeInViewport();
  await expect(page.getByRole("button", { name: "Jump to the latest" })).toBeHidden();
});

test("a long message is folded until it is asked for", async ({ page, chat }) => {
  await chat.send("say: Read.", ...Array.from({ length: 100 }, (_, line) => `Line ${line} of a log`));
  await chat.answered("Read.");
  const message = chat.transcript.locator(".bubble");
  await expect(message).toBeInViewport({ ratio: 1 });
  await checkBothWidths(page, "folded");
  await chat.press("Show all");
  expect((await message.boundingBox())!.height).toBeGreaterThan(page.viewportSize()!.height);
});

test("streaming leaves finished blocks, and a reader who scrolled up, alone", async ({
  page,
  chat,
  model,
}) => {
  const paragraphs = Array.from({ length: 60 }, (_, index) => `Paragraph ${index}.`).join("\\n\\n");
  await chat.send(`say: ${paragraphs}`, "hold: more", "stream: 400", "hold: end");
  const draft = chat.transcript.locator(".draft");
  await expect(draft.getByText("Paragraph 59.")).toBeInViewport();
  const finished = await draft.getByText("Paragraph 0.").elementHandle();

  await draft.getByText("Paragraph 59.").hover();
  await page.mouse.wheel(0, -600);
  await expect(page.getByRole("button", { name: "Jump to the latest" })).toBeVisible();
  await model.release("more");
  await expect(draft).toContainText("399 400");
  await expect(draft.getByText("399 400")).not.toBeInViewport();
  expect(await finished.evaluate((element) => element.isConnected)).toBe(true);

  await chat.press("Jump to the latest");
  await expect(draft.getByText("399 400")).toBeInViewport({ ratio: 0.9 });
});
