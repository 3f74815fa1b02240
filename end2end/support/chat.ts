// The chat, as a person finds their way around it.

import { type Locator, type Page, expect } from "@playwright/test";

export class Chat {
  readonly composer: Locator;
  readonly transcript: Locator;
  readonly replies: Locator;
  readonly card: Locator;
  readonly sidebar: Locator;
  readonly state: Locator;
  readonly dialog: Locator;

  constructor(readonly page: Page) {
    this.composer = page.getByRole("textbox", { name: "Message" });
    this.transcript = page.getByRole("region", { name: "Conversation" });
    this.replies = this.transcript.locator(".reply:not(.draft)");
    this.card = page.getByRole("group", { name: "Permission request" });
    this.sidebar = page.getByRole("navigation", { name: "Threads" });
    this.state = page.locator(".state");
    this.dialog = page.getByRole("dialog");
  }

  get threadId(): string {
    return this.page.url().split("/threads/")[1].split("/")[0];
  }

  /** Takes a whole address, or a path on the site that is open. */
  async open(address: string): Promise<void> {
    await this.page.goto(new URL(address, this.page.url()).href);
    await this.hydrated();
  }

  /** Leaves the app first, whose calls would be refused from then on. */
  async forgetSession(): Promise<void> {
    await this.page.goto(new URL("/api/docs", this.page.url()).href);
    await this.page.context().clearCookies();
  }

  async reload(): Promise<void> {
    await this.page.reload();
    await this.hydrated();
  }

  async hydrated(): Promise<void> {
    await expect(this.page.locator("html[data-hydrated]")).toBeAttached();
  }

  async send(...lines: string[]): Promise<void> {
    await this.composer.fill(lines.join("\n"));
    await this.composer.press("Enter");
  }

  async press(name: string, within: Locator | Page = this.page): Promise<void> {
    await within.getByRole("button", { name, exact: true }).click();
  }

  async choose(menu: string, item: string): Promise<void> {
    await this.page.locator(`button[title="${menu}"]`).click();
    await this.page
      .getByRole("menu")
      .locator("button", { hasText: new RegExp(`^${item}`, "i") })
      .click();
  }

  /** Waits for the reply that ends the turn. */
  async answered(text: string): Promise<void> {
    await expect(this.replies.last()).toContainText(text);
    await expect(this.state).toHaveText("Ready");
  }

  /** Tries until it is there, because the clipboard is written some time after the click. */
  async expectClipboard(text: string): Promise<void> {
    await expect(async () => {
      await this.composer.clear();
      await this.composer.press("ControlOrMeta+V");
      expect(await this.composer.inputValue()).toBe(text);
    }).toPass({ timeout: 45_000 });
  }

  step(name: string | RegExp): Locator {
    return this.transcript.getByRole("button", { name });
  }
}
