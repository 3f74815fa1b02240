import { check, checkBothWidths } from "../support/appearance";
import type { Chat } from "../support/chat";
import { expect } from "../support/fixtures";
import { type GitHost, test } from "../support/git";
import { AGENTS } from "../support/model";
import { openTab } from "../support/workspace";

const REFUSED = /status of 4(09|22)/;

async function clone(chat: Chat, host: GitHost, token: string) {
  await chat.page.getByLabel("Address").fill(host.url);
  await giveToken(chat, token, "Clone");
}

async function giveToken(chat: Chat, token: string, verb: string) {
  await chat.page.getByLabel("Access token").fill(token);
  await chat.press(verb, chat.dialog);
}

async function commit(chat: Chat, message: string) {
  await chat.page.getByLabel("Commit message").fill(message);
  await chat.press("Commit");
  await expect(chat.page.getByRole("button", { name: message })).toBeVisible();
}

test("a thread starts from a repository, with the draft, and a failed attempt leaves none", async ({
  page,
  chat,
  owner,
  host,
  expectFailures,
}) => {
  expectFailures(REFUSED);
  await chat.choose("Permissions", "Don’t ask");
  await chat.composer.fill("run: cat shop/README.md");
  const threads = async () => (await owner.call<{ items: object[] }>("GET", "agents/threads")).items;
  const beRefused = async () => {
    await chat.press("Start from a repository");
    await clone(chat, host, "wrong");
    await expect(chat.dialog.getByRole("alert")).toContainText("refused the token");
  };
  await beRefused();
  await chat.press("Cancel");
  await expect.poll(threads).toEqual([]);

  await beRefused();
  await checkBothWidths(page, "start");
  await clone(chat, host, host.token);
  await expect(chat.transcript).toContainText("No messages yet");
  await expect(chat.composer).toHaveValue("run: cat shop/README.md");
  await chat.press("Send");
  await chat.step(/Ran cat/).click();
  await expect(chat.transcript.locator(".output")).toContainText("# shop");
  expect(await threads()).toHaveLength(1);
});

for (const agent of AGENTS) {
  test(`a private repository is cloned, changed by ${agent.name}, reviewed and pushed`, async ({
    page,
    chat,
    owner,
    server,
    host,
    expectFailures,
  }) => {
    expectFailures(REFUSED);
    const thread = await owner.createThread({ agent: agent.id, permissionMode: "skip" });
    await chat.open(`/threads/${thread}/git`);
    await chat.press("Clone a repository");
    await clone(chat, host, "wrong");
    await expect(chat.dialog.getByRole("alert")).toContainText("refused the token");
    await checkBothWidths(page, "clone");
    await clone(chat, host, host.token);
    await expect(page.getByText("Nothing to commit")).toBeVisible();

    await openTab(page, "Chat");
    await chat.send(
      "edit: shop/README.md # shop => # Shop\\n\\nIt sells tea.",
      "run: echo later > shop/notes.txt",
      "say: Described.",
    );
    await chat.answered("Described.");
    await chat.step(/Edited/).click();
    await chat.transcript.getByRole("link", { name: "Review in the Git tab" }).click();
    const tab = page.getByRole("region", { name: "Git", exact: true });
    await expect(tab.locator(".added").last()).toHaveText("+It sells tea.");
    await tab.getByLabel("Include notes.txt").uncheck();
    await checkBothWidths(page, "changes");
    await chat.press("Pin beside the chat");
    await expect(chat.transcript).toBeVisible();
    await check(page, "pinned");
    await commit(chat, "Describe the shop");
    await expect(tab).toContainText("1 ahead");
    await expect(tab.getByLabel(/^Include/)).toHaveCount(1);
    await expect(tab.getByLabel("Commit message")).toHaveValue("");

    await chat.press("Push");
    await giveToken(chat, host.token, "Push");
    await expect(tab).toContainText("Up to date");
    expect(await host.git("log", "-1", "--format=%s %ae", "--name-only", "main")).toBe(
      "Describe the shop owner@example.com\n\nREADME.md",
    );
    await tab.getByRole("button", { name: "Describe the shop" }).click();
    await tab.getByRole("button", { name: "README.md" }).click();
    await expect(tab.locator(".removed")).toHaveText("-# shop");
    await checkBothWidths(page, "history");

    const browser = await page.evaluate(() => JSON.stringify([localStorage, sessionStorage, location.href]));
    const workspace = await page.evaluate(async (path) => (await fetch(path)).text(), `/api/v1/agents/threads/${thread}/files/archive`);
    const log = JSON.stringify(await owner.events(thread));
    expect(workspace).toContain('[remote "origin"]');
    for (const place of [browser, workspace, server.service.output, log]) {
      expect(place.includes(host.token)).toBe(false);
    }
  });
}

