import { execFile } from "node:child_process";
import { promisify } from "node:util";

import type { Locator } from "@playwright/test";

import { check, checkBothWidths } from "../support/appearance";
import { appOf, openCard, register, report, runsOf, threadThat, tool, write } from "../support/apps";
import { Clock } from "../support/clock";
import { expect, test } from "../support/fixtures";
import { AGENTS } from "../support/model";
import { localFolder, openTab } from "../support/workspace";

const ASSETS = `[assets]\nbase_dir = "site"\nmain = "index.html"\nfiles = ["index.html"]\n`;
const PUBLISH = tool("publish", { name: "news" });
/** Each time, the page says how often it has been made. */
const EDITION = `run: mkdir -p site && echo >> editions && echo "<h1>Edition $(wc -l < editions)</h1>" > site/index.html`;
/** Half a day away, so that it comes only when a test moves the clock. */
const DAILY = `[[triggers]]\ntype = "cron"\ncron = "0 ${(new Date().getUTCHours() + 12) % 24} * * *"\n`;

/** Like the browser, its curl finds the proxy's host names on loopback, and takes its certificate. */
async function shell(command: string, cwd?: string): Promise<string> {
  const script = `curl() { command curl --connect-to ::127.0.0.1: --insecure "$@"; }\n${command}`;
  return (await promisify(execFile)("sh", ["-c", script], { cwd, env: { PATH: process.env.PATH } })).stdout;
}

const timed = test.extend<{ clock: Clock }>({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads dependencies from the pattern.
  clock: async ({}, use, info) => {
    const clock = await Clock.keptIn(info.outputPath("clock"));
    await use(clock);
    await clock.stop();
  },
  variables: ({ clock }, use) => use(clock.variables),
});

for (const agent of AGENTS) {
  timed(`${agent.product} registers and publishes an app, whose schedule updates the page`, async ({ page, context, chat, owner, clock }) => {
    const terms = `[secrets]\nkeys = ["FEED_KEY"]\n[network]\nhosts = ["example.com"]\n`;
    const [manifest, registration] = register([EDITION, PUBLISH, report("Made an edition.")], DAILY + ASSETS + terms);
    const thread = await owner.createThread({ agent: agent.id, permissionMode: "skip" });
    await chat.open(`/threads/${thread}`);
    await chat.send(manifest, EDITION, "say: Written.");
    await chat.answered("Written.");
    await chat.choose("Permissions", "Ask first");
    await chat.send(registration, PUBLISH, "say: Published.");

    const expectTerms = async (card: Locator) => {
      await expect(card).toContainText(`${agent.name} wants to register the app “news”`);
      await expect(card.getByRole("definition")).toContainText([/At \d\d:00, every day \(UTC\)/, "example.com", "FEED_KEY", "Made an edition."]);
    };
    await expectTerms(chat.card);
    await checkBothWidths(page, "registration");
    await chat.open("/approvals");
    await expectTerms(chat.card);
    await check(page, "registration-among-approvals");
    await chat.press("Allow");
    await expect(chat.card).toContainText("wants to publish an app");
    await chat.open(`/threads/${thread}`);
    await chat.press("Allow");
    await chat.answered("Published.");
    await expect(chat.step(/^Published an app news/)).toBeVisible();

    const card = await openCard(chat);
    await expect(card).toContainText("Next run: ");
    const opened = context.waitForEvent("page");
    await card.getByRole("link", { name: "Open" }).click();
    const site = await opened;
    await expect(site.getByRole("heading")).toHaveText("Edition 1");

    const { nextRunAt } = await appOf(owner, thread);
    await clock.advanceTo(nextRunAt);
    await expect(runsOf(card)).toHaveText([/Scheduled run.*Made an edition\..*Succeeded/s], { timeout: 100_000 });
    await expect(card.locator("dd time")).not.toHaveAttribute("datetime", nextRunAt);
    await site.reload();
    await expect(site.getByRole("heading")).toHaveText("Edition 2");

    await runsOf(card).getByRole("link").click();
    await chat.step(/^news Scheduled run/).click();
    await expect(chat.transcript.locator(".run")).toContainText("echo >> editions");
    await expect(chat.transcript.locator(".run-result")).toHaveText(/Succeeded.*Made an edition\./);
    await checkBothWidths(page, "run");
  });
}

