import type { Page } from "@playwright/test";

import { check, checkBothWidths } from "../support/appearance";
import { DATABASES, RELEASE_FIELDS, cardOf, pathOf, request, rowOf, threadThatAsks } from "../support/decisions";
import { UNREACHABLE, expect, test } from "../support/fixtures";
import { AGENTS } from "../support/model";

/** Presses the keys with a name, and types the rest. */
async function keys(page: Page, ...strokes: string[]) {
  for (const stroke of strokes) {
    const isKey = /^(Tab|Enter|Space|ArrowDown|Shift\+Tab)$/.test(stroke);
    await (isKey ? page.keyboard.press(stroke) : page.keyboard.type(stroke));
  }
}

for (const agent of AGENTS) {
  test(`${agent.product} gets its answer once, after a sleep and a restart`, async ({
    page,
    chat,
    owner,
    server,
    model,
    expectFailures,
  }) => {
    expectFailures(UNREACHABLE);
    await chat.open(`/threads/${await owner.createThread({ agent: agent.id, title: "Storage" })}`);
    const tab = page.getByRole("navigation", { name: "Thread", exact: true }).getByRole("link", { name: "Approvals" });
    await expect(tab).toBeHidden();
    await chat.send(request("Which database?", { type: "single", options: DATABASES }), "say: I will wait.");
    await chat.answered("I will wait.");
    await expect(rowOf(page, "Which database?").getByRole("timer")).toHaveText(/1[12] h \d+ min left/);
    await expect(chat.transcript.locator("button.step-line"), "the row says it all").toHaveCount(0);
    await expect(tab).toHaveText(/Approvals\s*1/);
    await expect(page).toHaveTitle("(1) Storage · Ongoing");
    await expect(page.locator(".account .counter")).toHaveText("1");
    await expect(chat.sidebar.getByRole("img", { name: "Needs an answer" })).toBeVisible();

    await chat.choose("Thread menu", "Put to sleep");
    await expect(chat.state).toContainText("Asleep");
    await server.service.kill();
    await server.launch();

    await expect(page.locator(".connection")).toBeHidden();
    await chat.choose("Account", "Approvals");
    const card = cardOf(page, "Which database?");
    await expect(card).toContainText(new RegExp(`If unanswered by .*\\d:\\d\\d.*, ${agent.name} proceeds with: Leave`));
    await expect(card.getByRole("radio", { name: /PostgreSQL Recommended/ })).not.toBeChecked();
    await card.getByLabel("SQLite").check();
    await card.getByLabel("Comment").fill("small-is-fine");
    await chat.press("Send answer", card);
    expect(JSON.stringify(await model.request("small-is-fine")).split("small-is-fine")).toHaveLength(2);
    await expect(page.locator(".account .counter")).toBeHidden();

    await chat.sidebar.getByRole("link", { name: "Storage" }).click();
    await expect(rowOf(page, "Which database?")).toContainText(/Answered by owner.*SQLite.*small-is-fine/is);
  });
}

