import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

import { checkBothWidths } from "../support/appearance";
import { WITHOUT_DOCKER, expect, test } from "../support/fixtures";

test.use({ variables: WITHOUT_DOCKER });

test("an admin subscribes, sees deliveries fail and succeed, and unsubscribes", async ({ page, chat, owner, expectFailures }) => {
  expectFailures(/status of (400|404)/);
  let status = 500;
  const receiver = createServer((_, response) => response.writeHead(status).end("<b>Not today</b>"));
  await once(receiver.listen(0, "127.0.0.1").unref(), "listening");
  const url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}/hook`;
  const thread = await owner.createThread({ title: "Nightly build" });

  await chat.open("/settings/webhooks");
  await expect(page.getByText("No webhooks yet")).toBeVisible();
  await chat.press("New webhook");
  await page.getByLabel("URL").fill("ftp://127.0.0.1/hook");
  await chat.dialog.getByLabel("Threads").selectOption("Nightly build");
  await page.getByLabel("thread.title").check();
  await chat.press("Create webhook");
  await expect(page.getByRole("alert")).toContainText("URL must be an address");
  await checkBothWidths(page, "new-webhook");
  await page.getByLabel("URL").fill(url);
  await chat.press("Create webhook");
  await expect(chat.dialog).toContainText("whsec_");
  await chat.press("Done");
  await expect(page.locator(".list li")).toContainText("4 kinds of events · One thread");
  await checkBothWidths(page, "webhooks");

  await page.getByRole("link", { name: `Open ${url}` }).click();
  await chat.press("Send a test");
  await expect(page.getByRole("alert")).toHaveText("The receiver answered 500: <b>Not today</b>");
  await owner.call("PATCH", `agents/threads/${thread}`, { title: "Weekly build" });
  const delivery = page.locator(".deliveries li", { hasText: "thread.title" });
  await expect(delivery).toContainText(/Pending.*answered 500/);
  await checkBothWidths(page, "deliveries");
  status = 200;
  await chat.press("Redeliver thread.title");
  await expect(delivery).toContainText(/Delivered.*Accepted/);
  await page.getByLabel("Show", { exact: true }).selectOption("Failed");
  await expect(page.getByText("None in the last week.")).toBeVisible();

  await page.getByRole("link", { name: "Webhooks", exact: true }).click();
  await expect(page.getByText("Working")).toBeVisible();
  await page.getByRole("link", { name: `Open ${url}` }).click();
  await chat.reload();
  expect(await page.content()).not.toContain("whsec_");
  await chat.press("Pause");
  await expect(page.getByText("Paused")).toBeVisible();
  await chat.press("Change");
  await page.getByLabel("Every kind").check();
  await chat.press("Save");
  await expect(page.getByText("Every event")).toBeVisible();
  await chat.press("Rotate secret");
  await chat.press("Rotate", chat.dialog);
  await expect(chat.dialog).toContainText("whsec_");
  await chat.press("Done");
  await chat.press("Delete");
  await chat.press("Delete", chat.dialog);
  await expect(page.getByText("No webhooks yet")).toBeVisible();
});

test("a member is told that webhooks are for admins", async ({ page, visitor: chat, server }) => {
  await server.addUser("owner@example.com", "--owner");
  await chat.open((await server.addUser("member@example.com")).signInUrl);
  await chat.open("/settings/webhooks");
  await expect(page.getByText("Only an admin can manage webhooks.")).toBeVisible();
  await expect(page.getByRole("button", { name: "New webhook" })).toBeHidden();
});
