import { defineConfig } from "@playwright/test";

export default defineConfig({
  testDir: "tests",
  workers: 1,
  forbidOnly: true,
  reporter: "list",
  // Real agents start in real containers, often on a busy machine.
  timeout: 180_000,
  expect: { timeout: 45_000 },
  use: {
    viewport: { width: 1280, height: 800 },
    actionTimeout: 45_000,
    screenshot: "only-on-failure",
    launchOptions: {
      executablePath: process.env.OG_CHROMIUM,
      // For the proxy's own certificate and host names. `ignoreHTTPSErrors` would not reach the service worker.
      args: ["--ignore-certificate-errors", "--host-resolver-rules=MAP *.test 127.0.0.1", "--no-proxy-server"],
    },
  },
});
