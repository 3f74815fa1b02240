// An OAuth 2 and OpenID Connect issuer. Its settings are listed in the script that it runs.

import { Service } from "./processes";

const SCRIPT = `${import.meta.dirname}/../../crates/testkit/src/harness/issuer.cjs`;

export class Issuer {
  private constructor(
    readonly url: string,
    readonly service: Service,
  ) {}

  static async start(): Promise<Issuer> {
    const { OG_OAUTH2_MOCK_SERVER = "" } = process.env;
    const service = new Service(process.execPath, [SCRIPT], { OG_OAUTH2_MOCK_SERVER });
    return new Issuer(await service.printed(/(http:\S+)\n/), service);
  }

  async set(settings: object): Promise<void> {
    await fetch(`${this.url}/test/settings`, { method: "POST", body: JSON.stringify(settings) });
  }
}
