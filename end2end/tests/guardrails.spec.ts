import { checkBothWidths } from "../support/appearance";
import { expect, test } from "../support/fixtures";

const TOKEN = `ghp_${"aB3".repeat(12)}`;

test("an admin sets the rules, adds a pattern and tries a text", async ({ page, chat, expectFailures }) => {
  expectFailures(/status of 400/);
  await chat.open("/settings/guardrails");
  await expect(page.getByLabel("Credentials")).toHaveValue("mask");
  await page.getByLabel("Personal data").selectOption("Log only");
  await chat.press("Save rules");
  await expect(page.getByText("The rules are saved.")).toBeVisible();

  await chat.press("Add pattern");
  await chat.dialog.getByLabel("Name").fill("Customer number");
  await chat.dialog.getByRole("textbox", { name: "Pattern" }).fill("CUST-([0-9]{6}");
  await chat.dialog.getByLabel("Action").selectOption("Block");
  await chat.press("Save", chat.dialog);
  await expect(chat.dialog.getByRole("alert")).toHaveText("Pattern is not a regular expression: unclosed group.");
  await checkBothWidths(page, "pattern");
  await chat.dialog.getByRole("textbox", { name: "Pattern" }).fill("CUST-[0-9]{6}");
  await chat.press("Save", chat.dialog);
  await expect(chat.dialog).toBeHidden();

  await chat.reload();
  await expect(page.getByLabel("Personal data")).toHaveValue("log");
  const verdict = page.locator(".verdict");
  const tryText = async (text: string): Promise<void> => {
    await page.getByLabel("Text").fill(text);
    await chat.press("Try");
  };
  await tryText(`<b>Send</b> ${TOKEN} to owner@example.com`);
  await expect(verdict.locator("pre")).toHaveText(/^<b>Send<\/b> MASKED_GITHUB_TOKEN_\w{12} to owner@example\.com$/);
  await expect(verdict.getByRole("listitem")).toHaveText([/GitHub token\s*Mask/, /Mail address\s*Log only/]);
  await checkBothWidths(page, "guardrails");
  await verdict.scrollIntoViewIfNeeded();
  await checkBothWidths(page, "verdict");
  await tryText("CUST-123456");
  await expect(verdict).toContainText("The request would be blocked.");

  await chat.press("Remove Customer number");
  await chat.press("Remove", chat.dialog);
  await expect(page.getByText("None yet.")).toBeVisible();
  await tryText("CUST-123456");
  await expect(verdict).toContainText("No rule finds anything.");
});

test("a member is told whose the rules are", async ({ page, visitor, owner, server }) => {
  expect(await owner.call("GET", "gateway/guardrails")).toMatchObject({ secrets: "mask" });
  await visitor.open((await server.addUser("member@example.com")).signInUrl);
  await visitor.open("/settings/guardrails");
  await expect(page.getByText("Admins manage the guardrails")).toBeVisible();
});

test("a finding is one quiet line in the transcript", async ({ page, chat, owner }) => {
  await chat.open(`/threads/${await owner.createThread({ permissionMode: "skip" })}`);
  await chat.send(`say: It is ${TOKEN}`);
  await chat.answered(`It is ${TOKEN}`);
  await chat.send("say: Again.");
  await chat.answered("Again.");
  await expect(page.getByText("Masked for the model: GitHub token")).toHaveCount(1);
  await checkBothWidths(page, "finding");
});
