import { Chat } from "../support/chat";
import { WITHOUT_DOCKER, expect, test } from "../support/fixtures";

test("the palette and the shortcuts reach threads and actions", async ({ page, chat, owner }) => {
  for (const title of ["Apples", "Pears"]) await owner.createThread({ title });
  const title = page.getByRole("heading", { level: 1 });
  const fromPalette = async (words: string) => {
    await page.keyboard.press("ControlOrMeta+K");
    await page.getByRole("combobox").fill(words);
    await expect(page.getByRole("option")).toHaveCount(1);
    await page.keyboard.press("Enter");
  };

  await fromPalette("appl");
  await expect(title).toHaveText("Apples");
  await page.keyboard.press("Alt+ArrowUp");
  await expect(title).toHaveText("Pears");

  await fromPalette("rename");
  await expect(page.getByLabel("Title")).toBeFocused();
  await page.keyboard.type("Plums\n");
  await expect(chat.sidebar.getByRole("link", { name: "Plums" })).toHaveAttribute("aria-current", "page");
  await expect(page).toHaveTitle("Plums · Ongoing");

  await fromPalette("dark");
  await chat.reload();
  await expect(page.locator("html")).toHaveCSS("color-scheme", "dark");

  await page.keyboard.press("ControlOrMeta+/");
  await expect(chat.dialog).toContainText("Stop the agent");
  await page.keyboard.press("Escape");
  await expect(chat.dialog).toBeHidden();
  await page.keyboard.press("ControlOrMeta+B");
  await expect(chat.sidebar).toBeHidden();
  await page.keyboard.press("ControlOrMeta+Shift+O");
  await expect(title).toHaveText("What shall we work on?");
});

test("a thread is unread until seen, and asks before it ends or goes", async ({
  page,
  chat,
  owner,
  expectFailures,
}) => {
  const id = await owner.createThread({ title: "Report", message: "say: Here it is." });
  await expect(chat.sidebar.getByRole("img", { name: "Unread" })).toBeVisible();
  await expect(page).toHaveTitle("• New thread · Ongoing");
  await chat.sidebar.getByRole("link", { name: "Report" }).click();
  await expect(page).toHaveTitle("Report · Ongoing");

  await chat.choose("Thread menu", "Thread settings");
  await page.getByLabel("Sleep when idle for").selectOption("1 hour");
  await chat.press("Save");
  await expect(chat.dialog).toBeHidden();
  expect(await owner.call("GET", `agents/threads/${id}`)).toMatchObject({ idleTimeoutSeconds: 3600 });

  await chat.choose("Thread menu", "End thread");
  await chat.press("End");
  await expect(page.getByText("This thread has ended")).toBeVisible();
  await expect(chat.composer).toBeHidden();

  await chat.choose("Thread menu", "Delete thread");
  await chat.press("Cancel");
  await chat.choose("Thread menu", "Delete thread");
  await chat.press("Delete");
  await expect(chat.sidebar).toContainText("No threads yet");
  await expect(chat.composer).toBeVisible();

  expectFailures(/status of 404/);
  for (const path of [`/threads/${id}`, "/threads/nonsense", "/nowhere"]) {
    expect((await page.goto(new URL(path, page.url()).href))!.status()).toBe(404);
    await chat.hydrated();
    await expect(page).toHaveTitle(/not found/i);
  }
});

test.describe("with many threads", () => {
  // Threads that cannot start are enough for a list, and need no containers.
  test.use({ variables: WITHOUT_DOCKER });

  test("the sidebar pages and searches, and others' threads are read-only", async ({
    page,
    browser,
    chat,
    owner,
    server,
  }) => {
    let last = "";
    for (let number = 1; number <= 55; number++)
      last = await owner.createThread({ title: `Task ${number}.` });
    await chat.reload();
    const threads = chat.sidebar.getByRole("listitem");
    await expect(threads).toHaveCount(50);
    await page.getByRole("searchbox").fill("task 2.");
    await expect(threads).toHaveText([52, 42, 32, 22, 12, 2].map((number) => `Task ${number}.`));
    await page.getByRole("searchbox").clear();
    await chat.press("Show more");
    await expect(threads).toHaveCount(55);

    const member = new Chat(await browser.newPage());
    await member.open((await server.addUser("member@example.com")).signInUrl);
    await expect(member.sidebar).toContainText("No threads yet");
    await member.press("Everyone’s");
    await member.sidebar.getByRole("link", { name: "Task 55." }).click();
    await expect(member.page.getByText("only they can reply")).toBeVisible();
    await expect(member.composer).toBeHidden();
    await owner.call("DELETE", `agents/threads/${last}`);
    await expect(member.page.getByText("The thread was deleted.")).toBeVisible();
    await member.page.close();
  });
});

test("pages come with their data, and stay until the next has its own", async ({
  page,
  chat,
  server,
  owner,
}) => {
  await page.route(
    "**/permissions",
    async (route) => {
      await expect(page.locator(".bubble")).toHaveText("say: Rendered.");
      await chat.composer.fill("typed on the way");
      await route.continue();
    },
    { times: 1 },
  );
  await chat.send("say: Rendered.");
  await chat.answered("Rendered.");
  await expect(chat.composer).toHaveValue("typed on the way");

  const thread = page.url();
  await chat.open((await server.addUser("member@example.com")).signInUrl);
  const html = await (await page.goto(thread))!.text();
  expect(html).toContain("<p>Rendered.</p>");
  expect(html).toContain("<title>say: Rendered. · Ongoing</title>");
  expect(html).not.toContain("Loading…");
  expect(await owner.events(chat.threadId, "input.text")).toHaveLength(1);
});
