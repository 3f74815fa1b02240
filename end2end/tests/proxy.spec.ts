// What could break away from localhost, behind one TLS port that serves every host name.

import { readFile } from "node:fs/promises";

import { appOf, register, report, threadThat, tool, write } from "../support/apps";
import { expect, test } from "../support/fixtures";
import { DEV_SERVER, enter, openTab, pick, screenOf } from "../support/workspace";

test.use({ scheme: "https" });

test("signing in, streaming and permissions work", async ({ page, context, chat, front }) => {
  await expect(page).toHaveURL(`${front.url}/`);
  expect((await context.cookies()).map((cookie) => cookie.name)).toEqual([expect.stringMatching(/^__Host-/)]);
  await chat.send("run: touch one", "say: Through the proxy.");
  await chat.press("Allow");
  await chat.answered("Through the proxy.");
  await chat.reload();
  await chat.answered("Through the proxy.");
});

test("files, a terminal, a preview and a published page work", async ({ page, chat, owner, front }) => {
  const thread = await threadThat(
    chat,
    owner,
    write("dev-server.cjs", await readFile(DEV_SERVER, "utf8")),
    write("index.html", "<h1>Published</h1>"),
    ...register([report("None.")], `[assets]\nfiles = ["index.html"]\n`),
    tool("publish", { name: "news" }),
  );
  await pick(chat, "Attach", { "notes.txt": "Sent up" });
  await chat.send("run: seq 200000", "say: Counted.");
  await chat.answered("Counted.");
  await chat.step(/Ran seq/).click();
  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: "Download all" }).click();
  expect(await readFile(await (await download).path(), "utf8")).toContain("\n200000");

  await openTab(page, "Terminal");
  await enter(page, "cat attachments/notes.txt; node dev-server.cjs 5173");
  await expect(screenOf(page)).toContainText("Sent up");
  const preview = await openTab(page, "Preview");
  await expect(preview.frameLocator("iframe").getByText("The socket is live")).toBeVisible();

  const published = new URL((await appOf(owner, thread)).url);
  expect(published.host).toBe(`apps.test:${new URL(front.url).port}`);
  await page.goto(published.href);
  await expect(page.getByRole("heading")).toHaveText("Published");
});
