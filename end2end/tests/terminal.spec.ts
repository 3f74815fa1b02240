import { readFile } from "node:fs/promises";

import { checkBothWidths } from "../support/appearance";
import { register, report, threadThat, write } from "../support/apps";
import { UNREACHABLE, expect, test } from "../support/fixtures";
import { DEV_SERVER, enter, openTab, screenOf } from "../support/workspace";

test("a terminal loads when opened, and keeps its shell until that exits", async ({ page, chat, owner }) => {
  const fetched: string[] = [];
  page.on("request", (request) => fetched.push(request.url()));
  const thread = await threadThat(chat, owner, "write: note.txt From the agent");
  expect(fetched.filter((url) => url.includes("/terminal"))).toEqual([]);

  const [tab, screen] = [await openTab(page, "Terminal"), screenOf(page)];
  await enter(page, String.raw`KEPT=$((6 * 7)); cat note.txt; printf '\e[31mr%s\e[0m \e[c\n' ed; read -rd c`);
  await expect(screen).toContainText("From the agent");
  await expect(screen.getByText("red", { exact: true })).toHaveCSS("color", "rgb(179, 38, 30)");
  await checkBothWidths(page, "terminal");

  const columns = async (label: string) => {
    await enter(page, `echo ${label}-$(stty size | cut -d' ' -f2)-`);
    const pattern = new RegExp(`${label}-(\\d+)-`);
    await expect(screen).toContainText(pattern);
    return Number(pattern.exec(await screen.innerText())![1]);
  };
  const wide = await columns("wide");
  await chat.press("Pin beside the chat");
  await openTab(page, "Chat");
  await expect(chat.composer).toBeVisible();
  expect(await columns("narrow")).toBeLessThan(wide * 0.6);

  await chat.composer.fill("echo pasted-$KEPT");
  await chat.composer.press("ControlOrMeta+A");
  await chat.composer.press("ControlOrMeta+X");
  await page.locator("terminal-screen").click();
  await page.keyboard.press("ControlOrMeta+V");
  await page.keyboard.press("Enter");
  await expect(screen).toContainText("pasted-42");
  await page.keyboard.press("Shift+Tab");
  await expect(tab.getByRole("button", { name: "Close terminal" })).toBeFocused();

  // The replay holds the query above, whose answer must not be typed again.
  await chat.reload();
  await expect(screen).toContainText("pasted-42");
  await openTab(page, "Files");
  await openTab(page, "Terminal");
  await enter(page, "echo again-$KEPT");
  await expect(screen).toContainText("again-42");

  await enter(page, "seq 200000; yes flood");
  await expect(screen).toContainText("floodflood");
  await page.keyboard.press("Control+C");
  await enter(page, "exit 3");
  await expect(tab).toContainText("The shell exited with code 3.");
  await chat.press("Start a new shell");
  await enter(page, "echo new-$KEPT-$((1 + 1))");
  await expect(screen).toContainText("new--2");

  await chat.press("New terminal");
  await expect(tab.getByRole("button", { name: "Terminal 2" })).toHaveAttribute("aria-pressed", "true");
  await chat.press("Close terminal", tab);
  await chat.press("Close terminal", chat.dialog);
  await expect(screen).toContainText("new--2");

  await owner.call("POST", `agents/threads/${thread}/sleep`);
  await expect(tab).toContainText("The thread is asleep");
  await chat.press("Wake it and open a terminal");
  await enter(page, "cat note.txt");
  await expect(screen).toContainText("From the agent");
});

