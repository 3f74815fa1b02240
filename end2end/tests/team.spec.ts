import { check, checkBothWidths } from "../support/appearance";
import { Chat } from "../support/chat";
import { UNREACHABLE, WITHOUT_DOCKER, test as base, expect } from "../support/fixtures";
import { Mailpit } from "../support/mailpit";

const PASSWORD = "a long password";

const test = base.extend<{ mailpit: Mailpit; colleague: Chat }>({
  mailpit: async ({ owner }, use) => {
    const mailpit = await Mailpit.start();
    await owner.call("PUT", "mail/smtp", mailpit.settings);
    await use(mailpit);
    await mailpit.service.kill();
  },

  /** A second browser. */
  colleague: async ({ browser }, use) => {
    const context = await browser.newContext();
    await use(new Chat(await context.newPage()));
    await context.close();
  },
});

test.use({ variables: WITHOUT_DOCKER });

async function manage(chat: Chat, name: string, item: string): Promise<void> {
  await chat.press(`Manage ${name}`);
  await chat.page.getByRole("menuitem", { name: item }).click();
}

async function takeLink(chat: Chat): Promise<string> {
  const link = await chat.dialog.locator("pre", { hasText: "token=" }).innerText();
  await chat.press("Done");
  return link.trim();
}

test("an invited person joins by the mailed link, and a revoked link says so", async ({ page, chat, mailpit }) => {
  await chat.open("/settings/members");
  const invite = async (email: string, mail: boolean): Promise<string> => {
    await chat.press("Invite");
    await chat.dialog.getByLabel("Email").fill(email);
    await chat.dialog.getByLabel("Mail them the link").setChecked(mail);
    if (mail) await checkBothWidths(page, "invite");
    await chat.press("Invite", chat.dialog);
    await expect(chat.dialog).toContainText(mail ? "is being mailed" : "No mail is sent");
    return takeLink(chat);
  };
  const copied = await invite("member@example.com", true);
  const revoked = await invite("mistake@example.com", false);
  await checkBothWidths(page, "members");
  await chat.press("Revoke the invitation of mistake@example.com");
  await chat.press("Revoke", chat.dialog);
  await expect(page.locator(".list li")).toHaveText([/owner@example.com/, /member@example.com/]);

  await chat.forgetSession();
  await chat.open(revoked);
  await expect(page.getByText("was revoked or was already used")).toBeVisible();
  expect(await mailpit.link()).toBe(copied);
  await chat.open(copied);
  await expect(page.getByText("owner invites member@example.com to Example, as a member.")).toBeVisible();
  await checkBothWidths(page, "invitation");
  await page.getByLabel("Your name").fill("New Member");
  await page.getByLabel("Password").fill(PASSWORD);
  await chat.press("Join");
  await expect(page.locator(".account")).toContainText("New Member");

  await chat.open("/settings/members");
  await expect(page.locator(".list li")).toHaveText([/Owner\s*Admin/, /New Member\s*You/]);
  await expect(page.getByRole("main").getByRole("button", { name: /Invite|Manage/ })).toHaveCount(0);
  await expect(page.getByRole("link", { name: /Audit log|Plans|Single sign-on/ })).toHaveCount(0);
});

test("a forgotten password is reset by mail", async ({ page, visitor, server, mailpit }) => {
  await visitor.open(`${server.publicUrl}/sign-in`);
  await page.getByRole("link", { name: "Forgot your password?" }).click();
  await expect(page.getByRole("button", { name: "Send the link" })).toBeVisible();
  await page.getByLabel("Email").fill("owner@example.com");
  await visitor.press("Send the link");
  await expect(page.getByText("a link is on its way")).toBeVisible();
  await check(page, "forgotten");

  const link = await mailpit.link();
  await visitor.open(link);
  await check(page, "reset");
  await page.getByLabel("New password").fill(PASSWORD);
  await visitor.press("Save and sign in");
  await expect(page.locator(".account")).toContainText("owner");
  await visitor.open(link);
  await expect(page.getByRole("link", { name: "Ask for a new link" })).toBeVisible();
});

test("without mail, an admin makes the link", async ({ page, chat, server }) => {
  await server.addUser("member@example.com");
  await chat.open("/settings/members");
  await manage(chat, "member", "Make a password link");
  const link = await takeLink(chat);
  await manage(chat, "member", "Make an admin");
  await chat.press("Change role");
  await expect(page.locator(".list li").last()).toContainText("Admin");

  await chat.open("/reset-password");
  await expect(page.getByText("This installation sends no mail")).toBeVisible();
  await chat.open(link);
  await page.getByLabel("New password").fill(PASSWORD);
  await expect(page.getByLabel("Also revoke my API keys")).toBeChecked();
  await check(page, "new-password");
  await chat.press("Save and sign in");
  await expect(page.locator(".account")).toContainText("member");
});