test("the card runs, pauses, restores, withdraws, unpublishes and deletes", async ({ page, chat, owner }) => {
  const thread = await threadThat(chat, owner);
  const tab = await openTab(page, "Apps");
  await expect(tab).toContainText("No apps yet");
  await checkBothWidths(page, "no-apps");
  await chat.press("Pin beside the chat");
  await openTab(page, "Chat");

  const mail = `[email]\npurpose = "Tell me of big news"\nnotify_on_failure = true\n`;
  await chat.send(...register([EDITION, PUBLISH, report("Made an edition.")], DAILY + ASSETS + mail));
  const card = tab.getByRole("article", { name: "news" });
  const badges = card.locator(".app-head .badge");
  await expect(badges).toHaveText(["Active", "Unpublished"]);
  await expect(card).toContainText("Tell me of big news");
  await expect(card).toContainText("No mail server is set up");
  const run = async (count: number) => {
    await chat.press("Run", card);
    await expect(runsOf(card).filter({ hasText: "Succeeded" })).toHaveCount(count);
  };
  await run(1);
  await expect(badges).toHaveText(["Active", "Published"]);
  const { url } = await appOf(owner, thread);
  const served = () => shell(`curl --include ${url}`);
  await chat.press("Copy the address", card);
  await chat.expectClipboard(url);

  await chat.press("Pause", card);
  await expect(badges.first()).toHaveText("Paused");
  await expect(card).toContainText("No next run");
  await run(2);
  await chat.press("Resume", card);
  await expect(badges.first()).toHaveText("Active");

  await chat.press("Versions", card);
  const first = card.getByRole("listitem").filter({ hasText: "Version 1" });
  expect(await served()).toContain("Edition 2");
  await chat.press("Restore", first);
  await expect(first).toContainText("Current");
  expect(await served()).toContain("Edition 1");
  await check(page, "pinned");

  await chat.press("Withdraw", card);
  await chat.press("Withdraw", chat.dialog);
  await expect(badges.first()).toHaveText("Paused");
  await expect(card).toContainText("Withdrawn.");
  await chat.press("Resume", card);
  await expect(chat.dialog).toContainText("gives its grant back");
  await chat.press("Resume", chat.dialog);
  await expect(card).toContainText("Its runs use tools without asking.");

  await chat.press("Unpublish", card);
  await expect(chat.dialog).toContainText("all of its versions");
  await chat.press("Unpublish", chat.dialog);
  await expect(badges).toHaveText(["Active", "Unpublished"]);
  expect(await served()).toMatch(/^HTTP\S+ 404/);

  await chat.press("Delete the app", card);
  await chat.press("Delete", chat.dialog);
  await expect(tab).toContainText("No apps yet");
});

