import { checkBothWidths } from "../support/appearance";
import { expect, test } from "../support/fixtures";
import { MODEL_KEY } from "../support/model";

test("a turn shows in the usage, at the price that was entered", async ({ page, chat, expectFailures }) => {
  expectFailures(/status of 400/);
  await chat.choose("Account", "Usage");
  await expect(page.getByText("No usage in this period")).toBeVisible();
  await page.getByRole("link", { name: "Prices" }).click();
  await chat.press("Add price");
  await page.getByLabel("Model").fill("*a");
  await page.getByLabel("Input").fill("3000");
  await page.getByLabel("Output").fill("10000");
  await chat.press("Save");
  await expect(page.getByLabel("Model")).toHaveAttribute("aria-invalid", "true");
  await page.getByLabel("Model").fill("*");
  await checkBothWidths(page, "price-form");
  await chat.press("Save");
  await expect(page.getByText("Input $3000.00 · Output $10000.00")).toBeVisible();
  await checkBothWidths(page, "prices");

  await chat.open("/");
  await chat.send("say: Counted.");
  await chat.answered("Counted.");
  const thread = chat.threadId;
  await chat.send("fail: 400 final");
  await expect(chat.transcript).toContainText("answered 400");

  await chat.open("/usage");
  const charts = ["By day", "By model", "By thread"].map((name) => page.getByRole("region", { name }));
  for (const chart of charts) await expect(chart).toContainText("120");
  await chat.press("Cost");
  for (const chart of charts) await expect(chart).toContainText("$0.50");
  await chat.press("7 days");
  await expect(charts[0].getByRole("listitem")).toHaveCount(7);
  await expect(charts[2].getByRole("link")).toHaveAttribute("href", `/threads/${thread}`);
  await checkBothWidths(page, "usage");

  await page.getByRole("link", { name: "Requests" }).click();
  const log = page.getByRole("main").getByRole("listitem");
  await expect(log.last()).toContainText("100 in, 20 out");
  await checkBothWidths(page, "requests");
  await chat.press("Failed");
  await expect(log.last()).toContainText("400 failed");
});

test("a budget stops a turn until it is raised", async ({ page, chat }) => {
  await chat.send("say: First.");
  await chat.answered("First.");
  const thread = `/threads/${chat.threadId}`;
  await chat.open("/usage/budgets");
  await chat.press("Add budget");
  await page.getByLabel("Spending cap").fill("5");
  await page.getByLabel("Token cap").fill("100");
  await checkBothWidths(page, "budget-form");
  await chat.press("Save");
  await expect(page.getByRole("main").getByRole("listitem")).toContainText(/Reached.*120 of 100 tokens this month/);
  await expect(page.getByRole("main")).toContainText("No model has a price yet");
  await checkBothWidths(page, "budgets");

  await chat.open(thread);
  await chat.send("say: Second.");
  await expect(chat.transcript).toContainText("has reached its budget of 100 tokens a month");
  await expect(chat.sidebar.getByRole("img", { name: "The last turn failed" })).toBeVisible();

  await chat.open("/usage/budgets");
  await chat.press("Edit the budget of Example");
  await page.getByLabel("Spending cap").fill("");
  await page.getByLabel("Token cap").fill("5000");
  await page.getByLabel("Starts anew").selectOption("Never");
  await chat.press("Save");
  await expect(page.getByRole("main").getByRole("listitem")).toContainText("120 of 5.0k tokens in all");
  await chat.open(thread);
  await chat.send("say: Third.");
  await chat.answered("Third.");

  await chat.open("/usage/budgets");
  await chat.press("Remove the budget of Example");
  await chat.press("Remove");
  await expect(page.getByText("No budgets yet")).toBeVisible();
});

test("a fallback answers, under its model's name", async ({ page, chat, owner, model, server, expectFailures }) => {
  expectFailures(/status of 502/);
  const spare = { name: "Spare", kind: "anthropic", baseUrl: model.url, apiKey: MODEL_KEY };
  await owner.call("POST", "gateway/providers", spare);
  const [first] = (await owner.call<{ items: { id: string; name: string }[] }>("GET", "gateway/providers")).items;
  // The server does not speak TLS, so this connection fails.
  const broken = { baseUrl: server.url.replace("http:", "https:"), apiKey: MODEL_KEY };
  await owner.call("PATCH", `gateway/providers/${first.id}`, broken);

  await chat.open("/settings/providers");
  await chat.press(`Routing of ${first.name}`);
  await page.getByRole("combobox", { name: "Fallback 1" }).selectOption("Spare");
  await page.getByLabel("Models at fallback 1").fill("claude-* = spare-model");
  await page.getByLabel("Before an answer").fill("30");
  await checkBothWidths(page, "routing");
  await chat.press("Save");
  await expect(chat.dialog).toBeHidden();
  await chat.press(`Routing of ${first.name}`);
  await expect(page.getByLabel("Models at fallback 1")).toHaveValue("claude-* = spare-model");

  await chat.open(`/threads/${await owner.createThread({ providerId: first.id })}`);
  await chat.send("say: Spared.");
  await chat.answered("Spared.");
  expect((await model.request("say: Spared.")).model).toBe("spare-model");
});
