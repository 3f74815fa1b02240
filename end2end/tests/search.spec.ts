import { checkBothWidths } from "../support/appearance";
import { threadThatAsks } from "../support/decisions";
import { UNREACHABLE, expect, test } from "../support/fixtures";

test("the palette finds a message, and shows its paragraph whether loaded or not", async ({ page, chat, owner, expectFailures }) => {
  const filler = (count: number) => Array.from({ length: count }, (_, n) => `Paragraph ${n}.`).join("\\n\\n");
  const reply = `say: ${filler(40)}\\n\\n- Flour\\n- The Crème is <b>ready</b>\\n\\n${filler(40)}`;
  const thread = await threadThatAsks(owner, { title: "Dessert" }, reply);
  const post = (kind: string, payload: object) => owner.call("POST", `agents/threads/${thread}/events`, { kind, payload });
  for (let count = 0; count < 100; count++) await post("thread.title", { title: "Crème brûlée" });
  await post("input.text", { text: `say: ${filler(40)}\\n\\nServed.` });
  await expect.poll(() => owner.events(thread, "thread.settled")).toHaveLength(2);

  const [options, found] = [page.getByRole("option"), chat.transcript.locator(".found")];
  const search = async (words: string) => {
    await page.keyboard.press("ControlOrMeta+K");
    await page.getByRole("combobox").fill(words);
  };
  await search("creme");
  await expect(options).toHaveText([/^Crème brûlée$/, /Claude.*The Crème is <b>ready<\/b>/, /owner.*The Crème/]);
  await expect(options.locator("mark")).toHaveText(["Crème", "Crème"]);
  await checkBothWidths(page, "palette");
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await expect(found).toHaveText("The Crème is <b>ready</b>");
  await expect(found).toBeInViewport();
  await checkBothWidths(page, "match");

  await chat.reload();
  await expect(found).toBeInViewport();

  // The same address again, after the reader has left the place.
  await chat.press("Jump to the latest");
  await expect(chat.replies.getByText("Served.")).toBeInViewport();
  await search("ready creme");
  await options.filter({ hasText: "Claude" }).click();
  await expect(found).toBeInViewport();
  await chat.sidebar.getByRole("searchbox").fill("served");
  await chat.press("Search messages too");
  await options.filter({ hasText: "Claude" }).click();
  await expect(found).toHaveText("Served.");
  await expect(found).toBeInViewport();

  await search('"nowhere* OR');
  await expect(chat.dialog).toContainText("Nothing matches.");
  expectFailures(UNREACHABLE);
  await page.route("**/agents/search*", (route) => route.abort());
  await page.getByRole("combobox").fill("served");
  await expect(chat.dialog).toContainText("Messages could not be searched.");
});
