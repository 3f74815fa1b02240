import { checkBothWidths } from "../support/appearance";
import { expect, test } from "../support/fixtures";
import { test as withVendors } from "../support/vendors";

test("a thread is forked from a reply, and from its menu after it has ended", async ({ page, chat }) => {
  await chat.send("Keep word-heron", "say: First.");
  await chat.answered("First.");
  await chat.send("Keep word-otter", "say: Second.");
  await chat.answered("Second.");
  const source = page.url();

  await page.getByText("First.", { exact: true }).hover();
  await page.getByRole("button", { name: "Fork from here" }).first().click();
  await expect(chat.dialog).toContainText("up to the end of that turn");
  await checkBothWidths(page, "dialog");
  await chat.press("Fork", chat.dialog);
  await expect(page.getByRole("heading", { level: 1 })).toContainText("(fork)");
  await chat.send("recall: word-");
  await chat.answered("word-heron");
  await expect(chat.replies.last()).not.toContainText("word-otter");
  await checkBothWidths(page, "fork");

  await page.locator(".aside").getByRole("link").click();
  await expect(page).toHaveURL(source);
  await chat.choose("Thread menu", "End thread");
  await chat.press("End", chat.dialog);
  await expect(page.getByText("This thread has ended.")).toBeVisible();
  await chat.choose("Thread menu", "Fork");
  const choice = chat.dialog.getByLabel("Continue with");
  await choice.selectOption(await choice.getByText(/^Codex/).first().getAttribute("value"));
  await chat.press("Fork", chat.dialog);
  await expect(page.getByText("knows it from a recap")).toBeVisible();
  await chat.send("recall: word-o");
  await chat.answered("word-otter");
});

withVendors("one click continues in Codex when a usage limit stops Claude", async ({ page, chat, vendors }) => {
  await chat.choose("Model", "Your Claude subscription");
  await chat.send("say: Hello from my plan");
  const card = page.getByRole("region", { name: "Sign in to Claude" });
  await chat.press("Connect Claude", card);
  const url = await card.getByRole("link", { name: "Open the page" }).getAttribute("href");
  await card.getByLabel("Paste the code").fill(await vendors.tell(url!));
  await chat.press("Sign in", card);
  await chat.answered("Hello from my plan");

  await vendors.tell("limit");
  await chat.send("Finish the report");
  await chat.press("Continue in Codex", page.getByRole("region", { name: "A usage limit is reached" }));
  await expect(page.getByRole("heading", { level: 1 })).toContainText("(Codex)");
  await expect(chat.replies.last()).toBeVisible();
  await page.locator(".aside").getByRole("link").click();
  await expect(page.getByRole("link", { name: "another thread" })).toBeVisible();
  await expect(page.getByRole("region", { name: "A usage limit is reached" })).toBeHidden();
});