test("every type, and a permission request, is answered by keyboard alone", async ({
  page,
  chat,
  owner,
  expectFailures,
}) => {
  expectFailures(/status of 400/);
  const thread = await threadThatAsks(
    owner,
    { title: "Release" },
    request("Anything to add?", { type: "text", priority: "low" }),
    request("Drop the old table?", { priority: "high", ttl_minutes: 10, body: "It holds **12,000** rows." }),
    request("Which database?", { type: "single", options: DATABASES, ttl_minutes: 60 }),
    request("Which to test?", { type: "multi", options: DATABASES, ttl_minutes: 120 }),
    request("How to release?", { type: "form", fields: RELEASE_FIELDS, ttl_minutes: 3000 }),
  );
  await owner.createThread({ title: "Tidy the logs", message: "run: touch log" });
  await page.keyboard.press("ControlOrMeta+Shift+Y");
  await expect(page).toHaveTitle("(6) Approvals · Ongoing");
  await expect(page.locator(".queue h2")).toHaveText(["Tidy the logs", "Release"]);
  await expect(page.locator(".decision .urgent")).toHaveCount(1);
  await expect(page.getByText("No mail server is set up")).toBeVisible();
  await chat.reload();
  await expect(chat.card.getByRole("button", { name: "Allow" })).toBeEnabled();
  await checkBothWidths(page, "approvals");

  await page.getByRole("main").getByRole("link", { name: "Tidy the logs" }).focus();
  await keys(page, "Tab", "Tab");
  await page.keyboard.press("Alt+Enter");
  await expect(chat.card).toBeHidden();
  const turnOf = (title: string) => expect(cardOf(page, title)).toBeFocused();
  await turnOf("Drop the old table?");
  await keys(page, "Tab", "Tab", "Keep it", "Tab", "Enter");
  await turnOf("Which database?");
  await keys(page, "Tab", "Tab", "ArrowDown", "Enter");
  await turnOf("Which to test?");
  await keys(page, "Tab", "Tab", "Space", "Tab", "Space", "Enter");
  await turnOf("How to release?");
  await keys(page, "Tab", "Tab", "Enter");
  await expect(page.getByRole("alert")).toHaveText("Release name is required.");
  await check(page, "field-error");
  await keys(page, "Heron", "Tab", ".5", "Tab", "ArrowDown", "Tab", "Space", "Enter");
  await turnOf("Anything to add?");
  await keys(page, "Tab", "Tab", "No, go on");
  await page.keyboard.press("ControlOrMeta+Enter");
  await expect(page).toHaveTitle(/^(• )?Approvals/);

  expect((await owner.events(thread, "decision.closed")).map((event) => event.payload.answer)).toEqual([
    { approved: false, comment: "Keep it" },
    { optionIds: ["lite"] },
    { optionIds: ["pg", "lite"] },
    { values: { name: "Heron", replicas: 0.5, database: "pg", announce: true } },
    { text: "No, go on" },
  ]);
  await check(page, "answered");
  await chat.reload();
  await expect(page.getByText("Nothing is waiting for you")).toBeVisible();
});

test("a half-written answer stays put, through arrivals, a reload and its closing", async ({ page, chat, owner }) => {
  await threadThatAsks(owner, { title: "Naming" }, request("What name?", { type: "text" }), request("Go on?"));
  await chat.open("/approvals");
  const card = cardOf(page, "What name?");
  const answer = card.getByLabel("Your answer");
  await answer.fill("Heron, or");
  const place = await answer.boundingBox();
  await threadThatAsks(owner, { title: "Outage" }, request("Restart now?", { priority: "high" }));
  await expect(cardOf(page, "Restart now?")).toBeVisible();
  await expect(answer).toBeFocused();
  expect(await answer.boundingBox()).toEqual(place);

  await chat.reload();
  await expect(page.locator(".queue h2")).toHaveText(["Outage", "Naming"]);
  await expect(answer).toHaveValue("Heron, or");
  await owner.call("POST", `${await pathOf(owner, "What name?")}/answer`, { text: "Egret" });
  await expect(card.getByRole("status").last()).toContainText("Egret");
  await expect(answer).toHaveValue("Heron, or");
  await expect(card.getByRole("button", { name: "Send answer" })).toBeHidden();
  await check(page, "closed-meanwhile");
  await expect(page.locator(".queue h2"), "it keeps its place").toHaveText(["Outage", "Naming"]);
  await chat.press("Discard", card);
  await expect(answer).toBeHidden();

  const other = cardOf(page, "Go on?");
  await other.getByRole("button", { name: "Extend" }).click();
  await page.getByRole("menuitem", { name: "By 3 days" }).click();
  await expect(other.getByRole("timer")).toHaveText("3 d 11 h left");
  await chat.press("Dismiss", other);
  await chat.press("Dismiss", chat.dialog);
  await expect(other).toContainText("Dismissed by");
});

test("an answer that comes second is shown the one that won", async ({ page, chat, owner, expectFailures }) => {
  expectFailures(/status of 409/);
  await threadThatAsks(owner, {}, request("What name?", { type: "text" }));
  // A stream that says nothing, so that only the refusal can tell.
  await page.routeWebSocket(/stream/, () => undefined);
  const refreshed = page.waitForResponse(/\/api\/.*\/decisions/);
  await chat.open("/approvals");
  await refreshed;
  const card = cardOf(page, "What name?");
  await card.getByLabel("Your answer").fill("Heron");
  await owner.call("POST", `${await pathOf(owner, "What name?")}/answer`, { text: "Egret" });
  await chat.press("Send answer");
  await expect(card.locator(".outcome")).toContainText("Egret");
  await card.getByRole("link").click();
  await expect(page.getByRole("region", { name: "Approvals" }).getByLabel("Your answer")).toHaveValue("Heron");
  await expect(card).toContainText("It closed before you sent this");
});

