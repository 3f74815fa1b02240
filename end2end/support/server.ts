// A real `ongoing serve` with a data folder of its own, and a client for its API.

import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { expect } from "@playwright/test";

import { Service, program, run } from "./processes";

export interface LoggedEvent {
  seq: number;
  kind: string;
  payload: Record<string, unknown>;
}

export class Server {
  url = "";
  service!: Service;

  private constructor(
    private readonly folder: string,
    private readonly variables: Record<string, string>,
  ) {}

  static async start(variables: Record<string, string>): Promise<Server> {
    const server = new Server(await mkdtemp(join(tmpdir(), "ongoing-")), variables);
    await server.launch();
    return server;
  }

  /** Where browsers find it. `url` is where it listens. */
  get publicUrl(): string {
    return this.variables.ONGOING_PUBLIC_URL ?? this.url;
  }

  /** After the first time, on the same port. */
  async launch(): Promise<void> {
    const address = this.url ? new URL(this.url).host : "127.0.0.1:0";
    const args = ["serve", "--data-dir", this.folder, "--listen", address];
    this.service = new Service(program("OG_BINARY"), args, this.variables);
    this.url = await this.service.printed(/Listening on (\S+)\n/);
  }

  firstRunLink(): Promise<string> {
    return this.service.printed(/(\S+\/setup\?token=\S+)\n/);
  }

  async addUser(email: string, ...flags: string[]): Promise<User> {
    const args = ["user", "add", email, "--org", "Example", "--data-dir", this.folder, ...flags];
    const added = JSON.parse(await run(program("OG_BINARY"), args)) as Record<string, string>;
    return new User(this.url, added.apiKey, added.signInUrl);
  }

  /** Repeats the log of a thread at rest until it has so many events. */
  async lengthen(thread: string, events: number): Promise<void> {
    const copies = `
      WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ${events})
      INSERT INTO events SELECT id, n, json_set(event, '$.seq', n) FROM threads CROSS JOIN numbers CROSS JOIN events
      WHERE id = '${thread}' AND thread_id = id AND n > last_seq AND seq = last_seq - (${events} - n) % last_seq;
      UPDATE threads SET last_seq = ${events} WHERE id = '${thread}'`;
    const script = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])";
    await this.service.kill();
    await run(program("OG_PYTHON"), ["-c", script, join(this.folder, "ongoing.db"), copies]);
    await this.launch();
  }

  /** Also removes the installation's containers and volumes, which outlive a server. */
  async remove(): Promise<void> {
    const filter = ["--quiet", "--filter", `label=ongoing.installation=${await this.installation()}`];
    await this.service.kill();
    // The engine may still be carrying out the server's last requests, to create or to remove.
    await expect(async () => {
      const containers = await run("docker", ["ps", "--all", ...filter]);
      if (containers) await run("docker", ["rm", "--force", ...containers.split("\n")]);
      const volumes = await run("docker", ["volume", "ls", ...filter]);
      if (volumes) await run("docker", ["volume", "rm", "--force", ...volumes.split("\n")]);
    }).toPass({ timeout: 45_000 });
    await rm(this.folder, { recursive: true });
  }

  /** Its id is in the name of its cookie. */
  private async installation(): Promise<string> {
    const link = new URL((await this.addUser("cleanup@example.com")).signInUrl);
    const response = await fetch(this.url + link.pathname + link.search, { redirect: "manual" });
    const id = /ongoing_(\w+)=/.exec(response.headers.get("set-cookie") ?? "")?.[1];
    if (!id) throw new Error("The sign-in link set no cookie.");
    return id;
  }
}

export class User {
  constructor(
    private readonly server: string,
    readonly apiKey: string,
    readonly signInUrl: string,
  ) {}

  async call<T>(method: string, path: string, body?: object): Promise<T> {
    const response = await fetch(`${this.server}/api/v1/${path}`, {
      method,
      headers: { authorization: `Bearer ${this.apiKey}`, "content-type": "application/json" },
      body: body && JSON.stringify(body),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
    return JSON.parse(text || "null") as T;
  }

  async createThread(settings: object): Promise<string> {
    return (await this.call<{ id: string }>("POST", "agents/threads", settings)).id;
  }

  /** The thread's whole log, or its events of one kind. */
  async events(thread: string, kind?: string): Promise<LoggedEvent[]> {
    const log: LoggedEvent[] = [];
    for (;;) {
      const path = `agents/threads/${thread}/events?since=${log.length}&limit=1000`;
      const { items } = await this.call<{ items: LoggedEvent[] }>("GET", path);
      if (items.length === 0) return log.filter((event) => !kind || event.kind === kind);
      log.push(...items);
    }
  }
}
