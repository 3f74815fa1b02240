import { UNREACHABLE, WITHOUT_DOCKER, expect, test } from "../support/fixtures";
import { AGENTS } from "../support/model";

const OTHER_MODEL = {
  claude: { name: "Claude Sonnet 5.6", id: "claude-sonnet-5-6" },
  codex: { name: "gpt-5.5", id: "gpt-5.5" },
};

for (const agent of AGENTS) {
  test(`${agent.product} takes a message mid-turn, stops, and changes its model`, async ({
    page,
    chat,
    model,
  }) => {
    await chat.choose("Agent", agent.product);
    await chat.choose("Permissions", "Don’t ask");
    await chat.send("say: Under way.", "hold: first", "run: true");
    await expect(chat.transcript.locator(".draft")).toHaveText("Under way.");
    await chat.send("say: Heard you.");
    await expect(chat.transcript.locator(".row[data-seq] .bubble").last()).toHaveText("say: Heard you.");
    await model.release("first");
    await chat.answered("Heard you.");

    await chat.send("run: sleep 600");
    await expect(chat.step(/Run sleep 600/)).toBeVisible();
    await chat.press("Stop");
    await expect(chat.transcript.getByText("Stopped", { exact: true })).toBeVisible();
    await expect(page.getByRole("button", { name: "Stop", exact: true })).toBeHidden();

    const other = OTHER_MODEL[agent.id];
    await chat.choose("Model", other.name);
    await chat.choose("Effort", "Low");
    await expect(chat.transcript).toContainText("Effort set to low");
    await chat.send("say: Changed.");
    await chat.answered("Changed.");
    const request = await model.request("say: Changed.");
    expect(request.model).toBe(other.id);
    expect(JSON.stringify(request)).toContain('"effort":"low"');

    await chat.open("/");
    await expect(page.getByRole("button", { name: `Agent ${agent.product}` })).toBeVisible();
    await expect(page.getByRole("button", { name: "Permissions Don’t ask" })).toBeVisible();
  });
}

test("a permission card outlasts a reload and a restart of the server", async ({
  page,
  chat,
  server,
  expectFailures,
}) => {
  expectFailures(UNREACHABLE);
  await chat.send("run: touch one", "run: touch two", "run: mkdir three", "say: Finished.");
  await expect(chat.card).toContainText("touch one");
  await chat.reload();
  await expect(chat.card).toContainText("touch one");
  await expect(chat.card.getByRole("button", { name: "Allow" })).toBeEnabled();

  await server.service.kill();
  await expect(page.getByText("Connection lost")).toBeVisible();
  await server.launch();
  await expect(page.getByText("Connection lost")).toBeHidden();

  await expect(chat.card).toContainText("Always allow commands that start with “touch one”");
  await page.keyboard.press("Alt+Shift+Enter");
  await expect(chat.card).toContainText("touch two");
  await expect(chat.card.getByRole("button", { name: "Allow" })).toBeEnabled();
  await page.keyboard.press("Alt+Enter");
  await expect(chat.card).toContainText("mkdir three");
  await chat.card.getByLabel("Reason for denying").fill("No folders today");
  await page.keyboard.press("Enter");
  await chat.answered("Finished.");
  await chat.step(/Run mkdir three Denied/).click();
  await expect(chat.transcript.locator(".step-note").last()).toContainText("No folders today");

  await chat.choose("Thread menu", "Thread settings");
  await expect(chat.dialog).toContainText("Commands that start with “touch one”");
  await chat.press("Forget");
  await expect(chat.dialog).toContainText("Nothing yet");
});

test("the loser of a race to answer sees the request closed", async ({
  page,
  chat,
  owner,
  expectFailures,
}) => {
  expectFailures(/status of 409/);
  await chat.send("run: touch one", "say: Finished.");
  await expect(chat.card).toBeVisible();
  await page.route("**/events", async (route) => {
    await expect(chat.card.getByRole("button", { name: "Deny" })).toBeDisabled();
    const [{ payload }] = await owner.events(chat.threadId, "permission_request");
    const denial = {
      kind: "permission_response",
      payload: { requestId: payload.requestId, behavior: "deny" },
    };
    await owner.call("POST", `agents/threads/${chat.threadId}/events`, denial);
    await route.continue();
  });
  await chat.press("Allow");
  await expect(page.locator(".toast")).toContainText(/already/);
  await expect(chat.step(/Denied/)).toBeVisible();
  await expect(chat.card).toBeHidden();
});

test("a failed turn shows its cause and is tried again, and the next message works", async ({ chat, model }) => {
  await chat.send("fail: 400 final until mended");
  await expect(chat.transcript.getByRole("alert")).toContainText(/The turn failed.*400/s);
  await model.release("mended");
  await chat.press("Try again");
  await model.request("from where you stopped");
  await expect(chat.transcript.getByRole("alert").getByRole("button")).toBeHidden();
  await expect(chat.state).toHaveText("Ready");
  await chat.send("say: Better.");
  await chat.answered("Better.");
});

test.describe("while the agent cannot start", () => {
  test.use({ variables: WITHOUT_DOCKER });

  test("a message that never reached it can be sent again", async ({ chat, owner }) => {
    await chat.send("say: Hello");
    await expect(chat.transcript).toContainText("could not start");
    await owner.call("POST", `agents/threads/${chat.threadId}/events`, { kind: "input.interrupt" });
    await expect(chat.transcript).toContainText("stopped before it took this message: “say: Hello”");
    await chat.press("Resend");
    await expect(chat.transcript.locator("[data-seq] .bubble")).toHaveText(["say: Hello", "say: Hello"]);
  });
});