test("a tab keeps the chat and its draft, and can be pinned beside it", async ({ page, chat, owner }) => {
  const thread = await threadThatAsks(
    owner,
    { title: "Storage" },
    request("Which database?", { type: "single", options: DATABASES, priority: "high", body: "Both fit." }),
    request("Tidy up too?", { priority: "low" }),
    "say: I have two questions.",
  );
  await chat.open(`/threads/${thread}`);
  await chat.composer.fill("A draft");
  const transcript = await chat.transcript.elementHandle();
  await checkBothWidths(page, "rows");
  await rowOf(page, "Which database?").getByRole("link", { name: "Open" }).click();
  await expect(page).toHaveURL(/\/approvals\/\w+$/);
  await expect(cardOf(page, "Which database?")).toBeVisible();
  await expect(chat.composer).toBeHidden();
  await checkBothWidths(page, "detail");
  await page.getByRole("link", { name: "All of this thread’s decisions" }).click();
  await chat.press("Pin beside the chat");
  await expect(chat.composer).toHaveValue("A draft");
  expect(await transcript.evaluate((element) => element.isConnected)).toBe(true);

  await page.getByRole("link", { name: "Chat", exact: true }).click();
  await expect(page).toHaveURL(new RegExp(`${thread}$`));
  await chat.reload();
  await expect(cardOf(page, "Tidy up too?")).toBeVisible();
  await check(page, "pinned");

  await owner.call("PATCH", `agents/threads/${thread}`, { unattended: true });
  for (const place of [cardOf(page, "Tidy up too?"), rowOf(page, "Tidy up too?")]) {
    await expect(place.locator(".outcome")).toContainText(/Expired without an answer.*its default: Leave it/s);
  }
  await check(page, "expired");
  await chat.press("Pin beside the chat");
  await expect(cardOf(page, "Tidy up too?")).toBeHidden();
});

test("a row shows its outcome even if that is far down the log", async ({ page, chat, owner }) => {
  const thread = await threadThatAsks(owner, {}, request("Go on?"));
  for (let index = 0; index < 500; index++) {
    await owner.call("PATCH", `agents/threads/${thread}`, { title: `Title ${index}` });
  }
  await owner.call("POST", `${await pathOf(owner, "Go on?")}/answer`, { approved: true });
  await chat.open(`/threads/${thread}`);
  await expect(async () => {
    await page.getByRole("button", { name: "Show earlier messages" }).click({ timeout: 1000 }).catch(String);
    await expect(rowOf(page, "Go on?")).toBeVisible({ timeout: 1000 });
  }).toPass();
  await expect(page.getByRole("button", { name: "Show later messages" })).toBeVisible();
  await expect(rowOf(page, "Go on?")).toContainText("Approved");
});

test("a long list comes a page at a time", async ({ page, chat, owner }) => {
  await threadThatAsks(owner, {}, ...Array.from({ length: 23 }, (_, index) => request(`Question ${index}?`)));
  await chat.open("/approvals");
  await expect(page.locator(".decision")).toHaveCount(20);
  await chat.press("Show more");
  await expect(page.locator(".decision")).toHaveCount(23);
  await expect(page.getByRole("button", { name: "Show more" })).toBeHidden();
});

test("in a team's project, every member answers and writes", async ({ page, chat, server, owner }) => {
  const member = await server.addUser("member@example.com");
  const { id: projectId } = await member.call<{ id: string }>("POST", "agents/projects", { name: "Shop", team: true });
  await threadThatAsks(member, { projectId, title: "Checkout" }, request("Ship it?"));
  await chat.open("/approvals");
  await expect(page.getByText("Nothing is waiting for you")).toBeVisible();
  await chat.press("All I can answer");
  await chat.press("Approve", cardOf(page, "Ship it?"));

  await expect(chat.sidebar.getByRole("heading", { name: "Shop · Team" })).toBeVisible();
  await chat.sidebar.getByRole("link", { name: "Checkout" }).click();
  await expect(chat.transcript.locator(".message-footer").first()).toContainText(/member/i);
  await chat.send("say: Hello to both.");
  await expect(chat.replies.filter({ hasText: "Hello to both." })).toBeVisible();

  await owner.call("PATCH", `agents/projects/${projectId}`, { team: false });
  await chat.reload();
  await expect(page.getByText("You can read along")).toBeVisible();
});
