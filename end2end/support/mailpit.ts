// A real mail server, which keeps what it receives.

import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";

import { expect } from "@playwright/test";

import { Service } from "./processes";

export class Mailpit {
  private constructor(
    private readonly smtpPort: number,
    private readonly api: string,
    readonly service: Service,
  ) {}

  static async start(): Promise<Mailpit> {
    const [smtp, http] = await Promise.all([freePort(), freePort()]);
    const addresses = [`--smtp=127.0.0.1:${smtp}`, `--listen=127.0.0.1:${http}`];
    const service = new Service("mailpit", [...addresses, "--smtp-disable-rdns", "--disable-version-check"]);
    await expect(() => fetch(`http://127.0.0.1:${http}/readyz`)).toPass();
    return new Mailpit(smtp, `http://127.0.0.1:${http}/api/v1`, service);
  }

  /** The body for `PUT /mail/smtp`. */
  get settings(): object {
    return { host: "127.0.0.1", port: this.smtpPort, security: "none", from: "ongoing@example.com" };
  }

  /** Waits for a mail, and gives the link in the latest. */
  async link(): Promise<string> {
    const latest = (): Promise<Response> => fetch(`${this.api}/message/latest`);
    await expect.poll(async () => (await latest()).ok).toBe(true);
    const { Text } = (await (await latest()).json()) as { Text: string };
    return /http\S+/.exec(Text)![0];
  }
}

async function freePort(): Promise<number> {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address() as AddressInfo;
  await once(listener.close(), "close");
  return port;
}
