// Each test gets an installation of its own, and fails if the browser logs an error or a warning,
// or makes a call that the OpenAPI document lacks.

import { test as base, expect } from "@playwright/test";

import { Chat } from "./chat";
import { Issuer } from "./issuer";
import { AGENTS, MODEL_KEY, Model } from "./model";
import { documentedCalls } from "./openapi";
import { ReverseProxy } from "./proxy";
import { Server, type User } from "./server";

export interface Fixtures {
  /** The server's environment. */
  variables: Record<string, string>;
  /** Puts a proxy of this scheme in front of the server. */
  scheme: "http" | "https" | undefined;
  /** That proxy. */
  front: ReverseProxy;
  modelFlags: string[];
  model: Model;
  issuer: Issuer;
  server: Server;
  /** Has a provider for each agent. */
  owner: User;
  /** Not signed in. */
  visitor: Chat;
  /** Signed in as the owner. */
  chat: Chat;
  /** Excuses the browser's own log of requests that the test makes fail. */
  expectFailures: (pattern: RegExp) => void;
  /** The pages' calls of the API so far. */
  calls: Set<string>;
}

export { expect };

export const test = base.extend<Fixtures>({
  variables: [{}, { option: true }],
  scheme: [undefined, { option: true }],
  modelFlags: [[], { option: true }],

  front: async ({ scheme }, use) => {
    const front = await ReverseProxy.start(scheme ?? "http");
    await use(front);
    front.close();
  },

  model: async ({ modelFlags }, use) => {
    const model = await Model.start(modelFlags);
    await use(model);
    await model.service.kill();
  },

  // eslint-disable-next-line no-empty-pattern -- Playwright reads dependencies from the pattern.
  issuer: async ({}, use) => {
    const issuer = await Issuer.start();
    await use(issuer);
    await issuer.service.kill();
  },

  server: async ({ variables, scheme, front }, use, info) => {
    const server = await Server.start({ ...variables, ...(scheme && front.variables) });
    front.upstream = server.url;
    await use(server);
    if (info.status !== info.expectedStatus) await info.attach("server", { body: server.service.output });
    await server.remove();
  },

  owner: async ({ server, model }, use) => {
    const owner = await server.addUser("owner@example.com", "--owner");
    for (const { vendor, kind, path } of AGENTS) {
      const provider = { name: vendor, kind, baseUrl: model.url + path, apiKey: MODEL_KEY };
      await owner.call("POST", "gateway/providers", provider);
    }
    await use(owner);
  },

  expectFailures: [
    // It names the server so that the pages close before that stops.
    async ({ context, server }, use) => {
      const [logged, excused]: [string[], RegExp[]] = [[], []];
      context.on("weberror", (error) => logged.push(String(error.error())));
      context.on("console", (message) => {
        if (["error", "warning"].includes(message.type())) logged.push(message.text().slice(0, 500));
      });
      await use((pattern) => excused.push(pattern));
      const unexpected = logged.filter((text) => !excused.some((pattern) => pattern.test(text)));
      await Promise.all(context.pages().map((page) => page.close()));
      expect(unexpected, `the console of ${server.url}`).toEqual([]);
    },
    { auto: true },
  ],

  calls: [
    async ({ context, server }, use) => {
      const [calls, isDocumented] = [new Set<string>(), await documentedCalls(server.url)];
      context.on("request", (request) => {
        const { pathname } = new URL(request.url());
        if (pathname.startsWith("/api/v1/")) calls.add(`${request.method()} ${pathname}`);
      });
      await use(calls);
      expect([...calls].filter((call) => !isDocumented(call))).toEqual([]);
    },
    { auto: true },
  ],

  visitor: ({ page }, use) => use(new Chat(page)),

  chat: async ({ visitor, owner }, use) => {
    await visitor.open(owner.signInUrl);
    await use(visitor);
  },
});

/** For `test.use`, in tests that need `front`: plain HTTP, unless the whole run is behind TLS. */
export const BEHIND_A_PROXY: Parameters<typeof test.use>[0] = { scheme: ({ scheme }, use) => use(scheme ?? "http") };

/** What the browser logs while the server is out of reach. */
export const UNREACHABLE = /net::ERR_|WebSocket connection to/;

/** Variables for a server that finds no engine. */
export const WITHOUT_DOCKER = { DOCKER_HOST: `unix://${import.meta.dirname}/missing.sock` };
