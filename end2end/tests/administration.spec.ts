import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";

import { check, checkBothWidths } from "../support/appearance";
import { expect, test } from "../support/fixtures";

const REFUSED = /status of (400|502)/;

test("the first run asks how new projects reach the network", async ({ page, server, visitor: chat }) => {
  await chat.open(await server.firstRunLink());
  await expect(page.getByRole("radio", { name: /^Ask first/ })).toBeChecked();
  await checkBothWidths(page, "setup");
  await page.getByLabel("Email").fill("owner@example.com");
  await page.getByLabel("Password").fill("a long password");
  const open = page.getByRole("radio", { name: /^Open/ });
  await open.check();
  await chat.press("Create account");
  await expect(page.getByRole("heading", { name: "Connect a model" })).toBeVisible();

  await chat.open("/settings/projects");
  await page.getByRole("link", { name: "Settings of Default" }).click();
  await expect(open).toBeChecked();
  await page.getByRole("link", { name: "Organization" }).click();
  await page.getByLabel("Hosts that every thread").fill("*.Example.com");
  await page.getByLabel("Name").fill("Example");
  await chat.press("Save");
  await expect(page.locator(".account")).toContainText("Example");
  await chat.reload();
  await expect(open).toBeChecked();
  await expect(page.getByLabel("Hosts that every thread")).toHaveValue("*.example.com");
  await check(page, "organization");
});

test("the owner sets up mail, and others see whether it is delivered", async ({ page, chat, server, expectFailures }) => {
  expectFailures(REFUSED);
  const refusing = createServer((socket) => socket.end("554 Not today\r\n")).listen(0, "127.0.0.1");
  await once(refusing.unref(), "listening");
  await chat.open("/settings/mail");
  await expect(page.getByText("No mail is delivered")).toBeVisible();
  await page.getByLabel("Host").fill("127.0.0.1");
  await page.getByLabel("Port").fill(String((refusing.address() as AddressInfo).port));
  await page.getByLabel("Encryption").selectOption("None");
  await page.getByLabel("Sender").fill("nobody");
  await chat.press("Save");
  await expect(page.getByRole("alert")).toContainText("Sender");
  await page.getByLabel("Sender").fill("ongoing@example.com");
  await chat.press("Save");
  await chat.press("Send a test mail");
  await expect(page.getByRole("alert")).toContainText("Not today");
  await checkBothWidths(page, "mail");
  await chat.open("/approvals");
  await expect(page.getByText("is mailed to you")).toBeVisible();

  await page.getByRole("link", { name: "Mail settings" }).click();
  await chat.press("Remove");
  await chat.press("Remove", chat.dialog);
  await expect(page.getByText("No mail is delivered")).toBeVisible();
  await chat.open((await server.addUser("member@example.com")).signInUrl);
  await chat.open("/settings/mail");
  await expect(page.getByText("owner can set up a mail server")).toBeVisible();
  await expect(page.getByLabel("Host")).toBeHidden();
});

test("a project is configured, and deleted with what it holds", async ({ page, chat, owner, expectFailures }) => {
  expectFailures(REFUSED);
  await chat.open("/settings/projects");
  await chat.press("New project");
  await page.getByLabel("Name").fill("Shop");
  await chat.press("Create");
  const instructions = "Never write </textarea> & co.";
  await page.getByLabel("Standing instructions").fill(instructions);
  await page.getByLabel("Team project").check();
  await chat.press("Save");
  await expect(page.getByText(/Team project · .* of files/)).toBeVisible();
  await page.getByRole("radio", { name: /^Closed/ }).check();
  await page.getByLabel("Allowed hosts", { exact: true }).fill("https://example.com");
  await chat.press("Save network");
  await expect(page.getByRole("alert")).toContainText("Allowed hosts holds “https://example.com”");
  await page.getByRole("textbox", { name: "Allowed hosts" }).fill("example.com");
  await chat.press("Save network");

  for (const [name, value, secret] of [
    ["STAGE", "testing", false],
    ["SHOP_TOKEN", "a-dummy-secret", true],
  ] as const) {
    await chat.press("Add variable");
    await chat.dialog.getByLabel("Name").fill(name);
    await chat.dialog.getByLabel("Value").fill(value);
    await chat.dialog.getByLabel("Secret").setChecked(secret);
    await chat.press("Save", chat.dialog);
    await expect(chat.dialog).toBeHidden();
  }
  await chat.reload();
  await expect(page.locator(".list li")).toHaveText([/SHOP_TOKEN\s*Secret/, /STAGE\s*testing/]);
  expect(await page.content()).not.toContain("a-dummy-secret");
  await expect(page.getByLabel("Standing instructions")).toHaveValue(instructions);
  const projectId = page.url().split("/").pop()!;
  const { network } = await owner.call<{ network: object }>("GET", `agents/projects/${projectId}`);
  expect(network).toEqual({ policy: "closed", hosts: ["example.com"] });
  await checkBothWidths(page, "project");
  await chat.press("Remove STAGE");
  await chat.press("Remove", chat.dialog);
  await expect(page.locator(".list li")).toHaveCount(1);

  await owner.createThread({ projectId, title: "Checkout" });
  await chat.press("Delete project");
  await expect(chat.dialog.getByRole("listitem")).toHaveText(["1 thread", "1 variable", /of files/]);
  await check(page, "deletion");
  await chat.press("Delete", chat.dialog);
  await expect(page.locator(".list li")).toHaveText([/Default/]);
  await expect(chat.sidebar.getByRole("link", { name: "Checkout" })).toBeHidden();
});
