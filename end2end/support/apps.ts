// Apps for the scripted model to register, and their cards.

import { type Locator, expect } from "@playwright/test";

import type { Chat } from "./chat";
import type { User } from "./server";
import { openTab } from "./workspace";

export interface App {
  id: string;
  url: string;
  nextRunAt: string;
}

/** The directive that calls one of the `og_app_*` tools. */
export function tool(name: string, input: object): string {
  return `tool: mcp__og-thread__og_app_${name} ${JSON.stringify(input)}`;
}

export function write(path: string, content: string): string {
  return `write: ${path} ${content.replaceAll("\\", "\\\\").replaceAll("\n", "\\n")}`;
}

/** The directives that register the app "news". `tables` is the rest of its manifest. */
export function register(instruction: string[], tables = ""): string[] {
  const head = `version = 1\nname = "news"\ndescription = "The day's news"`;
  const manifest = `${head}\ninstruction = '''\n${instruction.join("\n")}\n'''\n${tables}`;
  return [write("app.toml", manifest), tool("register", { path: "app.toml" })];
}

export function report(summary: string, status = "ok"): string {
  return tool("report", { status, summary });
}

/** Opens a new thread that does not ask, and has its agent follow the directives. */
export async function threadThat(chat: Chat, owner: User, ...directives: string[]): Promise<string> {
  const thread = await owner.createThread({ permissionMode: "skip" });
  await chat.open(`/threads/${thread}`);
  await chat.send(...directives, "say: Set up.");
  await chat.answered("Set up.");
  const failed = (await owner.events(thread, "tool.result")).filter((event) => event.payload.isError);
  expect(failed).toEqual([]);
  return thread;
}

export async function appOf(owner: User, thread: string): Promise<App> {
  return (await owner.call<{ items: App[] }>("GET", `agents/threads/${thread}/apps`)).items[0];
}

export async function openCard(chat: Chat, name = "news"): Promise<Locator> {
  return (await openTab(chat.page, "Apps")).getByRole("article", { name });
}

export function runsOf(card: Locator): Locator {
  return card.getByRole("group", { name: "Runs" }).getByRole("listitem");
}
