import { expect, test } from "../support/fixtures";

test("drafts stay with their threads, through reloads and an ended session", async ({
  page,
  context,
  chat,
  owner,
  expectFailures,
}) => {
  await chat.composer.fill("for a new thread");
  await owner.createThread({ title: "Other" });
  await chat.sidebar.getByRole("link", { name: "Other" }).click();
  await expect(chat.transcript).toContainText("No messages yet");
  await expect(chat.composer).toHaveValue("");
  await chat.composer.fill("for the other");
  await chat.reload();
  await expect(chat.composer).toHaveValue("for the other");
  await page.goBack();
  await expect(chat.composer).toHaveValue("for a new thread");

  expectFailures(/status of 401|WebSocket connection to/);
  await context.clearCookies();
  await chat.composer.press("Enter");
  await owner.call("PUT", "me/password", { newPassword: "a long password" });
  await page.getByLabel("Email").fill("owner@example.com");
  await page.getByLabel("Password").fill("a long password");
  await chat.press("Sign in");
  await expect(chat.composer).toHaveValue("for a new thread");
});

test("what is typed before hydration is kept, and no form submits early", async ({ page, chat, server }) => {
  const typeEarly = async (path: string, type: () => Promise<void>) => {
    await page.route("**/*.wasm", (route) => type().then(() => route.continue()), { times: 1 });
    await chat.open(path);
  };
  await typeEarly("/", () => chat.composer.fill("typed early"));
  await expect(chat.composer).toHaveValue("typed early");
  await expect(page.getByRole("button", { name: "Send" })).toBeEnabled();

  await typeEarly("/sign-in", async () => {
    await page.getByLabel("Email").fill("owner@example.com");
    await page.getByLabel("Password").fill("a long password");
    await page.keyboard.press("Enter");
  });
  await expect(page).toHaveURL(`${server.publicUrl}/sign-in`);
  await expect(page.getByLabel("Password")).toHaveValue("a long password");
});

test("Enter sends, except with Shift, in a composition or over the limit", async ({
  page,
  context,
  chat,
}) => {
  await chat.composer.fill("x".repeat(256 * 1024 + 1));
  await chat.composer.press("Enter");
  await expect(page.getByRole("alert")).toContainText("the limit is 256 KiB");
  expect(await chat.composer.inputValue()).toHaveLength(256 * 1024 + 1);

  await chat.composer.fill("first");
  await chat.composer.press("Shift+Enter");
  await chat.composer.pressSequentially("say: ");
  const input = await context.newCDPSession(page);
  await input.send("Input.imeSetComposition", { text: "にほん", selectionStart: 3, selectionEnd: 3 });
  await input.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Enter", windowsVirtualKeyCode: 13 });
  await input.send("Input.insertText", { text: "日本" });
  // Safari's order: the composition ends first.
  await input.send("Input.dispatchKeyEvent", {
    type: "rawKeyDown",
    key: "Enter",
    windowsVirtualKeyCode: 229,
  });
  await expect(chat.composer).toHaveValue("first\nsay: 日本");
  await chat.composer.press("Enter");
  await chat.answered("日本");
  await expect(chat.composer).toBeFocused();

  await chat.composer.fill("unsent");
  await chat.composer.evaluate((field: HTMLTextAreaElement) => field.setSelectionRange(0, 0));
  await chat.composer.press("ArrowUp");
  await expect(chat.composer).toHaveValue("first\nsay: 日本");
  await chat.composer.press("ArrowDown");
  await expect(chat.composer).toHaveValue("unsent");
});

test("opening the first page, and changing its agent, warm a sandbox", async ({ page, chat }) => {
  const warmed = (agent: string) =>
    page.waitForRequest((request) => request.url().endsWith("/warm") && request.postData()!.includes(agent));
  await Promise.all([warmed("claude"), chat.reload()]);
  await Promise.all([warmed("codex"), chat.choose("Agent", "Codex")]);
});
