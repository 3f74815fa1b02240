// Moves a server's wall clock with libfaketime, since the binary has no switch for that.

import { writeFile } from "node:fs/promises";

import { run } from "./processes";

export class Clock {
  private constructor(
    private readonly file: string,
    /** For the server's environment. */
    readonly variables: Record<string, string>,
  ) {}

  static async keptIn(file: string): Promise<Clock> {
    // The `faketime` command knows where its library is, and how this system preloads one.
    const printed = await run("faketime", ["-m", "-f", "+0", process.execPath, "-p", "JSON.stringify(process.env)"]);
    const environment = JSON.parse(printed) as Record<string, string>;
    const loader = Object.entries(environment).filter(([name]) => /^(LD|DYLD)_/.test(name));
    await writeFile(file, "+0");
    return new Clock(file, {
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
}
