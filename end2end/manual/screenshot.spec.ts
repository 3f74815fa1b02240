// Takes the README's picture of a real run, in which only the model is scripted: `npm run screenshot`.

import { DATABASES, request, threadThatAsks } from "../support/decisions";
import { expect, test } from "../support/fixtures";

const PICTURE = `${import.meta.dirname}/../../docs/screenshot.png`;

const PRICES = "def total(prices, discount):\\n    return sum(prices) - discount";
const TEST = "from prices import total\\n\\nassert total([4, 6], 3) == 7\\nassert total([4, 6], 15) == 0\\nprint('2 passed')";
const WORK = [
  "say: A discount that is larger than the basket makes `total` negative. I will add a test for that first, and then mend it.",
  "read: prices.py",
  `write: test_prices.py ${TEST}`,
  "edit: prices.py     return sum(prices) - discount =>     return max(sum(prices) - discount, 0)",
  "run: python3 test_prices.py",
  "say: Both tests pass, and a total now stops at **zero**.",
  request("Keep the rest of a discount as credit?", { default: "Let it lapse" }),
  "say: I have left you a question about the rest of the discount. The fix does not depend on it, so I will commit.",
  'run: git commit -am "Stop a total at zero"',
];

test.use({ viewport: { width: 1200, height: 850 }, colorScheme: "light" });

test("the chat", async ({ page, chat, owner }) => {
  const others = [
    ["Upgrade the build image", `write: prices.py ${PRICES}`],
    ["Plan the order history", request("Which database?", { type: "single", options: DATABASES })],
    ["Write the release notes", "say: Done."],
  ];
  for (const [title, script] of others) await threadThatAsks(owner, { title, permissionMode: "skip" }, script);

  const thread = await owner.createThread({ title: "Fix negative totals", message: WORK.join("\n") });
  await chat.open(`/threads/${thread}`);
  for (const subject of ["test_prices.py", "max(sum", "python3"]) {
    await expect(chat.card).toContainText(subject);
    await chat.press("Allow", chat.card);
  }
  await expect(chat.card).toContainText("git commit");
  await expect(chat.card.getByRole("button", { name: "Allow", exact: true })).toBeEnabled();
  await page.mouse.move(0, 0);
  await page.screenshot({ path: PICTURE, animations: "disabled" });
});
