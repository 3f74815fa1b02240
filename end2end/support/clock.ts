// Moves a server's wall clock with libfaketime, since the binary has no switch for that.

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { createInterface } from "node:readline";

export class Clock {
  private constructor(
    private readonly file: string,
    private readonly keeper: ChildProcess,
    /** For the server's environment. */
    readonly variables: Record<string, string>,
  ) {}

  static async keptIn(file: string): Promise<Clock> {
    // The `faketime` command knows how this system preloads its library. It also owns the shared
    // memory, which a killed server would leave behind, so it runs for as long as the clock.
    const script = "console.log(JSON.stringify(process.env)); process.stdin.resume()";
    const keeper = spawn("faketime", ["-m", "-f", "+0", process.execPath, "-e", script]);
    const [printed] = (await once(createInterface(keeper.stdout), "line")) as string[];
    const environment = Object.entries(JSON.parse(printed) as Record<string, string>);
    const loader = environment.filter(([name]) => /^(LD_|DYLD_|FAKETIME_SHARED)/.test(name));
    await writeFile(file, "+0");
    return new Clock(file, keeper, {
      ...Object.fromEntries(loader),
      FAKETIME_TIMESTAMP_FILE: file,
      FAKETIME_CACHE_DURATION: "1",
      FAKETIME_DONT_FAKE_MONOTONIC: "1",
    });
  }

  /** The server's timers notice within 30 seconds. */
  async advanceTo(time: string): Promise<void> {
    await writeFile(this.file, `+${Math.ceil((Date.parse(time) - Date.now()) / 1000)}`);
  }

  async stop(): Promise<void> {
    this.keeper.stdin?.end();
    await once(this.keeper, "close");
  }
}
