// The tour of `scripts/run --demo`.

import { check } from "../support/appearance";
import { appOf, openCard, runsOf } from "../support/apps";
import { expect, test } from "../support/fixtures";
import { AGENTS } from "../support/model";
import { openTab } from "../support/workspace";

test.use({ modelFlags: ["--tour"] });

for (const agent of AGENTS) {
  test(`${agent.product} gives the tour, which leaves a question and an app that runs`, async ({ page, chat, owner }) => {
    const thread = await owner.createThread({ agent: agent.id, permissionMode: "skip" });
    await chat.open(`/threads/${thread}`);
    await chat.send("What can you do?");
    await expect(chat.transcript.getByRole("heading", { name: "Your turn" })).toBeAttached();
    const card = await openCard(chat, "moon-watch");
    await expect(runsOf(card)).toContainText([/Manual run.*Succeeded/s]);
    await check(page, "card");

    const results = (await owner.events(thread, "tool.result")).map((event) => event.payload);
    expect(results.filter((result) => result.isError)).toEqual([]);
    expect(results.map((result) => result.output).join()).toContain("[2, 3, 5, 7, 11, 13, 17, 19, 23, 29]");

    const question = (await openTab(page, "Approvals")).getByRole("group", { name: "Which moon" });
    await question.getByLabel("from the south").check();
    await chat.press("Send answer");
    await openTab(page, "Chat");
    await chat.answered("The outcome has reached me");

    await chat.step(/Edited primes.py/).first().click();
    await chat.transcript.getByRole("link", { name: "Review in the Git tab" }).click();
    await page.getByRole("link", { name: "Open it in the Files tab" }).click();
    await expect(page.getByRole("group", { name: "Preview" })).toContainText("isqrt");

    await page.goto((await appOf(owner, thread)).url);
    await expect(page.getByRole("heading")).toHaveText(/moon|crescent|quarter|gibbous/);
    await expect(page.getByRole("listitem")).toHaveCount(7);
  });
}
