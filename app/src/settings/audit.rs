//! The audit log, for admins. Its filters are in the address.

use leptos::prelude::*;
use leptos_router::hooks::use_location;
use ongoing_types::*;
use serde::{Deserialize, Serialize};

use super::{Section, entry, layout, list};
use crate::{
    api,
    ui::*,
    workspace::{Workspace, page_with, thread_path},
};

pub const SECTION: Section = Section {
    path: "/settings/audit",
    title: "Audit log",
    icon: Icon::BOOK,
    lead: "Who changed, approved or answered what. It never holds a secret or a message.",
};

const FILTERS: [&str; 5] = ["person", "area", "outcome", "from", "to"];

#[component]
pub fn AuditPage() -> AnyView {
    page_with(use_location().search.into(), load, view)
}

#[derive(Clone, Serialize, Deserialize)]
struct Log {
    /// The values of `FILTERS`.
    filters: Vec<String>,
    entries: Page<AuditEntry>,
    members: Vec<Member>,
    areas: Vec<String>,
}

async fn load(search: String) -> Result<Log, ApiError> {
    let given: Vec<(String, String)> = serde_urlencoded::from_str(&search).unwrap_or_default();
    let value = |name| given.iter().find(|(key, _)| key == name).map(|(_, value)| value.clone());
    let filters = Vec::from(FILTERS.map(|name| value(name).unwrap_or_default()));
    let (entries, members, areas) = futures::try_join!(
        api::list_audit_entries(query(&filters)),
        api::list_members(MemberQuery { counted: Some(false) }),
        api::list_audit_areas()
    )?;
    Ok(Log { filters, entries, members: members.items, areas: areas.items })
}

fn query(filters: &[String]) -> AuditQuery {
    let [person, area, outcome, from, to] = filters else { return AuditQuery::default() };
    let start_of = |day: &str| {
        Timestamp::deserialize(serde_json::Value::from(format!("{day}T00:00:00Z"))).ok()
    };
    AuditQuery {
        user_id: person.parse().ok(),
        area: Some(area.clone()).filter(|area| !area.is_empty()),
        outcome: outcome.parse().ok(),
        since: start_of(from),
        before: start_of(to).map(|start| start + std::time::Duration::from_hours(24)),
        ..AuditQuery::default()
    }
}

fn view(log: Log) -> AnyView {
    let (form, query) = (filter_form(&log), StoredValue::new(query(&log.filters)));
    let (page, task) = (RwSignal::new(log.entries), Task::default());
    let more = move || {
        let next =
            AuditQuery { cursor: page.read_untracked().next_cursor.clone(), ..query.get_value() };
        task.run(api::list_audit_entries(next), move |older| {
            let mut page = page.write();
            page.items.extend(older.items);
            page.next_cursor = older.next_cursor;
        });
    };
    let entries = move || {
        let advice = "Choose other filters, or a longer time.";
        list(page.get().items.into_iter().map(entry_of).collect(), || {
            empty_state(Icon::BOOK, "Nothing matches", advice, None)
        })
    };
    let has_more = Memo::new(move |_| page.read().next_cursor.is_some());
    let end = move || match task.error.get() {
        Some(error) => Some(failure(error, more)),
        None => has_more.get().then(|| button("", "Show older entries", more)),
    };
    layout(&SECTION, None, (form, dynamic(entries), dynamic(end)).into_any())
}

fn filter_form(log: &Log) -> AnyView {
    let workspace = Workspace::get();
    let submit = move |values: Values| {
        let chosen =
            FILTERS.iter().filter_map(|name| Some(format!("{name}={}", values.optional(name)?)));
        workspace.go(&format!("{}?{}", SECTION.path, Vec::from_iter(chosen).join("&")));
    };
    let choices = |all: &str, some: Vec<(String, String)>| {
        [vec![(String::new(), all.to_owned())], some].concat()
    };
    let people = choices(
        "Everyone",
        log.members.iter().map(|it| (it.id.to_string(), it.name.clone())).collect(),
    );
    let areas =
        choices("Everything", log.areas.iter().map(|it| (it.clone(), it.clone())).collect());
    let outcomes = choices(
        "Any",
        AuditOutcome::ALL
            .iter()
            .map(|it| (it.to_string(), format::capitalized(it.as_str())))
            .collect(),
    );
    let [person, area, outcome, from, to]: [String; 5] =
        log.filters.clone().try_into().unwrap_or_default();
    view! {
        <div class="filters">
            <Form task=Task::default() submit label="Filter" style="">
                {select("Person", "person", people, &person)}
                {select("Area", "area", areas, &area)}
                {select("Outcome", "outcome", outcomes, &outcome)}
                <Field label="From (UTC)" name="from" kind="date" value=from />
                <Field label="To (UTC)" name="to" kind="date" value=to />
            </Form>
        </div>
    }
    .into_any()
}

fn entry_of(it: AuditEntry) -> AnyView {
    let action = format::capitalized(
        &it.action.replace('_', " ").replace("api", "API").replace("github", "GitHub"),
    );
    let title = match it.target_name.or(it.target_id) {
        Some(target) => format!("{action}: {target}"),
        None => action,
    };
    let outcome = match it.outcome {
        AuditOutcome::Done => None,
        AuditOutcome::Refused => Some(badge(Tone::Danger, "Refused")),
        AuditOutcome::Interrupted => Some(badge(Tone::Warning, "Interrupted")),
    };
    let who = it.user_email.unwrap_or(it.user_name)
        + if it.key_id.is_some() { ", with an API key" } else { "" };
    let address = it.address.map(|address| format!(" · {address}"));
    let field = |AuditField { name, value }| format!("{name}: {}", value.as_deref().unwrap_or("…"));
    let fields = Vec::from_iter(it.fields.into_iter().map(field)).join(" · ");
    let fields =
        (!fields.is_empty()).then(|| view! { <span class="mono audit-fields">{fields}</span> });
    let detail = (who + " · ", local_time(it.created_at), address, fields);
    let thread = it
        .thread_id
        .map(|id| view! { <a class="button small quiet" href=thread_path(&id)>"Thread"</a> });
    entry(&title, outcome.into_any(), detail.into_any(), thread.into_any())
}
