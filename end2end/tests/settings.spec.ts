import { expect, test } from "../support/fixtures";
import { MODEL_KEY } from "../support/model";
import { User } from "../support/server";

test("a name and a password are set, and signing in leads back", async ({
  page,
  chat,
  owner,
  server,
  expectFailures,
}) => {
  expectFailures(/status of 40[01]|WebSocket connection to/);
  await chat.choose("Account", "Settings");
  await page.getByLabel("Name", { exact: true }).fill("The Owner");
  await chat.press("Save name");
  await expect(chat.sidebar).toContainText("The Owner");
  await page.getByLabel("New password").fill("short");
  await chat.press("Save password");
  await expect(page.getByLabel("New password")).toHaveAttribute("aria-invalid", "true");
  await page.getByLabel("New password").fill("a long password");
  await chat.press("Save password");
  await expect(page.getByLabel("Current password")).toBeVisible();

  await chat.choose("Account", "Sign out");
  await expect(page).toHaveTitle("Sign in · Ongoing");
  await chat.open(owner.signInUrl);
  await expect(page.getByText("link has expired")).toBeVisible();

  await chat.open("/settings/projects");
  await page.getByLabel("Email").fill("owner@example.com");
  await page.getByLabel("Password").fill("the wrong password");
  await chat.press("Sign in");
  await expect(page.getByRole("alert")).toBeVisible();
  await page.getByLabel("Password").fill("a long password");
  await chat.press("Sign in");
  await expect(page).toHaveURL(`${server.publicUrl}/settings/projects`);
});

test("a provider is checked, saved anyway, mended and removed", async ({
  page,
  chat,
  model,
  expectFailures,
}) => {
  expectFailures(/status of 502/);
  await chat.open("/settings/providers");
  await chat.press("Add provider");
  await page.getByLabel("API key").fill("wrong-key");
  await page.getByLabel("Base URL").fill(model.url);
  await page.getByLabel("Name").fill("Second");
  await chat.press("Connect");
  await expect(chat.dialog.getByRole("alert")).toContainText("key");
  const refused = page.waitForResponse((response) => response.status() === 502);
  await page.getByLabel("API key").press("Enter");
  await refused;
  await chat.press("Save anyway");

  await chat.press("Edit Second");
  await page.getByLabel("API key").fill(MODEL_KEY);
  await chat.press("Save");
  await expect(chat.dialog).toBeHidden();

  await chat.open("/");
  await chat.choose("Model", "Second");
  await chat.choose("Model", "Another model…");
  await page.getByLabel("Model id").fill("claude-typed");
  await chat.press("Use model");
  await chat.send("say: Typed.");
  expect((await model.request("say: Typed.")).model).toBe("claude-typed");

  await chat.open("/settings/providers");
  await chat.press("Remove Second");
  await chat.press("Remove");
  await expect(page.getByRole("main").getByRole("listitem")).toHaveCount(2);
});

test("an API key is shown once, works, and is revoked", async ({ page, chat, server }) => {
  await chat.open("/settings/api-keys");
  await chat.press("New key");
  await page.getByLabel("Name").fill("Nightly");
  await page.getByLabel("Valid for").selectOption("30 days");
  await page.getByLabel("Read-only").check();
  await chat.press("Create key");
  const key = await chat.dialog.locator("pre").innerText();
  await chat.press("Done");
  const script = new User(server.url, key, "");
  expect(await script.call("GET", "me")).toMatchObject({ email: "owner@example.com" });

  await chat.reload();
  expect(await page.content()).not.toContain(key);
  await expect(page.getByRole("listitem").filter({ hasText: "Nightly" })).toContainText(
    /Read-only.*Valid until/,
  );
  await chat.press("Revoke Nightly");
  await chat.press("Revoke");
  await expect(page.getByText("Nightly")).toHaveCount(0);
  await expect(script.call("GET", "me")).rejects.toThrow("401");
});

test("a project is made, renamed, trusted and used", async ({ page, chat }) => {
  await chat.open("/settings/projects");
  await chat.press("New project");
  await page.getByLabel("Name").fill("Site");
  await chat.press("Create");
  await expect(page.getByRole("heading", { name: "Site", exact: true })).toBeVisible();
  await page.getByLabel("Name").fill("Website");
  await page.getByLabel("Trust its repositories").check();
  await chat.press("Save");
  await expect(page.getByText("The project is saved.")).toBeVisible();
  await page.getByRole("link", { name: "Projects" }).click();
  await expect(page.getByRole("listitem").filter({ hasText: "Website" })).toContainText("Trusted");

  await chat.sidebar.getByRole("link", { name: "New thread", exact: true }).click();
  for (const project of ["Website", "Ephemeral"]) {
    await chat.choose("Project", project);
    await chat.send(`say: In ${project}.`);
    await chat.answered(`In ${project}.`);
    await expect(chat.sidebar.locator(".thread-group").first().getByRole("heading")).toHaveText(project);
    await page.getByRole("link", { name: "New thread in Website" }).click();
    await expect(page.getByRole("button", { name: "Project Website" })).toBeVisible();
  }
});