test("a rejected push and a conflict each offer the next step", async ({ page, chat, owner, host, expectFailures }) => {
  expectFailures(REFUSED);
  const thread = await owner.createThread({ permissionMode: "skip" });
  await owner.call("POST", `agents/threads/${thread}/git/clone`, { url: host.url, token: host.token });
  await fetch(`http://${host.address}/api/v1/repos/owner/shop/contents/menu.txt`, {
    method: "POST",
    headers: { authorization: `Bearer ${host.token}`, "content-type": "application/json" },
    body: JSON.stringify({ content: btoa("coffee\n") }),
  });
  await chat.open(`/threads/${thread}/git`);
  await expect(page.getByText("Nothing to commit")).toBeVisible();
  const payload = { text: "run: echo tea > shop/menu.txt" };
  await owner.call("POST", `agents/threads/${thread}/events`, { kind: "input.text", payload });
  await commit(chat, "Offer tea");

  await chat.press("Push");
  await giveToken(chat, host.token, "Push");
  await chat.press("Pull now");
  await giveToken(chat, host.token, "Pull");
  await expect(page.getByRole("alert")).toContainText("menu.txt");
  await expect(page.getByText("1 ahead, 1 behind")).toBeVisible();
  await checkBothWidths(page, "conflict");
  await chat.press("Ask the agent to resolve it");
  await expect(chat.transcript).toContainText("resolve the conflicts");
});

test("a token goes only to the address that was shown", async ({ page, chat, owner, host, expectFailures }) => {
  expectFailures(REFUSED);
  const thread = await owner.createThread({ permissionMode: "skip" });
  await owner.call("POST", `agents/threads/${thread}/git/clone`, { url: host.url, token: host.token });
  await chat.open(`/threads/${thread}/git`);
  await chat.press("Push");
  await expect(chat.dialog).toContainText(`Push to ${host.url}`);
  await checkBothWidths(page, "token");

  const other = host.url.replace("shop", "other");
  const payload = { text: `run: git -C shop remote set-url origin ${other}` };
  await owner.call("POST", `agents/threads/${thread}/events`, { kind: "input.text", payload });
  await expect.poll(() => owner.call("GET", `agents/threads/${thread}/git/status`)).toMatchObject({ remoteUrl: other });
  await giveToken(chat, host.token, "Push");
  await expect(page.getByRole("alert")).toContainText(`address is now ${other}, so nothing was sent`);
});

test.describe("with GitHub", () => {
  test.use({ kind: "github" });

  test("an app is created and installed, and opens a pull request", async ({ page, chat, owner, host }) => {
    await chat.open("/settings/github");
    await page.getByLabel("Base URL").fill(host.url);
    await checkBothWidths(page, "set-up");
    await chat.press("Create on GitHub");
    await expect(page.getByText("Not installed yet")).toBeVisible();
    await chat.press("Install");
    await expect(page.getByRole("button", { name: "Disconnect acme" })).toBeVisible();

    const thread = await owner.createThread({ permissionMode: "skip" });
    await chat.open(`/threads/${thread}/git`);
    await chat.press("Clone a repository");
    await expect(chat.dialog).toContainText("acme/site");
    await checkBothWidths(page, "picker");
    await page.getByLabel("From GitHub").fill("shop");
    await expect(chat.dialog).not.toContainText("acme/site");
    await chat.dialog.getByRole("button", { name: "acme/shop" }).click();
    await expect(page.getByText("Up to date")).toBeVisible();
    await chat.choose("Branch", "New branch");
    await chat.dialog.getByLabel("Name").fill("tea");
    await chat.press("Create branch");
    await expect(page.getByText("Not pushed yet")).toBeVisible();
    const payload = { text: "run: echo tea > shop/menu.txt" };
    await owner.call("POST", `agents/threads/${thread}/events`, { kind: "input.text", payload });
    await commit(chat, "Offer tea");
    await chat.press("Pull request");
    await chat.dialog.getByLabel("Title").fill("Tea");
    await chat.press("Push and open");
    await expect(page.getByRole("link", { name: "View on GitHub" })).toHaveAttribute("href", /acme\/shop\/pull\/1$/);
    expect(await host.git("show", "tea:menu.txt")).toBe("tea");
    await chat.choose("Branch", "main");
    await expect(page.getByRole("button", { name: "Offer tea" })).toBeHidden();

    await chat.open("/settings/github");
    await page.getByLabel("Open all covered repositories").check();
    await expect.poll(() => owner.call("GET", "github")).toMatchObject({ app: { openToAgents: true } });
    await expect(page.getByRole("button", { name: "Revoke acme/shop" })).toBeVisible();
    await checkBothWidths(page, "settings");
    await chat.press("Revoke acme/shop");
    await chat.press("Revoke");
    await expect(page.getByText("None granted yet")).toBeVisible();
  });

  test("an existing app is entered, connected and removed", async ({ page, chat, host }) => {
    await chat.open("/settings/github?error=GitHub+said+no.");
    await expect(page.getByRole("alert")).toHaveText("GitHub said no.");
    await chat.press("Enter an existing app");
    const { appId, clientId, clientSecret, privateKey, baseUrl } = host.app;
    for (const [label, value] of [
      ["App ID", String(appId)],
      ["Client ID", clientId],
      ["Client secret", clientSecret],
      ["Private key", privateKey],
      ["Base URL", baseUrl],
    ]) {
      await chat.dialog.getByLabel(label).fill(value);
    }
    await checkBothWidths(page, "existing");
    await chat.press("Connect");
    await chat.press("Connect existing");
    await expect(page.getByRole("button", { name: "Disconnect acme" })).toBeVisible();
    await page.getByRole("button", { name: /^Remove/ }).click();
    await chat.press("Remove");
    await expect(page.getByRole("button", { name: "Create on GitHub" })).toBeVisible();
  });
});
