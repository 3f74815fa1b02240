// The programs under test, run as child processes.

import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { promisify } from "node:util";

export function program(variable: "OG_BINARY" | "OG_SCRIPTED_MODEL" | "OG_PYTHON"): string {
  const path = process.env[variable];
  if (!path) throw new Error(`Set ${variable} to the program's path, or run scripts/test.`);
  return path;
}

export async function run(command: string, args: string[]): Promise<string> {
  return (await promisify(execFile)(command, args)).stdout.trim();
}

export class Service {
  output = "";
  private readonly child: ChildProcess;

  /** Gets no keys or settings from the environment, other than those given. */
  constructor(command: string, args: string[], variables: Record<string, string> = {}) {
    const { PATH, HOME, DOCKER_HOST, ONGOING_SANDBOX_BASE_IMAGE } = process.env;
    const env = { PATH, HOME, DOCKER_HOST, ONGOING_SANDBOX_BASE_IMAGE, ...variables };
    this.child = spawn(command, args, { env });
    for (const stream of [this.child.stdout, this.child.stderr]) {
      stream?.on("data", (chunk: Buffer) => (this.output += chunk.toString()));
    }
  }

  /** Waits for the pattern in the output, and returns its first group. */
  printed(pattern: RegExp): Promise<string> {
    return new Promise((resolve, reject) => {
      const look = (): void => {
        const match = pattern.exec(this.output);
        if (match) resolve(match[1]);
      };
      this.child.stdout?.on("data", look);
      this.child.once("error", reject);
      this.child.once("close", () => reject(new Error(`It ended early:\n${this.output}`)));
      look();
    });
  }

  async kill(): Promise<void> {
    if (this.child.kill("SIGKILL")) await once(this.child, "close");
  }
}
