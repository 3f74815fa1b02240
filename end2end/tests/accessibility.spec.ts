import { check } from "../support/appearance";
import { expect, test } from "../support/fixtures";

for (const [screen, width, height] of [
  ["desktop", 1280, 800],
  ["phone", 390, 844],
] as const) {
  test.describe(`on a ${screen}`, () => {
    test.use({ viewport: { width, height } });

    test("the first run has no violations", async ({ page, server, visitor }) => {
      await visitor.open(await server.firstRunLink());
      await check(page, "setup");
      await visitor.open("/sign-in?link=expired");
      await check(page, "sign-in");
      await visitor.open((await server.addUser("owner@example.com", "--owner")).signInUrl);
      await check(page, "connect");
    });

    test("the chat and the settings have no violations", async ({ page, chat, owner }) => {
      await page.locator('button[title="Model"]').click();
      await expect(page.getByRole("menuitemradio", { name: "Claude Scripted" })).toBeVisible();
      await check(page, "menu");
      await page.keyboard.press("Escape");
      await check(page, "new");

      await owner.createThread({ title: "Upgrade the build to the new compiler", message: "say: Done." });
      await owner.createThread({ title: "Tidy the logs", message: "run: touch log" });
      const message = [
        "Write a prime sieve",
        "think: A small program will do.",
        "plan: [x] Look around | [>] Write the program | Run it",
        "write: primes.py def is_prime(n):\\n    return n > 1 and all(n % d for d in range(2, n))",
        "run: python3 -c 'import primes; print(primes.is_prime(7))'",
        "say: ## Result\\n\\nIt **works**, and `is_prime` is short.\\n\\n| n | prime |\\n|---|---|\\n| 7 | yes |",
        'say: ```python\\n# Try it\\nfor n in range(10):\\n    print(n, "is", is_prime(n))\\n```\\n\\n- [x] Written\\n- [ ] Tuned',
      ];
      await chat.send(...message);
      await expect(chat.card).toContainText("primes.py");
      await expect(chat.card.getByRole("button", { name: "Allow" })).toBeEnabled();
      await check(page, "permission");
      await chat.press("Allow");
      await expect(chat.card).toContainText("python3");
      await chat.press("Allow");
      await chat.answered("Tuned");
      await check(page, "reply");
      await chat.step(/Edited/).click();
      await chat.step(/Ran python3/).click();
      await check(page, "details");

      await page.keyboard.press("ControlOrMeta+K");
      await check(page, "palette");
      await page.keyboard.press("Escape");
      await page.keyboard.press("ControlOrMeta+/");
      await check(page, "shortcuts");
      await page.keyboard.press("Escape");
      await page.getByRole("button", { name: /^Claude Code · \d+ tokens/ }).click();
      await expect(chat.dialog).toContainText(/Provider\s*Anthropic.*Project\s*Default.*Owner\s*owner/s);
      await expect(chat.dialog).toContainText(chat.threadId);
      await check(page, "thread-details");
      await page.keyboard.press("Escape");
      await chat.choose("Thread menu", "Thread settings");
      await expect(chat.dialog).toContainText("Nothing yet");
      await check(page, "thread-settings");
      await page.keyboard.press("Escape");

      if (screen === "phone") {
        await expect(chat.sidebar).toBeHidden();
        await chat.press("Show the sidebar");
        await check(page, "drawer");
      }
      await chat.choose("Account", "Settings");
      for (const section of ["Profile", "Providers", "Projects", "API keys"]) {
        if (screen === "phone") await page.getByRole("navigation", { name: "Settings" }).getByRole("button").click();
        if (screen === "phone" && section === "Projects") await check(page, "sections");
        await page.getByRole("link", { name: section, exact: true }).click();
        await expect(page.getByRole("heading", { name: section })).toBeVisible();
        await check(page, section);
      }
    });
  });
}
