// Stand-ins for the vendors' sign-in and subscriptions, behind a proxy that the server is given.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

import { test as base } from "./fixtures";
import { program } from "./processes";

export interface Vendors {
  proxy: string;
  caCertificate: string;
  /** Takes Claude's sign-in URL and answers with its code, or takes ChatGPT's user code, or `limit`. */
  tell: (line: string) => Promise<string>;
}

export const test = base.extend<{ vendors: Vendors }>({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads dependencies from the pattern.
  vendors: async ({}, use) => {
    const child = spawn(program("OG_SCRIPTED_MODEL"), ["vendors"], { stdio: ["pipe", "pipe", "inherit"] });
    const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    const next = async (): Promise<string> => (await lines.next()).value as string;
    const tell = (line: string): Promise<string> => {
      child.stdin.write(`${line}\n`);
      return next();
    };
    await use({ ...(JSON.parse(await next()) as Vendors), tell });
    child.stdin.end();
    await once(child, "close");
  },

  variables: ({ vendors }, use) =>
    use({
      ONGOING_NETWORK_PROXY: vendors.proxy,
      ONGOING_NETWORK_NO_PROXY: "127.0.0.1",
      ONGOING_NETWORK_CA_CERTIFICATES: vendors.caCertificate,
    }),
});
