import { checkBothWidths } from "../support/appearance";
import { request } from "../support/decisions";
import { expect } from "../support/fixtures";
import { click, deliver, shown, test } from "../support/push";

test("the site can be installed", async ({ page, chat, server, scheme }) => {
  await chat.open("/");
  const session = await page.context().newCDPSession(page);
  expect((await session.send("Page.getAppManifest")).errors).toEqual([]);
  const { installabilityErrors } = await session.send("Page.getInstallabilityErrors");
  // Every test's browser profile is a private one, and the proxy's certificate is signed by itself.
  const excused = scheme === "https" ? ["in-incognito", "not-from-secure-origin"] : ["in-incognito"];
  expect(installabilityErrors.filter(({ errorId }) => !excused.includes(errorId))).toEqual([]);

  // A browser fetches these without its cookies.
  const manifest = (await (await fetch(`${server.url}/app.webmanifest`)).json()) as { icons: { src: string }[] };
  for (const { src } of manifest.icons) {
    expect((await fetch(server.url + src)).headers.get("content-type")).toBe("image/png");
  }
});

test("a device is turned on, told what it wants, and led there", async ({ page, context, chat, owner, server, pushService }) => {
  await context.grantPermissions(["notifications"]);
  await chat.open("/settings/notifications");
  await page.getByLabel("Failed app runs").uncheck();
  await checkBothWidths(page, "off");
  const started = context.waitForEvent("serviceworker");
  await chat.press("Turn on notifications");
  const worker = await started;

  await chat.press("Send a test");
  const trial = await pushService.next();
  expect(trial.senderKey).toBe(await page.evaluate(() => localStorage.getItem("subscribedTo")));
  await deliver(page, trial);
  await expect.poll(() => shown(page)).toEqual(["Ongoing: Notifications reach this device."]);
  expect(await click(worker)).toEqual([]);
  await expect.poll(() => shown(page)).toEqual([]);

  const thread = await owner.createThread({ title: "Release", message: "say: Built." });
  await deliver(page, await pushService.next());
  await expect.poll(() => shown(page)).toEqual(["Release: Claude has finished."]);
  expect(await click(worker)).toEqual([`${server.publicUrl}/threads/${thread}`]);

  await chat.open(`/threads/${thread}`);
  await chat.send(request("Ship it?"));
  await deliver(page, await pushService.next());
  await expect.poll(() => shown(page)).toEqual(["Release: To decide: Ship it?"]);
  await expect.poll(() => owner.events(thread, "thread.settled")).toHaveLength(2);
  await expect.poll(() => owner.call("GET", `agents/threads/${thread}`)).toMatchObject({ unread: false });
  expect(await click(worker)).toEqual([]);
  await expect(page).toHaveURL(/\/approvals\/dec_/);
  await expect(page.getByRole("button", { name: "Approve" })).toBeVisible();
  expect(await page.evaluate(() => caches.keys())).toEqual([]);

  await owner.call("POST", "push/subscriptions", { ...pushService.subscription, endpoint: `http://${pushService.address}/tablet`, name: "Tablet", kinds: ["failedRun"] });
  await chat.open("/settings/notifications");
  await expect(page.getByLabel("Failed app runs")).not.toBeChecked();
  await page.getByLabel("Decisions").uncheck();
  await chat.press("Save");
  const devices = () => owner.call<{ items: object[] }>("GET", "push/subscriptions").then(({ items }) => items);
  await expect.poll(devices).toMatchObject([{ name: "Chrome on Linux", kinds: ["permission", "finishedTurn"] }, { name: "Tablet" }]);
  await checkBothWidths(page, "on");
  await chat.press("Stop notifying Tablet");
  await chat.press("Stop", chat.dialog);
  await chat.press("Turn off");
  await expect(page.getByText("Notifications are off.")).toBeVisible();
  expect(await devices()).toEqual([]);
  expect(await page.evaluate(() => localStorage.getItem("subscribedTo"))).toBeNull();
});

test("a browser that blocks notifications is told how to allow them", async ({ page, context, chat }) => {
  await context.grantPermissions([]);
  await chat.open("/settings/notifications");
  await expect(page.getByText("Allow them in its settings for the site.")).toBeVisible();
});
