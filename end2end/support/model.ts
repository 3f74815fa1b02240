// The scripted model. Its directives are listed in crates/testkit/src/model/script.rs.

import { Service, program } from "./processes";

export const MODEL_KEY = "dummy-key";

export const AGENTS = [
  { id: "claude", name: "Claude", product: "Claude Code", vendor: "Anthropic", kind: "anthropic", path: "" },
  { id: "codex", name: "Codex", product: "Codex", vendor: "OpenAI", kind: "openai", path: "/v1" },
] as const;

export type Agent = (typeof AGENTS)[number];

export class Model {
  private constructor(
    readonly url: string,
    readonly service: Service,
  ) {}

  static async start(flags: string[] = []): Promise<Model> {
    const service = new Service(program("OG_SCRIPTED_MODEL"), ["--key", MODEL_KEY, ...flags]);
    return new Model(await service.printed(/(http:\S+)\n/), service);
  }

  /** Waits for a request that holds the text, and returns its body. */
  async request(text: string): Promise<Record<string, unknown>> {
    const response = await fetch(`${this.url}/script/wait?contains=${encodeURIComponent(text)}`);
    return ((await response.json()) as { body: Record<string, unknown> }).body;
  }

  async release(gate: string): Promise<void> {
    await fetch(`${this.url}/script/release/${gate}`, { method: "POST" });
  }
}
