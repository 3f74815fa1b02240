import type { Locator } from "@playwright/test";

import { checkBothWidths } from "../support/appearance";
import { expect, test as withoutVendors } from "../support/fixtures";
import { type Vendors, test } from "../support/vendors";

async function approveAtClaude(within: Locator, vendors: Vendors): Promise<void> {
  const url = await within.getByRole("link", { name: "Open the page" }).getAttribute("href");
  await within.getByLabel("Paste the code").fill(await vendors.tell(url!));
  await within.getByRole("button", { name: "Sign in" }).click();
}

test("a message waits behind the sign-in card, and signing out names its thread", async ({
  page,
  chat,
  owner,
  vendors,
  expectFailures,
}) => {
  expectFailures(/422/);
  await chat.choose("Model", "Your Claude subscription");
  await chat.send("say: Hello from my plan");
  const card = page.getByRole("region", { name: "Sign in to Claude" });
  await expect(card).toContainText("Your work waits");
  await expect(chat.state).toHaveText("Needs a sign-in");
  await expect(page.getByRole("button", { name: "Claude subscription: Signed out" })).toBeVisible();

  await chat.press("Connect Claude", card);
  await card.getByLabel("Paste the code").fill("wrong");
  await chat.press("Sign in", card);
  await chat.press("Connect Claude", card);
  await expect(card.getByRole("link", { name: "Open the page" })).toBeVisible();
  await chat.reload();
  await expect(card.getByRole("link", { name: "Open the page" })).toBeVisible();
  await checkBothWidths(page, "card");
  await approveAtClaude(card, vendors);
  await chat.answered("Hello from my plan");
  await expect(card).toBeHidden();
  expect(await owner.events(page.url().split("/").pop()!, "turn.started")).toHaveLength(1);

  await vendors.tell("limit");
  await chat.send("say: More");
  const limit = page.getByRole("region", { name: "A usage limit is reached" });
  await expect(limit).toContainText(/continues by itself at .*\d:\d\d/);
  await checkBothWidths(page, "limit");
  await chat.press("Cancel the work", limit);
  await expect(limit).toBeHidden();

  await chat.press("Claude subscription: Signed in");
  await expect(chat.dialog).toContainText("subscriber@example.com");
  await chat.press("Sign out", chat.dialog);
  await expect(chat.dialog.getByRole("link", { name: "say: Hello from my plan" })).toBeVisible();
  await checkBothWidths(page, "sign-out");
  await chat.press("Sign out", chat.dialog);
  await expect(card).toContainText("What you send waits");
});

test("the first run and the settings connect a subscription", async ({ page, server, vendors, visitor: chat }) => {
  await chat.open((await server.addUser("owner@example.com", "--owner")).signInUrl);
  await expect(page.getByRole("button", { name: "Connect Claude" })).toBeVisible();
  await chat.press("Connect ChatGPT");
  const code = await chat.dialog.locator("code").innerText();
  await checkBothWidths(page, "device-code");
  await vendors.tell(code);
  await expect(chat.dialog).toBeHidden();
  await expect(page.getByRole("button", { name: "Model" })).toContainText("GPT Subscriber");
  await chat.send("say: Hello");
  await chat.answered("Hello");

  await chat.open("/settings/subscriptions");
  await expect(page.getByRole("listitem").filter({ hasText: "ChatGPT" })).toContainText("subscriber@example.com · Plus");
  await checkBothWidths(page, "settings");
  await chat.press("Connect Claude");
  await approveAtClaude(chat.dialog, vendors);
  await expect(page.getByRole("listitem").filter({ hasText: "Claude Max" })).toContainText("Signed in");
});

// No sign-in is begun here, so no vendor is needed.
withoutVendors("while signed out, the ways in show, and held work can be cancelled", async ({ page, server, visitor: chat }) => {
  const owner = await server.addUser("owner@example.com", "--owner");
  await chat.open(owner.signInUrl);
  await expect(page.getByRole("button", { name: "Connect Claude" })).toBeVisible();
  await checkBothWidths(page, "first-run");
  await chat.open("/settings/subscriptions");
  await expect(page.getByRole("button", { name: "Connect ChatGPT" })).toBeVisible();
  await checkBothWidths(page, "settings");

  await chat.open(`/threads/${await owner.createThread({ agent: "claude", providerId: "subscription" })}`);
  const card = page.getByRole("region", { name: "Sign in to Claude" });
  await expect(card).toContainText("What you send waits");
  await chat.send("say: Hello");
  await expect(card).toContainText("Your work waits");
  await expect(chat.state).toHaveText("Needs a sign-in");
  await checkBothWidths(page, "held");
  await chat.press("Cancel the work", card);
  await expect(card).toContainText("What you send waits");
});
