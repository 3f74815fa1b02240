// Makes the scripted model ask for decisions, and finds them on the page.

import { type Locator, type Page, expect } from "@playwright/test";

import type { User } from "./server";

export const DATABASES = [
  { id: "pg", label: "PostgreSQL", description: "Already runs in production.", recommended: true },
  { id: "lite", label: "SQLite", description: "One file, and nothing to operate." },
];

export const RELEASE_FIELDS = [
  { id: "name", label: "Release name", kind: "text", required: true },
  { id: "replicas", label: "Replicas", kind: "number" },
  { id: "database", label: "Database", kind: "select", options: DATABASES },
  { id: "announce", label: "Announce it", kind: "boolean" },
];

/** The directive for a request; `more` adds to, or replaces, a plain approval's fields. */
export function request(title: string, more: object = {}): string {
  const question = { type: "approval", title, default: "Leave it as it is", ...more };
  return `tool: mcp__og-thread__og_decision_request ${JSON.stringify(question)}`;
}

/** Starts a thread whose agent asks these, and waits for its turn to end. */
export async function threadThatAsks(user: User, settings: object, ...requests: string[]): Promise<string> {
  const thread = await user.createThread({ ...settings, message: requests.join("\n") });
  await expect.poll(() => user.events(thread, "thread.settled"), { timeout: 120_000 }).not.toEqual([]);
  return thread;
}

export async function pathOf(user: User, title: string): Promise<string> {
  type Listed = { id: string; threadId: string; title: string };
  const { items } = await user.call<{ items: Listed[] }>("GET", "agents/decisions");
  const { threadId, id } = items.find((decision) => decision.title === title)!;
  return `agents/threads/${threadId}/decisions/${id}`;
}

export function cardOf(page: Page, title: string): Locator {
  return page.getByRole("group", { name: title, exact: true });
}

export function rowOf(page: Page, title: string): Locator {
  return page.locator(".decision-row", { hasText: title });
}
