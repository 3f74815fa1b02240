//! The organization's members, present and former.

use futures::FutureExt;
use leptos::prelude::*;
use ongoing_types::*;

use super::{Section, entry, invitations, layout, list, reloading::Reloading, reveal};
use crate::{
    api,
    ui::*,
    workspace::{Workspace, page_with},
};

pub const SECTION: Section = Section {
    path: "/settings/members",
    title: "Members",
    icon: Icon::PEOPLE,
    lead: "Everyone here can read the organization’s threads. Admins invite and remove people.",
};

/// The server renders so many members, and the browser adds the rest.
const FIRST_SHOWN: usize = 50;

#[component]
pub fn MembersPage() -> AnyView {
    page_with(Signal::default(), |_| load(), view)
}

pub(super) type People = Reloading<(Vec<Member>, Vec<Invitation>)>;

async fn load() -> Result<(Vec<Member>, Vec<Invitation>), ApiError> {
    let (me, members) =
        futures::try_join!(api::get_me(), api::list_members(MemberQuery { counted: Some(false) }))?;
    let invitations = match me.role {
        Role::Admin => api::list_invitations().await?.items,
        Role::Member => Vec::new(),
    };
    Ok((members.items, invitations))
}

fn view(first: (Vec<Member>, Vec<Invitation>)) -> AnyView {
    let (workspace, ui) = (Workspace::get(), Ui::get());
    let people = People::new(first, || load().boxed_local());
    let invite = move || ui.dialogs.open("Invite someone", move || invitations::form(people));
    let lists = move || {
        let (members, invited) = people.get();
        let (former, mut present): (Vec<_>, Vec<_>) =
            members.into_iter().partition(|it| it.removed_at.is_some());
        if present.len() > FIRST_SHOWN && !ui.hydrated.get() {
            present.truncate(FIRST_SHOWN);
        }
        let actions = Actions { workspace, ui, people };
        let present = present.into_iter().map(|member| actions.present(member));
        let invited = invited.into_iter().map(|it| invitations::entry_of(people, it));
        let former = former.into_iter().map(|member| actions.former(member));
        (
            group(None, present.collect()),
            group(Some("Invited"), invited.collect()),
            group(Some("Former members"), former.collect()),
        )
    };
    layout(
        &SECTION,
        workspace.is_admin().then(|| button("primary", "Invite", invite)),
        dynamic(lists),
    )
}

fn group(title: Option<&'static str>, entries: Vec<AnyView>) -> AnyView {
    let title = title
        .filter(|_| !entries.is_empty())
        .map(|title| view! { <h3 class="list-title">{title}</h3> });
    (title, list(entries, || ().into_any())).into_any()
}

#[derive(Clone, Copy)]
struct Actions {
    workspace: Workspace,
    ui: Ui,
    people: People,
}

impl Actions {
    fn present(self, member: Member) -> AnyView {
        let badges = (
            member.is_owner.then(|| badge(Tone::Good, "Owner")),
            (member.role == Role::Admin).then(|| badge(Tone::Neutral, "Admin")),
            self.workspace.is_me(&member.id).then(|| badge(Tone::Neutral, "You")),
        );
        let detail = (format!("{} · Joined ", member.email), local_time(member.created_at));
        let menu =
            (self.workspace.is_admin() && !member.is_owner).then(|| self.menu(member.clone()));
        entry(&member.name, badges.into_any(), detail.into_any(), menu.into_any())
    }

    fn former(self, member: Member) -> AnyView {
        let owned = [(member.projects, "project"), (member.threads, "thread")];
        let [projects, threads] = owned.map(|(count, noun)| format::count(count as usize, noun));
        let detail = (
            format!("{} · Left {projects} and {threads} · Removed ", member.email),
            member.removed_at.map(local_time),
        );
        let (id, title) = (member.id, format!("Take over the work of {}?", member.name));
        let take_over = move || {
            let consequence = "Their projects and threads become yours, with their files and secrets. Their apps stay paused until you resume them.";
            let (question, id) =
                (Confirmation { title: title.clone(), consequence, verb: "Take over" }, id.clone());
            self.people.confirm(question, move || api::take_over_projects(id.clone()));
        };
        let action = self.workspace.is_admin().then(|| button("small", "Take over", take_over));
        entry(&member.name, ().into_any(), detail.into_any(), action.into_any())
    }

    fn menu(self, member: Member) -> AnyView {
        let (name, member) = (member.name.clone(), StoredValue::new(member));
        let entries = move || {
            let item = |label, act: fn(Self, Member)| {
                MenuItem::new(label, move || act(self, member.get_value()))
            };
            let role = if member.read_value().role == Role::Admin {
                "Make a member"
            } else {
                "Make an admin"
            };
            vec![
                item(role, Self::change_role).icon(Icon::SHIELD).into(),
                item("Make a password link", Self::make_reset_link).icon(Icon::KEY).into(),
                item("Remove", Self::remove).icon(Icon::TRASH).danger().into(),
            ]
        };
        view! {
            <Menu label="Manage" style="icon-button" entries>
                <span class="visually-hidden">{name}</span>
                {icon(Icon::MORE)}
            </Menu>
        }
        .into_any()
    }

    fn change_role(self, Member { id, name, role, .. }: Member) {
        let (role, title, consequence) = match role {
            Role::Member => (
                Role::Admin,
                format!("Make {name} an admin?"),
                "They will manage members, providers and every project, and read the audit log.",
            ),
            Role::Admin => (
                Role::Member,
                format!("Make {name} a member?"),
                "They will manage only their own projects. The invitations that they made are revoked.",
            ),
        };
        self.people.confirm(Confirmation { title, consequence, verb: "Change role" }, move || {
            let is_me = self.workspace.is_me(&id);
            api::change_member(id.clone(), MemberChange { role }).map(move |answer| {
                answer.map(|_| is_me.then(|| self.workspace.me.write().role = role))
            })
        });
    }

    fn make_reset_link(self, Member { id, name, .. }: Member) {
        self.ui.toasts.attempt(async move {
            let ResetLink { url, .. } = api::create_reset_link(id).await?;
            let advice = format!("Give it to {name}, and nobody else: it sets their password, and disconnects their Claude or ChatGPT plan. It works once, within a day.");
            self.ui.dialogs.open("Their password link", move || reveal(&url, "link", &advice));
            Ok(())
        });
    }

    fn remove(self, Member { id, name, .. }: Member) {
        let consequence = "They lose access at once. Their keys and logins are deleted, their threads stop and their apps pause. Their projects stay, for an admin to take over.";
        let question =
            Confirmation { title: format!("Remove {name}?"), consequence, verb: "Remove" };
        self.people.confirm(question, move || api::remove_member(id.clone()));
    }
}
