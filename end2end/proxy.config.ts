// Every test behind the TLS proxy, for `scripts/test --proxy`.

import { defineConfig } from "@playwright/test";

import tests from "./playwright.config";
import type { Fixtures } from "./support/fixtures";

export default defineConfig<Fixtures>(tests, {
  use: { scheme: "https" },
  // Only a page on plain HTTP lacks that API.
  grepInvert: /copying works without the clipboard API/,
});
