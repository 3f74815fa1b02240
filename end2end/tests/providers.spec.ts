import { checkBothWidths } from "../support/appearance";
import { expect, test } from "../support/fixtures";
import { AGENTS, MODEL_KEY } from "../support/model";

test("a Chat Completions server, connected on the first run, serves both agents", async ({
  page,
  server,
  model,
  visitor: chat,
}) => {
  await chat.open((await server.addUser("owner@example.com", "--owner")).signInUrl);
  await page.getByRole("button", { name: "Chat Completions" }).click();
  await page.getByLabel("Base URL").fill(`${model.url}/v1`);
  await page.getByLabel("API key").fill(MODEL_KEY);
  await page.getByLabel("Default model").fill("open-scripted");
  await checkBothWidths(page, "first-run");
  await chat.press("Connect");
  await expect(chat.composer).toBeVisible();

  for (const { product } of AGENTS) {
    await chat.open("/");
    await chat.choose("Agent", product);
    await chat.send(`say: This is ${product}.`);
    await chat.answered(`This is ${product}.`);
    expect((await model.request(`say: This is ${product}.`)).model).toBe("open-scripted");
  }
});

test("an OAuth 2 provider says when it needs consent, and gets it", async ({ page, chat, model, issuer }) => {
  await issuer.set({ authorizeError: "access_denied", tokens: { access_token: MODEL_KEY } });
  await chat.open("/settings/providers");
  await chat.press("Add provider");
  await page.getByLabel("Base URL").fill(model.url);
  await chat.press("Use OAuth 2");
  await page.getByRole("button", { name: "authorization code" }).click();
  await expect(chat.dialog).toContainText("/providers/oauth/callback");
  await page.getByLabel("Authorization URL").fill(`${issuer.url}/authorize`);
  await page.getByLabel("Token URL").fill(`${issuer.url}/token`);
  await page.getByLabel("Client ID").fill("ongoing");
  await page.getByLabel("Client secret").fill("a-secret");
  await page.getByLabel("Other parameters").fill("audience=gateway");
  await page.getByLabel("Name", { exact: true }).fill("Corporate");
  await checkBothWidths(page, "oauth-form");
  await chat.press("Connect");

  const entry = page.getByRole("listitem").filter({ hasText: "Corporate" });
  await expect(page.getByRole("alert")).toContainText("access_denied");
  await expect(entry).toContainText("Needs consent");
  await checkBothWidths(page, "needs-consent");

  await issuer.set({ authorizeError: null });
  await chat.press("Authorize Corporate");
  await expect(entry).toContainText("OAuth 2");
  await expect(page.getByRole("alert")).toBeHidden();

  await chat.reload();
  await chat.press("Edit Corporate");
  await expect(page.getByLabel("Other parameters")).toHaveValue("audience=gateway");
  await expect(page.getByLabel("Client secret")).toHaveValue("");
  await page.getByLabel("Name", { exact: true }).fill("Renamed");
  await chat.press("Save");
  await expect(page.getByRole("listitem").filter({ hasText: "Renamed" })).toContainText("OAuth 2");
});
