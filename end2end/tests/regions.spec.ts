import { checkBothWidths } from "../support/appearance";
import { WITHOUT_DOCKER, expect, test } from "../support/fixtures";

const ELSEWHERE = `{id="far",name="Frankfurt",capacity=40}`;
const DOWN = `{id="down",name="Oregon",docker_host="${WITHOUT_DOCKER.DOCKER_HOST}"}`;

test.describe("with several regions", () => {
  test.use({ variables: { ONGOING_REGIONS: `[{id="near",name="Office"},${ELSEWHERE},${DOWN}]` } });

  test("the settings show each one's health, use and logins", async ({ page, chat }) => {
    await chat.open("/settings/regions");
    const entry = (name: string) => page.locator(".regions li", { hasText: name });
    await expect(entry("Frankfurt")).toContainText(/Healthy.*0 of 40 sandboxes in use/s);
    await expect(entry("Oregon")).toContainText(/Unreachable.*Docker does not answer/s);
    await checkBothWidths(page, "regions");

    await page.getByRole("link", { name: "Subscriptions" }).click();
    await expect(page.locator("li", { hasText: "Claude in Frankfurt" })).toContainText("Signed out");
    await checkBothWidths(page, "subscriptions");
  });

  test("a project is given a region, and the picker shows their health", async ({ page, chat }) => {
    await chat.open("/settings/projects");
    await chat.press("New project");
    await page.getByLabel("Name").fill("Atlas");
    await page.getByRole("radio", { name: /Frankfurt.*Healthy/ }).check();
    await checkBothWidths(page, "new-project");
    await chat.press("Create");
    await expect(page.getByText("Personal project in Frankfurt")).toBeVisible();

    await chat.open("/");
    await chat.choose("Region", "Frankfurt");
    await expect(page.locator('button[title="Project"]')).toContainText("Atlas");
    await page.locator('button[title="Region"]').click();
    await expect(page.getByRole("menuitemradio", { name: /Oregon/ })).toContainText(
      "Unreachable · As an ephemeral thread",
    );
    await checkBothWidths(page, "picker");
    await page.keyboard.press("Escape");
    await chat.send("say: Hallo.");
    await chat.answered("Hallo.");
    await expect(page.getByTitle("Thread details")).toContainText("Frankfurt");
  });

  test("a message for one that is out of reach waits, and can be stopped", async ({ page, chat }) => {
    await chat.choose("Region", "Oregon");
    await expect(page.locator(".notice")).toContainText("Docker does not answer");
    await checkBothWidths(page, "unreachable-choice");
    await chat.send("say: Later.");
    await expect(chat.transcript).toContainText("starts by itself");
    await checkBothWidths(page, "waiting");
    await chat.press("Stop");
    await expect(chat.transcript).toContainText("stopped before it took this message");
  });
});

test("with one region there is nothing to pick", async ({ page, chat }) => {
  await expect(page.locator('button[title="Project"]')).toBeVisible();
  await expect(page.locator('button[title="Region"]')).toBeHidden();
  await chat.open("/settings/projects");
  await chat.press("New project");
  await expect(page.getByLabel("Name")).toBeVisible();
  await expect(page.getByRole("radio")).toHaveCount(0);
});
