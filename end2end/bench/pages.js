// Measures pages for the benchmarks: node pages.js SIGN_IN_URL PATH…
// It prints a JSON list with an entry for each path. See crates/bench/src/browser.rs.

/* global MutationObserver, URL, console, document, performance, process, requestAnimationFrame, window */

import { chromium } from "@playwright/test";

const ROUNDS = 9;

const [link, ...paths] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath: process.env.OG_CHROMIUM });
const page = await browser.newPage();
await page.addInitScript(() => {
  new MutationObserver(() => (window.readyMs ??= performance.now())).observe(document, {
    subtree: true,
    attributeFilter: ["data-hydrated"],
  });
});
await page.goto(link);

// The paths take turns, so that all meet the same noise.
const results = paths.map(() => ({ times: [] }));
for (let round = 0; round < ROUNDS; round++) {
  for (const [index, path] of paths.entries()) {
    await page.goto(new URL(path, link).href);
    results[index].times.push(await (await page.waitForFunction(() => window.readyMs)).jsonValue());
    results[index].bytes = await page.evaluate(() =>
      performance
        .getEntriesByType("resource")
        .filter(({ name }) => /\.(wasm|js|css)$/.test(name))
        .reduce((sum, { encodedBodySize }) => sum + encodedBodySize, 0),
    );
  }
}
for (const result of results) result.readyMs = result.times.sort((a, b) => a - b)[ROUNDS >> 1];

if (process.env.OG_MESSAGE) {
  await page.getByRole("textbox", { name: "Message" }).fill(process.env.OG_MESSAGE);
  await page.keyboard.press("Enter");
  await page.locator(".reply.draft").waitFor();
  results.at(-1).longestFrameMs = await page.evaluate(async () => {
    let [longest, last] = [0, await new Promise(requestAnimationFrame)];
    while (document.querySelector(".reply.draft:not([hidden])")) {
      const now = await new Promise(requestAnimationFrame);
      [longest, last] = [Math.max(longest, now - last), now];
    }
    return longest;
  });
}
console.log(JSON.stringify(results));
await browser.close();
