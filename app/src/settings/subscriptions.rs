//! The person's own Claude and ChatGPT subscriptions.

use leptos::prelude::*;
use ongoing_types::Agent;

use super::{Section, entry, layout};
use crate::{
    logins::{self, Connection},
    ui::*,
    workspace::{Workspace, page},
};

pub const SECTION: Section = Section {
    path: "/settings/subscriptions",
    title: "Subscriptions",
    icon: Icon::AGENT,
    lead: "Run your own threads on your own plan. Nobody else can use it.",
};

#[component]
pub fn SubscriptionsPage() -> AnyView {
    page(|| {
        let workspace = Workspace::get();
        let logins = move || workspace.logins.get().into_iter().map(|it| (it.agent, it.region_id));
        let regions = "A login cannot leave its region, so sign in wherever your projects are. ";
        let content = if workspace.logins.read_untracked().is_empty() {
            let advice =
                "The operator has turned them off. Threads use the organization’s providers.";
            empty_state(Icon::AGENT, "Subscriptions are off", advice, None)
        } else {
            view! {
                <ul class="list">{each(logins, Clone::clone, subscription)}</ul>
                <p class="footnote">{workspace.has_several_regions().then_some(regions)} {logins::TERMS}</p>
            }
            .into_any()
        };
        layout(&SECTION, None, content)
    })
}

fn subscription((agent, region): (Agent, String)) -> AnyView {
    let connection = Connection::in_region(agent, &region);
    let detail = move || connection.account().unwrap_or_else(|| format!("For {}", agent.product()));
    entry(&connection.name(), connection.badge(), dynamic(detail), connection.buttons())
}
