// Looks a page over for faults of accessibility and layout.

import { AxeBuilder } from "@axe-core/playwright";
import { type Page, expect, test } from "@playwright/test";

/** In both themes. The screenshots go to the test's folder under test-results. */
export async function check(page: Page, name: string): Promise<void> {
  for (const colorScheme of ["light", "dark"] as const) {
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    await page.screenshot({ path: test.info().outputPath(`${name}-${colorScheme}.png`) });
    const axe = new AxeBuilder({ page }).setLegacyMode();
    const { violations } = await (colorScheme === "dark" ? axe.withRules("color-contrast") : axe).analyze();
    const found = violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}`));
    expect.soft(found, `${name}, ${colorScheme}`).toEqual([]);
  }
  const tooWide = await page
    .locator("body, main, .transcript, .settings, .usage-page, .start, .pane.tab, dialog")
    .evaluateAll((all: HTMLElement[]) =>
      all.filter((element) => element.scrollWidth > element.clientWidth).map((element) => element.className),
    );
  expect.soft(tooWide, name).toEqual([]);
}

/** As it is, and then as wide as a phone. */
export async function checkBothWidths(page: Page, name: string): Promise<void> {
  const size = page.viewportSize()!;
  await check(page, name);
  await page.setViewportSize({ width: 390, height: 844 });
  await check(page, `${name}-phone`);
  await page.setViewportSize(size);
}
