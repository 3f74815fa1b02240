// A git host on loopback: a real Gitea, or the stand-in for GitHub.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";

import { test as base } from "./fixtures";
import { program, run } from "./processes";

export interface GitHost {
  address: string;
  /** Of Gitea's private repository, or of the stand-in itself. */
  url: string;
  /** Gitea's. */
  token: string;
  /** The stand-in's. */
  app: { baseUrl: string; appId: number; privateKey: string; clientId: string; clientSecret: string };
  /** Runs git on the repository as the host has it. */
  git: (...args: string[]) => Promise<string>;
}

export const test = base.extend<{ kind: "gitea" | "github"; host: GitHost }>({
  kind: ["gitea", { option: true }],

  host: async ({ kind }, use) => {
    const command = join(dirname(program("OG_SCRIPTED_MODEL")), "git-host");
    const child = spawn(command, [kind], { stdio: ["pipe", "pipe", "inherit"] });
    const closed = once(child, "close");
    const [line] = (await Promise.race([once(createInterface(child.stdout), "line"), closed])) as unknown[];
    if (typeof line !== "string") throw new Error(`The ${kind} host ended early.`);
    const host = JSON.parse(line) as GitHost & { gitDir: string };
    await use({ ...host, git: (...args) => run("git", ["--git-dir", host.gitDir, ...args]) });
    child.stdin.end();
    const [code] = (await closed) as unknown[];
    if (code !== 0) throw new Error(`The ${kind} host failed.`);
  },

  variables: ({ host }, use) => use({ ONGOING_NETWORK_ALLOW_PRIVATE: host.address }),
});
