import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

import { check } from "../support/appearance";
import { cardOf, rowOf } from "../support/decisions";
import { test as base, expect } from "../support/fixtures";
import { AGENTS } from "../support/model";

// A site on loopback, which the operator has opened to sandboxes.
const test = base.extend<{ site: string }>({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads dependencies from the pattern.
  site: async ({}, use) => {
    const site = createServer((_, response) => response.end("greetings")).listen(0, "127.0.0.1");
    await once(site, "listening");
    await use(`127.0.0.1:${(site.address() as AddressInfo).port}`);
    site.close();
  },
  variables: ({ site }, use) => use({ ONGOING_NETWORK_ALLOW_PRIVATE: site }),
});

for (const agent of AGENTS) {
  test(`${agent.product} is refused a host, and reaches it once it is approved`, async ({ page, chat, owner, site }) => {
    const thread = await owner.createThread({ agent: agent.id, permissionMode: "skip", network: { policy: "closed" } });
    const outputs = async () => (await owner.events(thread, "tool.result")).map((event) => event.payload.output);
    const fetchSite = `run: curl -sS --noproxy '' http://${site}/`;
    await chat.open(`/threads/${thread}`);
    await chat.send(fetchSite, "say: Tried.");
    await chat.answered("Tried.");
    expect(await outputs()).toEqual([expect.not.stringContaining("greetings")]);

    await chat.choose("Thread menu", "Thread settings");
    await expect(chat.dialog.getByRole("listitem")).toContainText(/127\.0\.0\.1.*1 refused/s);
    await check(page, "thread-network");
    await chat.dialog.getByRole("combobox", { name: "Network" }).selectOption("As the project");
    await chat.press("Save");
    await expect(chat.dialog).toBeHidden();

    await chat.send(fetchSite, "say: Tried again.");
    const title = "Let the agent reach 127.0.0.1?";
    await expect(rowOf(page, title)).toContainText("Ongoing asks");
    await check(page, "platform-row");
    await rowOf(page, title).getByRole("link", { name: "Open" }).click();
    await cardOf(page, title).getByLabel("Allow this host").check();
    await chat.press("Send answer");
    await expect.poll(outputs).toContainEqual(expect.stringContaining("greetings"));
    const starts = (await owner.events(thread, "thread.state")).filter((event) => event.payload.state === "live");
    expect(starts).toHaveLength(1);
  });
}
