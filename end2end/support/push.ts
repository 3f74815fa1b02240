// A stand-in push service, between the server and the browser's real service worker.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

import type { Page, Worker } from "@playwright/test";

import { test as base } from "./fixtures";
import { program } from "./processes";

export interface Pushed {
  senderKey: string;
  message: { title: string; body: string; path: string; tag: string };
}

export interface PushService {
  address: string;
  subscription: object;
  /** Waits for a message, which it has decrypted. */
  next: () => Promise<Pushed>;
}

export const test = base.extend<{ pushService: PushService }>({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads dependencies from the pattern.
  pushService: async ({}, use) => {
    const child = spawn(program("OG_SCRIPTED_MODEL"), ["push"], { stdio: ["ignore", "pipe", "inherit"] });
    const printed = createInterface(child.stdout)[Symbol.asyncIterator]();
    const next = async <T>(): Promise<T> => JSON.parse((await printed.next()).value as string) as T;
    await use({ ...(await next<PushService>()), next });
    if (child.kill()) await once(child, "close");
  },

  variables: ({ pushService }, use) => use({ ONGOING_NETWORK_ALLOW_PRIVATE: pushService.address }),

  // The browser never asks its maker's push service: it is handed the stand-in's subscription.
  page: async ({ page, pushService }, use) => {
    await page.addInitScript((handed) => {
      const subscription = { toJSON: () => handed, unsubscribe: () => localStorage.removeItem("subscribedTo") };
      Object.assign(globalThis.PushManager?.prototype ?? {}, {
        getSubscription: () => Promise.resolve(localStorage.getItem("subscribedTo") ? subscription : null),
        subscribe: ({ applicationServerKey }: { applicationServerKey: string }) => {
          localStorage.setItem("subscribedTo", applicationServerKey);
          return Promise.resolve(subscription);
        },
      });
    }, pushService.subscription);
    await use(page);
  },
});

/** The last step of a push service's work. */
export async function deliver(page: Page, { message }: Pushed): Promise<void> {
  const session = await page.context().newCDPSession(page);
  const registered = new Promise<string>((resolve) =>
    session.on("ServiceWorker.workerRegistrationUpdated", ({ registrations }) =>
      registrations.forEach(({ registrationId }) => resolve(registrationId)),
    ),
  );
  await session.send("ServiceWorker.enable");
  const [origin, registrationId] = [new URL(page.url()).origin, await registered];
  await session.send("ServiceWorker.deliverPushMessage", { origin, registrationId, data: JSON.stringify(message) });
}

/** The title and the text of each notification on the screen. */
export function shown(page: Page): Promise<string[]> {
  return page.evaluate(async () => {
    const notifications = await (await navigator.serviceWorker.ready).getNotifications();
    return notifications.map(({ title, body }) => `${title}: ${body}`);
  });
}

/**
 * Clicks the one notification, and gives the windows that the worker then asks for. Only a person's
 * click lets it open or raise a window, so those two calls are taken over.
 */
export function click(worker: Worker): Promise<string[]> {
  return worker.evaluate(`(async () => {
    const [opened, work] = [[], []];
    clients.openWindow = async (address) => opened.push(address);
    WindowClient.prototype.focus = async () => {};
    const [notification] = await registration.getNotifications();
    const event = new NotificationEvent("notificationclick", { notification });
    event.waitUntil = (promise) => work.push(promise);
    dispatchEvent(event);
    await Promise.all(work);
    return opened;
  })()`);
}
