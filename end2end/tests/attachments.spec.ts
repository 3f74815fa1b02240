import type { Route } from "@playwright/test";

import { checkBothWidths } from "../support/appearance";
import { expect, test } from "../support/fixtures";
import { PNG, drop, localFolder, pick } from "../support/workspace";

const UPLOADS = "**/attachments?*";

test("picked, dropped and pasted files reach the agent of a new thread", async ({ page, chat, model }) => {
  await pick(chat, "Attach", { "notes.txt": "first notes", "unwanted.txt": "" });
  await chat.press("Remove unwanted.txt");
  await pick(chat, "Attach", await localFolder("picked", { "a.txt": "a" }));
  await drop(chat.composer, await localFolder("dropped", { "deep/résumé 100%25.txt": "b" }));
  await chat.composer.evaluate((field, bytes) => {
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File([new Uint8Array(bytes)], "image.png", { type: "image/png" }));
    field.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
  }, [...PNG]);
  await expect(page.getByRole("group", { name: "Uploads" })).toContainText("4 files");
  await checkBothWidths(page, "composer");

  await chat.send("say: Got them.");
  await chat.answered("Got them.");
  const request = JSON.stringify(await model.request("Attached files"));
  for (const path of ["notes.txt", "picked/a.txt", "dropped/deep/résumé 100%25.txt", "image.png"]) {
    expect(request).toContain(`/workspace/attachments/${path}`);
  }
  expect(request).not.toContain("unwanted");
  expect(request).toContain("image/png");
  await expect(page.getByRole("group", { name: "Uploads" })).toBeHidden();

  await chat.reload();
  await expect(chat.transcript.locator("img")).toHaveJSProperty("naturalWidth", 16);
  await checkBothWidths(page, "message");
  await chat.transcript.getByRole("link", { name: "résumé 100%25.txt" }).click();
  await expect(page.getByRole("group", { name: "Preview" }).locator("pre").last()).toHaveText("b");
});

test("a message takes 500 files, and refuses the 501st", async ({ page, chat, owner }) => {
  const thread = await owner.createThread({});
  await chat.open(`/threads/${thread}`);
  const files = Object.fromEntries(Array.from({ length: 500 }, (_, index) => [`${index}.txt`, "x"]));
  await pick(chat, "Attach", await localFolder("many", files));
  await expect(page.getByRole("group", { name: "Uploads" })).toContainText("500 files");
  await pick(chat, "Attach", { "one-more.txt": "x" });
  await expect(page.getByRole("alert")).toContainText("The limit is 500 files");

  await chat.press("Send");
  await chat.step(/^500 files/).click({ timeout: 150_000 });
  await expect(chat.transcript.getByRole("link")).toHaveCount(500);
});

test("a message waits for its uploads while the person is elsewhere", async ({ page, chat, owner }) => {
  const thread = await owner.createThread({ title: "Slow" });
  await chat.open(`/threads/${thread}`);
  const held = new Promise<Route>((resolve) => void page.route(UPLOADS, resolve));
  await pick(chat, "Attach", { "slow.txt": "slow" });
  await chat.send("say: It came.");
  await expect(chat.transcript.getByRole("progressbar")).toBeVisible();
  await checkBothWidths(page, "waiting");
  await chat.sidebar.getByRole("link", { name: "New thread", exact: true }).click();
  await chat.sidebar.getByRole("link", { name: "Slow" }).click();
  await expect(chat.transcript.getByRole("progressbar")).toBeVisible();

  await (await held).continue();
  await chat.answered("It came.");
  await expect(chat.transcript.locator(".message")).toHaveText([/slow.txt.*It came./]);
});

test.describe("with a limit of 1 MiB", () => {
  test.use({ variables: { ONGOING_MAX_FILE_MIB: "1" } });

  test("failed uploads say why, and nothing is lost", async ({ page, chat, owner, expectFailures }) => {
    expectFailures(/status of 413|net::ERR_/);
    const thread = await owner.createThread({});
    await chat.open(`/threads/${thread}`);
    await pick(chat, "Attach", { "huge.bin": Buffer.alloc(2 ** 20 + 1), "kept.txt": "kept" });
    await expect(page.getByRole("alert")).toContainText("over the limit of 1 MiB");
    await chat.press("Remove huge.bin");
    await expect(page.locator(".attachment.done")).toContainText("kept.txt");
    await chat.reload();
    await expect(page.locator(".attachment.done")).toContainText("kept.txt");

    await page.route(UPLOADS, (route) => route.abort());
    await pick(chat, "Attach", { "flaky.txt": "flaky" });
    await expect(page.getByRole("alert")).toContainText("broke off");
    await checkBothWidths(page, "failed");
    await chat.send("say: Both are here.");
    await expect(chat.transcript).toContainText("Not sent. Not every attachment was uploaded.");
    await chat.press("Edit");
    await expect(chat.composer).toHaveValue("say: Both are here.");

    await page.unroute(UPLOADS);
    await chat.press("Retry");
    await chat.press("Send");
    await chat.answered("Both are here.");
    await expect(chat.transcript.getByRole("link")).toHaveText([/kept.txt/, /flaky.txt/]);
  });
});
