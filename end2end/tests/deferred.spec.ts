// A release fetches some views on demand. A debug build has them all at once.

import { expect, test } from "../support/fixtures";

test("the chat needs one WASM file, and other addresses fetch what they show", async ({ page, chat, owner }) => {
  const fetched: string[] = [];
  page.on("request", (request) => fetched.push(...(/\w+\.wasm$/.exec(request.url()) ?? [])));

  await chat.open("/");
  await chat.send("Hello");
  await expect(chat.replies).toHaveCount(1);
  await chat.reload();
  await expect(chat.replies).toHaveCount(1);
  expect([...new Set(fetched)]).toEqual(["ongoing.wasm"]);

  const thread = await owner.createThread({});
  for (const tab of ["Approvals", "Files", "Git", "Terminal", "Preview", "Apps"]) {
    await chat.open(`/threads/${thread}/${tab.toLowerCase()}`);
    await expect(page.getByRole("region", { name: tab, exact: true })).toBeVisible();
  }
});