test("an app without its secret fails into error, and works once that is set", async ({ page, chat, owner, server }) => {
  const instruction = [tool("secret", { key: "FEED_KEY" }), report("The feed is down.", "failed")];
  const thread = await threadThat(chat, owner, ...register(instruction, `[secrets]\nkeys = ["FEED_KEY"]\n`));
  const card = await openCard(chat);
  const secret = card.getByRole("group", { name: "Secrets" }).getByRole("listitem");
  const run = async (count: number) => {
    await chat.press("Run", card);
    await expect(runsOf(card).filter({ hasText: /The feed is down\..*Failed/s })).toHaveCount(count);
    return (await owner.events(thread, "tool.result")).at(-2)!.payload;
  };
  await expect(secret).toContainText("Not set");
  expect((await run(1)).isError).toBe(true);

  await chat.press("Set FEED_KEY", secret);
  await chat.dialog.getByRole("textbox", { name: "Value" }).fill("a-value-to-keep");
  await check(page, "secret");
  await chat.press("Save", chat.dialog);
  await expect(secret.locator(".badge")).toHaveText("Set");
  expect((await run(2)).isError).toBe(false);
  expect(await page.content()).not.toContain("a-value-to-keep");
  await chat.press("Remove FEED_KEY", secret);
  await chat.press("Remove", chat.dialog);
  await expect(secret).toContainText("Not set");

  await run(3);
  await expect(card.locator(".app-head .badge")).toHaveText("Error");
  await expect(card.getByRole("alert")).toContainText(/fail/i);
  await checkBothWidths(page, "error");

  await chat.open((await server.addUser("member@example.com")).signInUrl);
  await chat.open(`/threads/${thread}/apps`);
  await expect(runsOf(card)).toHaveCount(3);
  await expect(card.getByRole("button")).toHaveText(["Instruction", "Run from a script"]);

  // An admin may stop and delete the app, but not start it.
  const { items } = await owner.call<{ items: { id: string; role: string }[] }>("GET", "members");
  await owner.call("PATCH", `members/${items.find(({ role }) => role === "member")!.id}`, { role: "admin" });
  await chat.reload();
  await expect(card.getByRole("button")).toHaveText(["", "Withdraw", "Instruction", "Run from a script"]);
});

test("the card's commands fire every trigger as they stand", async ({ page, chat, owner }) => {
  const schema = JSON.stringify({ type: "object", required: ["it's $HOME"] });
  const triggers = `
    [[triggers]]
    type = "webhook"
    name = "tip"
    docs = "Send a tip from a reader"
    schema = ${JSON.stringify(schema)}
    [[triggers]]
    type = "upload"
    name = "photos"
    mode = "ingest"`;
  const mint = tool("token_mint", { name: "news", trigger: "tip" });
  const thread = await threadThat(chat, owner, ...register([report("Read it.")], triggers), mint);
  const cwd = await localFolder("shell", { "data.csv": "a,b\n" });
  const takeCommand = async () => {
    const command = await chat.dialog.locator("pre").last().innerText();
    await chat.press("Done", chat.dialog);
    return command;
  };

  await chat.press("Reveal once", chat.transcript);
  await expect(chat.dialog.locator("pre").first()).toContainText("oghk_");
  await checkBothWidths(page, "token");
  const hook = await takeCommand();
  expect(JSON.parse(await shell(hook))).toHaveProperty("runId");
  await chat.reload();
  await expect(chat.transcript.getByText("Revealed")).toBeVisible();

  const card = await openCard(chat);
  const [tip, photos] = ["tip", "photos"].map((name) => card.getByRole("group", { name }));
  await expect(runsOf(card)).toHaveText([/Webhook “tip”.*Succeeded/s]);
  await expect(tip).toContainText(/Send a tip from a reader.*YOUR_TOKEN.*Last used/s);
  await tip.getByRole("button", { name: /^Revoke/ }).click();
  await chat.press("Revoke", chat.dialog);
  await expect(tip).toContainText("It has no token");
  expect(JSON.parse(await shell(hook))).toHaveProperty("error");

  await chat.press("New token", photos);
  const { uploadId } = JSON.parse(await shell(await takeCommand(), cwd)) as { uploadId: string };
  await expect(photos.getByRole("listitem")).toHaveCount(1);
  await checkBothWidths(page, "triggers");

  await chat.press("Run from a script", card);
  const manual = await card.locator("pre", { hasText: "YOUR_API_KEY" }).innerText();
  expect(JSON.parse(await shell(manual.replace("YOUR_API_KEY", owner.apiKey)))).toHaveProperty("runId");
  await expect(runsOf(card).first()).toContainText(/Manual run.*Succeeded/s);

  await openTab(page, "Chat");
  await chat.send("run: grep -r a,b uploads", "say: Looked.");
  await chat.answered("Looked.");
  expect((await owner.events(thread, "tool.result")).at(-1)!.payload.output).toContain(`${uploadId}_data.csv:a,b`);

  await owner.call("DELETE", `agents/threads/${thread}/apps/${(await appOf(owner, thread)).id}`);
  await expect(chat.transcript.getByText("Revoked")).toBeVisible();
});

