import { BEHIND_A_PROXY, UNREACHABLE, expect, test } from "../support/fixtures";

test.describe("behind a proxy, under another host name", () => {
  test.use(BEHIND_A_PROXY);

  test("a message whose answer or request was lost is sent once", async ({
    page,
    chat,
    owner,
    front,
    expectFailures,
  }) => {
    expectFailures(UNREACHABLE);
    // The server takes the request, but the browser never hears so.
    await page.route(
      "**/agents/threads",
      async (route) => {
        const url = route.request().url().replace(front.url, front.upstream);
        await route.fetch({ url, headers: await route.request().allHeaders() });
        await route.abort();
      },
      { times: 1 },
    );
    await chat.send("say: One.");
    await expect(page.getByRole("alert")).toContainText("could not be reached");
    await expect(chat.composer).toHaveValue("say: One.");
    await chat.composer.press("Enter");
    await chat.answered("One.");
    await expect(chat.sidebar.getByRole("listitem")).toHaveCount(1);

    front.cut();
    await chat.send("say: Two.");
    await expect(chat.transcript.getByRole("alert")).toContainText("Not sent");
    front.mend();
    await chat.reload();
    await expect(chat.transcript.locator(".pending")).toContainText("say: Two.");
    await chat.press("Retry");
    await chat.answered("Two.");

    await chat.reload();
    await expect(chat.transcript.locator(".bubble")).toHaveText(["say: One.", "say: Two."]);
    expect(await owner.events(chat.threadId, "turn.started")).toHaveLength(2);
  });

  test("the screen equals the log after cuts and switches in mid-stream", async ({
    page,
    chat,
    owner,
    model,
    front,
    expectFailures,
  }) => {
    expectFailures(UNREACHABLE);
    const numbers = (count: number) => Array.from({ length: count }, (_, index) => index + 1).join(" ");
    const draft = chat.transcript.locator(".draft");
    await chat.choose("Permissions", "Don’t ask");
    await chat.send("stream: 300 every 5", "hold: cut", "run: true", "stream: 1000 every 4", "hold: end");
    await expect(draft).toContainText("10 11");

    front.cut();
    await expect(page.getByText("Connection lost")).toBeVisible();
    await model.release("cut");
    await expect.poll(() => owner.events(chat.threadId, "tool.result")).toHaveLength(1);
    front.mend();
    await expect(chat.replies).toHaveText([numbers(300)]);

    front.cut();
    front.mend();
    await chat.sidebar.getByRole("link", { name: "New thread", exact: true }).click();
    await chat.sidebar.getByRole("link", { name: "stream: 300" }).click();
    await expect(draft).toHaveText(numbers(1000));

    await model.release("end");
    await chat.answered("999 1000");
    const logged = await owner.events(chat.threadId, "assistant.text");
    await expect(chat.replies).toHaveText(logged.map((event) => String(event.payload.text)));
    await expect(draft).toBeHidden();
  });

  test("copying works without the clipboard API", async ({ chat }) => {
    await chat.send("say: ```sh\\necho copied\\n```");
    await chat.answered("echo copied");
    await chat.press("Copy code");
    await chat.expectClipboard("echo copied");
  });
});

test("a connection that falls silent is replaced", async ({ page, chat }) => {
  await page.clock.install();
  const first = page.waitForEvent("websocket").then((socket) => socket.waitForEvent("framereceived"));
  await chat.reload();
  await first;
  let replaced = false;
  page.on("websocket", () => (replaced = true));
  await expect.poll(() => page.clock.fastForward(60_000).then(() => replaced)).toBe(true);
});