test("the owner adds OpenID Connect, and only invited people get in by it", async ({ page, chat, owner, issuer }) => {
  await chat.open("/settings/single-sign-on");
  await chat.press("Add OpenID Connect");
  await expect(chat.dialog).toContainText("/sign-in/callback");
  await page.getByLabel("Name").fill("Example ID");
  await page.getByLabel("Issuer").fill(issuer.url);
  await page.getByLabel("Client ID").fill("ongoing");
  await page.getByLabel("Client secret").fill("a-dummy-secret");
  await checkBothWidths(page, "new-provider");
  await chat.press("Add", chat.dialog);
  await expect(page.locator(".list li")).toContainText("Example ID");
  await check(page, "single-sign-on");

  await issuer.set({ claims: { sub: "1", email: "member@example.com", email_verified: true, name: "New Member" } });
  const through = page.getByRole("link", { name: "Continue with Example ID" });
  await chat.forgetSession();
  await chat.open("/approvals");
  await through.click();
  await expect(page.getByRole("alert")).toContainText("Nobody here has");
  await checkBothWidths(page, "sign-in");

  await chat.open((await owner.call<{ url: string }>("POST", "invitations", { email: "member@example.com" })).url);
  await through.click();
  await expect(page.locator(".account")).toContainText("New Member");
  await chat.hydrated();
  await chat.forgetSession();
  await chat.open("/approvals");
  await through.click();
  await expect(page).toHaveTitle("Approvals · Ongoing");
});

test("a removed member is put out at once, and an admin takes over", async ({ page, chat, server, colleague, expectFailures }) => {
  expectFailures(UNREACHABLE);
  const member = await server.addUser("member@example.com");
  const thread = `/threads/${await member.createThread({ title: "Their work" })}`;
  await colleague.open(member.signInUrl);
  await chat.open(thread);
  await expect(page.getByText("This thread is someone else’s")).toBeVisible();
  await chat.press("Everyone’s");
  await expect(chat.sidebar.getByRole("heading", { name: "Default · member" })).toBeVisible();
  await expect(chat.composer).toBeHidden();
  await chat.press("Thread menu");
  await expect(page.getByRole("menuitem")).toHaveText([/Details/, /End/, /Delete/]);
  await page.keyboard.press("Escape");

  await chat.open("/settings/members");
  await manage(chat, "member", "Remove");
  await chat.press("Remove", chat.dialog);
  await expect(colleague.page).toHaveTitle("Sign in · Ongoing");
  await expect(page.getByText("Left 1 project and 1 thread")).toBeVisible();
  await check(page, "former");
  await chat.press("Take over");
  await chat.press("Take over", chat.dialog);
  await expect(page.locator(".list li")).toHaveCount(1);
  await chat.sidebar.getByRole("link", { name: "Their work" }).click();
  await expect(chat.composer).toBeVisible();

  await chat.open("/settings/audit");
  await expect(page.locator(".list li").first()).toContainText("Take over projects: member@example.com");
  await checkBothWidths(page, "audit");
});

test("a thread's controls follow its project, as that is shared and taken back", async ({ chat, server }) => {
  const member = await server.addUser("member@example.com");
  const { id } = await member.call<{ id: string }>("POST", "agents/projects", { name: "Shared" });
  await chat.open(`/threads/${await member.createThread({ projectId: id })}`);
  for (const team of [true, false]) {
    await member.call("PATCH", `agents/projects/${id}`, { team });
    await expect(chat.composer).toBeVisible({ visible: team });
  }
});

test("the audit log is filtered and paged, and the owner sets plans", async ({ page, chat, owner }) => {
  for (let number = 0; number < 55; number++) await owner.call("POST", "api-keys", { name: `Key ${number}` });
  await chat.open("/settings/plans");
  await chat.press("New organization");
  await page.getByLabel("Name").fill("Second");
  await page.getByLabel("Email of its first admin").fill("admin@second.example");
  await chat.press("Invite", chat.dialog);
  await takeLink(chat);
  await chat.press("Change the plan of Second");
  await chat.dialog.getByRole("combobox").selectOption("Free");
  await chat.press("Save");
  const entries = page.locator(".list li");
  await expect(entries).toHaveText([/Example\s*Pro/, /Second\s*Free/]);
  await checkBothWidths(page, "plans");

  await page.getByRole("link", { name: "Audit log" }).click();
  await expect(entries).toHaveCount(50);
  await chat.press("Show older entries");
  await expect(entries.last()).toContainText("Add user: owner@example.com");
  await page.getByLabel("Area").selectOption("Installation");
  await chat.press("Filter");
  await expect(entries).toHaveText([/Change plan: Second.*plan: free/, /Create organization: Second/]);
  await chat.reload();
  await expect(entries).toHaveCount(2);
  await page.getByLabel("To (UTC)").fill("2001-01-01");
  await chat.press("Filter");
  await expect(page.getByText("Nothing matches")).toBeVisible();
});