test("a run far back is found in the history, and shown in the transcript", async ({ page, chat, owner }) => {
  const thread = await threadThat(chat, owner, ...register([report("Nothing new.")]));
  const { id } = await appOf(owner, thread);
  for (let count = 1; count <= 6; count++) {
    await owner.call("POST", `agents/threads/${thread}/apps/${id}/run`);
    await expect(chat.transcript.locator(".run-result")).toHaveCount(count);
  }
  await chat.send(...Array.from({ length: 300 }, (_, part) => `think: About ${part}.\nsay: Part ${part}.`));
  await chat.answered("Part 299.");
  const [oldest] = await owner.events(thread, "app.run");
  const row = chat.transcript.locator(`[data-seq="${oldest.seq}"]`);
  const link = row.getByRole("link", { name: "Link to this run" });
  await chat.reload();
  await expect(row).toBeHidden();

  const card = await openCard(chat);
  await chat.press("Pin beside the chat");
  await expect(runsOf(card)).toHaveCount(5);
  await chat.press("Older runs", card);
  await expect(runsOf(card)).toHaveCount(1);
  // The second time, the address is the run's already.
  for (let time = 0; time < 2; time++) {
    await runsOf(card).getByRole("link").click();
    await expect(link).toBeFocused();
    await expect(row).toBeInViewport();
    await chat.press("Jump to the latest");
    await expect(chat.transcript.getByText("Part 299.", { exact: true })).toBeInViewport();
  }
  await chat.press("Newer runs", card);
  await expect(runsOf(card)).toHaveCount(5);

  await chat.reload();
  await expect(row).toBeInViewport();
  expect(await link.getAttribute("href")).toBe(new URL(page.url()).pathname);
  await runsOf(card).first().getByRole("link").click();
  await expect(chat.transcript.locator(".run").last()).toBeInViewport();
  await check(page, "jump");
});

test("a published page's script gets nothing of the person who opens it", async ({ context, chat, owner, server, expectFailures }) => {
  expectFailures(/CORS policy|net::ERR_|WebSocket connection to|status of 40[134]/);
  const api = `${server.publicUrl}/api/v1`;
  const script = `
    const stream = () => new Promise((resolve, reject) =>
      Object.assign(new WebSocket("${api.replace("http", "ws")}/stream"), { onmessage: resolve, onerror: reject }));
    const attempts = {
      cookie: () => document.cookie,
      storage: () => localStorage.length,
      read: async () => (await fetch("${api}/agents/threads", { credentials: "include" })).text(),
      stream,
    };
    const body = JSON.stringify({ title: "From the page" });
    await fetch("${api}/agents/threads", { method: "POST", mode: "no-cors", credentials: "include", body }).catch(() => {});
    const outcomes = { origin: self.origin };
    for (const [name, attempt] of Object.entries(attempts)) {
      outcomes[name] = await Promise.resolve().then(attempt).then(() => "allowed", () => "refused");
    }
    document.querySelector("output").textContent = JSON.stringify(outcomes);`;
  const html = `<output></output><script type="module">${script}</script>`;
  const thread = await threadThat(chat, owner, write("site/index.html", html), ...register([report("None.")], ASSETS), PUBLISH);
  const { url } = await appOf(owner, thread);
  expect(new URL(url).origin).not.toBe(server.publicUrl);

  const site = await context.newPage();
  await site.goto(url);
  const outcomes = { origin: "null", cookie: "refused", storage: "refused", read: "refused", stream: "refused" };
  await expect(site.getByRole("status")).toHaveText(JSON.stringify(outcomes));
  expect((await owner.call<{ items: object[] }>("GET", "agents/threads")).items).toHaveLength(1);
  // Cookies know no ports, so the browser sends the session along. That origin has no use for it.
  expect((await site.goto(new URL("/api/v1/agents/threads", url).href))!.status()).toBe(404);
});
