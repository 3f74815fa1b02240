import { readFile } from "node:fs/promises";

import { checkBothWidths } from "../support/appearance";
import { expect, test } from "../support/fixtures";
import { PNG, drop, localFolder, openTab, pick } from "../support/workspace";

const HTML = '<script>window.ran = true</script><img src="x" onerror="window.ran = true">';
const ODD_NAMES = ["-rf", "100%25 & #1?.txt", "naïve 日本語.txt"];

test("a sleeping thread's files are shown inert, and can be changed", async ({ page, chat, owner }) => {
  const thread = await owner.createThread({ message: "say: Hello." });
  await chat.open(`/threads/${thread}`);
  await chat.answered("Hello.");
  await owner.call("POST", `agents/threads/${thread}/sleep`);
  await expect(chat.state).toContainText("Asleep");
  const tab = await openTab(page, "Files");
  const preview = tab.getByRole("group", { name: "Preview" });
  const row = (name: string) => tab.getByRole("treeitem", { name, exact: true });
  await expect(row("No files yet")).toBeVisible();

  const site = await localFolder("site", {
    "page.html": HTML,
    "logo.svg": '<svg xmlns="http://www.w3.org/2000/svg" onload="window.ran = true"/>',
    "README.md": `# Read me\n\nIt has **two** parts.\n\n${HTML}`,
    "main.py": '# Greets.\ndef greet(name):\n    print("Hello,", name)\n',
    "dot.png": PNG,
    "data.bin": Buffer.from([1, 0, 2]),
    "long.txt": "a line\n".repeat(40_000),
  });
  await drop(preview, site);
  await row("site").click();
  for (const [name, shown] of [
    ["page.html", HTML],
    ["logo.svg", "onload"],
    ["README.md", HTML],
    ["data.bin", "not text"],
    ["long.txt", "Only the first 200"],
    ["main.py", "def greet"],
  ]) {
    await row(name).click();
    await expect(preview).toContainText(shown);
  }
  expect(await page.evaluate(() => "ran" in window)).toBe(false);
  await expect(preview.locator(".keyword")).toHaveText("def");
  await checkBothWidths(page, "code");
  await row("dot.png").click();
  await expect(preview.getByRole("img", { name: "dot.png" })).toHaveJSProperty("naturalWidth", 16);

  await tab.getByRole("link", { name: "Workspace" }).click();
  await pick(chat, "Upload", Object.fromEntries(ODD_NAMES.map((name) => [name, `inside ${name}`])));
  for (const name of ODD_NAMES) {
    await row(name).click();
    await expect(preview).toContainText(`inside ${name}`);
  }
  await row(ODD_NAMES[1]).click();
  await chat.reload();
  await expect(preview).toContainText(`inside ${ODD_NAMES[1]}`);

  await row("-rf").click();
  await pick(chat, "Upload", { "-rf": "replaced" });
  await expect(chat.dialog).toContainText("Replace “-rf”?");
  await chat.press("Replace");
  await expect(preview).toContainText("replaced");
  await chat.press("Rename or move");
  await page.getByLabel("New path").fill("moved/50%25.txt");
  await chat.press("Move");
  await expect(row("50%25.txt")).toHaveAttribute("aria-selected", "true");
  await expect(row("-rf")).toBeHidden();
  const download = page.waitForEvent("download");
  await tab.getByRole("link", { name: "Download" }).click();
  expect(await readFile(await (await download).path(), "utf8")).toBe("replaced");

  await row("moved").click();
  const archive = page.waitForEvent("download");
  await tab.getByRole("link", { name: "Download as an archive" }).click();
  expect((await archive).suggestedFilename()).toBe("moved.tar");
  await chat.press("Delete");
  await chat.press("Delete", chat.dialog);
  await expect(row("moved")).toBeHidden();
  await expect(tab).toContainText("kB in the workspace");
  await expect(chat.state).toContainText("Asleep");
  await checkBothWidths(page, "tree");
});

test("the tree follows the agent, pages, takes keys, and is read-only for others", async ({
  page,
  chat,
  owner,
  server,
}) => {
  const thread = await owner.createThread({ permissionMode: "skip" });
  await chat.open(`/threads/${thread}/files`);
  const row = (name: string) => page.getByRole("treeitem", { name, exact: true });
  await expect(row("No files yet")).toBeVisible();
  const text = "run: mkdir many && for n in $(seq 100 349); do echo $n > many/$n; done";
  await owner.call("POST", `agents/threads/${thread}/events`, { kind: "input.text", payload: { text } });

  await row("many").press("ArrowRight");
  await expect(row("100")).toBeVisible();
  for (const key of ["ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  await expect(page.getByRole("group", { name: "Preview" }).locator("pre").last()).toHaveText("101");
  await page.keyboard.press("End");
  await expect(row("Show more")).toBeFocused();
  await page.keyboard.press("Enter");
  await expect(page.getByRole("treeitem")).toHaveCount(251);
  await expect(row("299")).toBeFocused();
  for (const key of ["ArrowLeft", "ArrowLeft"]) await page.keyboard.press(key);
  await expect(page.getByRole("treeitem")).toHaveCount(1);

  await chat.open((await server.addUser("member@example.com")).signInUrl);
  await chat.open(`/threads/${thread}/files?path=many/349`);
  await expect(page.getByRole("group", { name: "Preview" })).toContainText("349");
  await expect(page.getByRole("button", { name: /Upload|Delete|Rename/ })).toHaveCount(0);
});
