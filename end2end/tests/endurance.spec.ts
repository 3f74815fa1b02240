import type { Page } from "@playwright/test";

import { BEHIND_A_PROXY, UNREACHABLE, expect, test } from "../support/fixtures";
import type { LoggedEvent } from "../support/server";

const OLD_EVENTS = 50_000;
const TURNS = 10;
/** Half are thoughts, and half are replies. */
const EVENTS_IN_A_TURN = 1_000;
const MIB = 1024 * 1024;

test.use(BEHIND_A_PROXY);

/** Has the page note the memory of its WebAssembly. */
function watchMemory(): void {
  const instantiate = WebAssembly.instantiateStreaming.bind(WebAssembly);
  WebAssembly.instantiateStreaming = async (source, imports) => {
    const made = await instantiate(source, imports);
    Object.assign(window, { memory: made.instance.exports.memory });
    return made;
  };
}

/** All that the page holds on to, in or out of the document. */
async function footprint(page: Page): Promise<{ nodes: number; bytes: number }> {
  const session = await page.context().newCDPSession(page);
  await session.send("HeapProfiler.collectGarbage");
  const { nodes } = await session.send("Memory.getDOMCounters");
  const { usedSize } = await session.send("Runtime.getHeapUsage");
  const wasm = await page.evaluate(() => (window as unknown as { memory: WebAssembly.Memory }).memory.buffer.byteLength);
  return { nodes, bytes: usedSize + wasm };
}

test("a thread of 50,000 events takes 10,000 more through cuts, switches and restarts", async ({
  page,
  chat,
  owner,
  model,
  server,
  front,
  expectFailures,
}) => {
  test.slow();
  expectFailures(UNREACHABLE);
  await chat.send("think: Of old.", "say: The start.");
  await chat.answered("The start.");
  const thread = chat.threadId;
  await server.lengthen(thread, OLD_EVENTS);
  await page.addInitScript(watchMemory);
  await chat.reload();
  const rows = chat.transcript.locator("[data-seq]");
  await expect(chat.replies.last()).toBeInViewport();
  expect(await rows.count()).toBeLessThanOrEqual(150);

  const troubles = [
    async (goOn: () => Promise<void>) => {
      front.cut();
      await goOn();
      await expect(page.getByText("Connection lost")).toBeVisible();
      front.mend();
    },
    async (goOn: () => Promise<void>) => {
      await chat.sidebar.getByRole("link", { name: "New thread", exact: true }).click();
      await goOn();
      await page.goBack();
    },
    async (goOn: () => Promise<void>) => {
      await server.service.kill();
      await goOn();
      await server.launch();
    },
  ];
  const footprints = [];
  for (let turn = 0; turn < TURNS; turn++) {
    const numbers = Array.from({ length: EVENTS_IN_A_TURN }, (_, index) => turn * EVENTS_IN_A_TURN + index + 1);
    const script = numbers.map((number) => `${number % 2 ? "think" : "say"}: Number ${number}.`);
    script.splice(EVENTS_IN_A_TURN / 2 + 1, 0, `hold: gate-${turn}`);
    // The composer would keep a node for each line, to undo it.
    const payload = { text: script.join("\n") };
    await owner.call("POST", `agents/threads/${thread}/events`, { kind: "input.text", payload });
    await expect(chat.replies.last()).toHaveText(`Number ${numbers[EVENTS_IN_A_TURN / 2 - 1]}.`);
    await troubles[turn % troubles.length](() => model.release(`gate-${turn}`));
    await chat.answered(`Number ${numbers.at(-1)}.`);

    const path = `agents/threads/${thread}/events?before=${2 * OLD_EVENTS}&limit=1000`;
    const { items } = await owner.call<{ items: LoggedEvent[] }>("GET", path);
    const shown = await rows.evaluateAll((rows) => rows.map((row) => Number(row.getAttribute("data-seq"))));
    const logged = items.filter(({ seq, kind }) => seq >= shown[0] && /^assistant\.|^turn\.completed/.test(kind));
    expect(shown.length).toBeLessThanOrEqual(400);
    expect(shown).toEqual(logged.map(({ seq }) => seq));
    const replies = logged.filter(({ kind }) => kind === "assistant.text");
    await expect(chat.replies).toHaveText(replies.map(({ payload }) => String(payload.text)));
    footprints.push(await footprint(page));
  }

  // The window of rows was full after the first turn, and each trouble had come after the third.
  expect(Math.max(...footprints.map(({ nodes }) => nodes))).toBeLessThan(1.25 * footprints[0].nodes);
  expect(footprints.at(-1)!.bytes - footprints[troubles.length].bytes).toBeLessThan(8 * MIB);
});
