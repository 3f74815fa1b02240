// A thread's tabs and local files, as a person handles them.

import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";

import { type Locator, type Page, test } from "@playwright/test";

import type { Chat } from "./chat";

/** A picture of 16 by 16 teal pixels. */
export const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAABAAAAAQCAIAAACQkWg2AAAAFklEQVR42mPgL8sjCTGMahjVMHw1AADRzfMB51v/iwAAAABJRU5ErkJggg==",
  "base64",
);

/** Writes a folder of that name for this test, and returns its path. */
export async function localFolder(name: string, files: Record<string, string | Buffer>): Promise<string> {
  const folder = test.info().outputPath(name);
  for (const [path, content] of Object.entries(files)) {
    await mkdir(dirname(join(folder, path)), { recursive: true });
    await writeFile(join(folder, path), content);
  }
  return folder;
}

/** Picks a local folder by its path, or files by their names and contents. */
export async function pick(chat: Chat, menu: string, what: string | Record<string, string | Buffer>): Promise<void> {
  const chooser = chat.page.waitForEvent("filechooser");
  await chat.choose(menu, typeof what === "string" ? "A folder" : "Files");
  const files =
    typeof what === "string"
      ? what
      : Object.entries(what).map(([name, content]) => ({ name, mimeType: "", buffer: Buffer.from(content) }));
  await (await chooser).setFiles(files);
}

/** A drag from the desktop, which unlike a scripted event can carry a folder. */
export async function drop(target: Locator, ...files: string[]): Promise<void> {
  const box = await target.boundingBox();
  if (!box) throw new Error("The target of the drop is not shown.");
  const session = await target.page().context().newCDPSession(target.page());
  const drag = { x: box.x + box.width / 2, y: box.y + box.height / 2, data: { items: [], files, dragOperationsMask: 1 } };
  for (const type of ["dragEnter", "dragOver", "drop"] as const) {
    await session.send("Input.dispatchDragEvent", { type, ...drag });
  }
}

export async function openTab(page: Page, name: string): Promise<Locator> {
  await page.getByRole("navigation", { name: "Thread", exact: true }).getByRole("link", { name }).click();
  return page.getByRole("region", { name, exact: true });
}

export const DEV_SERVER = new URL("../../crates/testkit/src/harness/dev-server.cjs", import.meta.url);

export function screenOf(page: Page): Locator {
  return page.locator("terminal-screen .xterm-rows");
}

export async function enter(page: Page, command: string): Promise<void> {
  await page.locator('terminal-screen[data-state="ready"]').getByRole("textbox").focus();
  await page.keyboard.insertText(command);
  await page.keyboard.press("Enter");
}