test("a terminal says why it waits, and then goes on", async ({ page, chat, owner, server, model, expectFailures }) => {
  const thread = await threadThat(chat, owner, ...register(["hold: run", report("Done.")]));
  const [tab, screen] = [await openTab(page, "Terminal"), screenOf(page)];
  await enter(page, "KEPT=42");

  const { items } = await owner.call<{ items: { id: string }[] }>("GET", `agents/threads/${thread}/apps`);
  await owner.call("POST", `agents/threads/${thread}/apps/${items[0].id}/run`);
  await expect(tab).toContainText("An app is running.");
  await model.release("run");
  await enter(page, "echo ran-$KEPT");
  await expect(screen).toContainText("ran-42");

  const other = await page.context().newPage();
  await other.goto(page.url());
  await expect(screenOf(other)).toContainText("ran-42");
  await page.bringToFront();
  await chat.press("Use it here");
  await expect(other.getByText("in use in another window")).toBeVisible();
  await other.close();

  expectFailures(UNREACHABLE);
  await server.service.kill();
  await expect(tab).toContainText("Reconnecting");
  await server.launch();
  await enter(page, "echo back-$KEPT");
  await expect(screen).toContainText("back-42");
});

test("the agent's dev server opens in a frame and in a tab, apart from the platform", async ({
  page,
  context,
  chat,
  owner,
  server,
  expectFailures,
}) => {
  const thread = await threadThat(chat, owner, write("dev-server.cjs", await readFile(DEV_SERVER, "utf8")));
  const tab = await openTab(page, "Preview");
  await expect(tab).toContainText("No server is running");
  await owner.call("POST", `agents/threads/${thread}/events`, {
    kind: "input.text",
    payload: { text: "background: node dev-server.cjs 5173" },
  });
  const frame = tab.frameLocator("iframe");
  await expect(frame.getByText("The socket is live")).toBeVisible();
  await expect(tab.getByRole("button", { name: "5173 · node" })).toHaveAttribute("aria-pressed", "true");
  await checkBothWidths(page, "preview");
  await frame.getByRole("link", { name: "What the server saw" }).click();
  await expect(frame.locator("body")).toContainText('"host":"localhost:5173"');
  await expect(frame.locator("body")).not.toContainText("cookie");

  await tab.getByRole("textbox", { name: "Path" }).fill("/?a=b");
  const opening = context.waitForEvent("page");
  await chat.press("Open in a new tab");
  const apart = await opening;
  await expect(apart.getByText("The socket is live")).toBeVisible();
  expect(apart.url()).toMatch(/^(http:\/\/5173-\w+\.localhost|https:\/\/5173-\w+\.previews\.test):\d+\/\?a=b$/);

  // The page tries the platform's API, and to give other hosts a cookie.
  expectFailures(/CORS|net::ERR_|status of (401|403|503)/);
  const main = server.publicUrl;
  await apart.evaluate(async (main) => {
    document.cookie = "tossed=1; Domain=localhost";
    await fetch(`${main}/api/v1/agents/projects`, {
      method: "POST",
      mode: "no-cors",
      credentials: "include",
      body: '{"name":"Forged"}',
    }).catch(() => null);
  }, main);
  expect(JSON.stringify(await owner.call("GET", "agents/projects"))).not.toContain("Forged");
  expect((await context.cookies()).filter(({ domain }) => domain.startsWith("."))).toEqual([]);

  // A link in a terminal leads to the preview of its port.
  await openTab(page, "Terminal");
  await enter(page, "clear; echo http://localhost:$((5173 + 1))/");
  await expect(screenOf(page)).toContainText("http://localhost:5174/");
  await page.locator("terminal-screen .xterm-screen").hover({ position: { x: 30, y: 8 } });
  await expect(page.locator(".xterm-cursor-pointer")).toBeAttached();
  await page.locator("terminal-screen .xterm-screen").click({ position: { x: 30, y: 8 } });
  await expect(frame.getByRole("heading")).toHaveText("Nothing listens on port 5174");

  await owner.call("POST", `agents/threads/${thread}/sleep`);
  await expect(frame.getByRole("heading")).toHaveText("The thread is asleep");
  await apart.reload();
  await expect(apart.getByRole("heading")).toHaveText("The thread is asleep");
});
