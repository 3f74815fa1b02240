import { WITHOUT_DOCKER, expect, test } from "../support/fixtures";
import { AGENTS, MODEL_KEY } from "../support/model";

for (const agent of AGENTS) {
  test(`from the first-run link to a ${agent.product} thread that sleeps and continues`, async ({
    page,
    server,
    model,
    visitor: chat,
  }) => {
    await chat.open(await server.firstRunLink());
    await page.getByLabel("Your name").fill("Owner");
    await page.getByLabel("Email").fill("owner@example.com");
    await page.getByLabel("Password").fill("a long password");
    await chat.press("Create account");

    await page.getByRole("button", { name: agent.vendor }).click();
    await page.getByLabel("API key").fill(MODEL_KEY);
    await page.getByLabel("Base URL").fill(model.url + agent.path);
    await chat.press("Connect");

    await expect(chat.composer).toHaveAttribute("placeholder", `Describe a task for ${agent.name}`);
    await chat.send(
      "The code word is word-heron.",
      "run: echo first > notes.txt",
      "read: notes.txt",
      "edit: notes.txt first => second",
      "say: The notes are ready.",
    );
    await expect(chat.card).toContainText("echo first > notes.txt");
    await expect(chat.card.getByRole("timer")).toHaveText(/\d:\d\d left/);
    await expect(page).toHaveTitle(/^\(1\) The code word/);
    await chat.press("Allow");
    await expect(chat.card.locator(".removed")).toHaveText("-first");
    await expect(chat.card.locator(".added")).toHaveText("+second");
    await chat.press("Allow");
    await chat.answered("The notes are ready.");
    await expect(chat.step(/Edited notes.txt \+1 −1 Allowed/)).toBeVisible();

    await chat.choose("Thread menu", "Put to sleep");
    await expect(chat.sidebar.getByRole("img", { name: "Asleep" })).toBeVisible();
    await chat.reload();
    await chat.choose("Permissions", "Don’t ask");
    await chat.composer.press("a");
    await expect(chat.state, "typing wakes it").toHaveText("Ready");

    await chat.send("run: tac notes.txt", "recall: word-");
    await chat.answered("word-heron");
    await chat.step(/Ran tac notes.txt/).click();
    await expect(chat.transcript.locator(".output")).toContainText("second");
  });
}

test.describe("with a key in the server's environment", () => {
  test.use({ variables: { ANTHROPIC_API_KEY: MODEL_KEY, ONGOING_BANNER: "Closed on Sunday" } });

  test("the key is offered, and the banner is on every page", async ({
    page,
    server,
    model,
    visitor: chat,
  }) => {
    await chat.open(`${server.publicUrl}/sign-in`);
    await expect(page.getByText("has no owner yet")).toBeVisible();
    await expect(page.getByText("Closed on Sunday")).toBeVisible();

    await chat.open((await server.addUser("owner@example.com", "--owner")).signInUrl);
    await expect(page.getByText("Closed on Sunday")).toBeVisible();
    await page.getByLabel("Use the server’s ANTHROPIC_API_KEY").check();
    await page.getByLabel("Base URL").fill(model.url);
    await chat.press("Connect");
    await expect(chat.composer).toBeVisible();
  });
});

test.describe("without Docker", () => {
  test.use({ variables: WITHOUT_DOCKER });

  test("the cause is shown before and after the first message", async ({ page, chat }) => {
    await expect(page.locator(".notice")).toContainText("Docker");
    await chat.send("say: Hello");
    await expect(chat.transcript.getByRole("alert").first()).toContainText(/could not start.*Docker/s);
    await expect(chat.sidebar.getByRole("img", { name: "Could not start" })).toBeVisible();

    const row = chat.transcript.locator(".row", { hasText: "could not start" });
    const first = await row.getAttribute("data-seq");
    await chat.press("Try again");
    await expect(row.last()).not.toHaveAttribute("data-seq", first!);
  });
});
