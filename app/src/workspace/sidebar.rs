//! The sidebar: threads by project, their search, and the account's menu.

use leptos::prelude::*;
use leptos_router::hooks::use_location;
use ongoing_types::{ProjectId, ThreadId};

use super::{Status, Workspace, thread_index::Progress, thread_path};
use crate::{
    api, approvals, browser,
    commands::{Command, Commands, open_palette},
    ui::*,
};

pub fn view() -> AnyView {
    let (workspace, commands) = (Workspace::get(), Commands::get());
    let threads = workspace.threads;
    let groups = Memo::new(move |_| by_project(threads.listed()));
    offer_navigation(workspace, groups);
    let search = NodeRef::<leptos::html::Input>::new();
    let read_search = move || {
        let words = search.get_untracked().map(|field| field.value()).unwrap_or_default();
        if words != threads.filter.read_untracked().words {
            threads.change_filter(|filter| filter.words = words);
        }
    };
    browser::on_mount(read_search);
    let (dialogs, words) = (Ui::get().dialogs, move || threads.filter.read().words.clone());
    let search_all = move || open_palette(dialogs, untrack(words));
    let scope = move |label: &'static str, everyone: bool| {
        view! {
            <button
                type="button"
                aria-pressed=move || (threads.filter.read().everyone == everyone).to_string()
                on:click=move |_| threads.change_filter(|filter| filter.everyone = everyone)
            >
                {label}
            </button>
        }
    };
    view! {
        <div class="sidebar-head">
            <a class="brand" href="/">{icon(Icon::LOGO)} "Ongoing"</a>
            {icon_button(Icon::SIDEBAR, "Hide the sidebar", move || commands.run(Command::ToggleSidebar))}
        </div>
        <a class="sidebar-row" href="/">{icon(Icon::COMPOSE)} "New thread"</a>
        <label class="sidebar-row sidebar-search">
            {icon(Icon::SEARCH)}
            <input
                type="search"
                aria-label="Search threads"
                placeholder="Search threads"
                autocomplete="off"
                node_ref=search
                on:input=move |_| read_search()
            />
        </label>
        <div class="segments" role="group" aria-label="Whose threads">
            {scope("Mine", false)} {scope("Everyone’s", true)}
        </div>
        <div class="thread-list">
            {each(move || groups.get(), |(project, _)| project.clone(), move |(project, _)| group(project, groups))}
            {dynamic(move || list_end(workspace, groups.read().is_empty()))}
            {dynamic(move || (!words().is_empty()).then(|| button("quiet small", "Search messages too", search_all)))}
        </div>
        {account_menu()}
    }
    .into_any()
}

/// Threads without a project are the ephemeral ones.
type Groups = Vec<(Option<ProjectId>, Vec<ThreadId>)>;

/// Projects come in the order of their latest threads.
fn by_project(threads: Vec<(ThreadId, Option<ProjectId>)>) -> Groups {
    let mut groups = Groups::new();
    for (thread, project) in threads {
        match groups.iter_mut().find(|(known, _)| *known == project) {
            Some((_, threads)) => threads.push(thread),
            None => groups.push((project, vec![thread])),
        }
    }
    groups
}

fn offer_navigation(workspace: Workspace, groups: Memo<Groups>) {
    let (commands, here) = (Commands::get(), use_location().pathname);
    let step = move |by: isize| {
        let groups = groups.get_untracked();
        let paths: Vec<_> =
            groups.iter().flat_map(|(_, threads)| threads).map(thread_path).collect();
        let current = paths.iter().position(|path| here.read_untracked().starts_with(path));
        let next = current.map_or(Some(0), |index| index.checked_add_signed(by));
        if let Some(path) = next.and_then(|index| paths.get(index)) {
            workspace.go(path);
        }
    };
    commands.offer(Command::NewThread, move || workspace.go("/"));
    commands.offer(Command::Approvals, move || workspace.go(approvals::PATH));
    commands.offer(Command::PreviousThread, move || step(-1));
    commands.offer(Command::NextThread, move || step(1));
}

fn group(id: Option<ProjectId>, groups: Memo<Groups>) -> AnyView {
    let workspace = Workspace::get();
    let id = StoredValue::new(id);
    let project = Memo::new(move |_| {
        workspace.projects.read().iter().find(|p| Some(&p.id) == id.read_value().as_ref()).cloned()
    });
    // Every member's first project has the same name.
    let other = Memo::new(move |_| {
        project.get().filter(|it| !workspace.works_in(it)).map(|project| project.owner_id)
    });
    let owner = workspace.people.name_of(other.into());
    let name = move || match (project.get(), id.read_value().is_some()) {
        (Some(project), _) if project.team => project.name + " · Team",
        (Some(project), _) if let Some(owner) = owner.get() => project.name + " · " + &owner,
        (Some(project), _) => project.name,
        (None, true) => "Project".to_owned(),
        (None, false) => "Ephemeral".to_owned(),
    };
    let add = move || {
        let project = project.get().filter(|project| workspace.works_in(project))?;
        let (href, label) =
            (format!("/?project={}", project.id), format!("New thread in {}", project.name));
        let title = label.clone();
        Some(
            view! { <a class="icon-button" href=href aria-label=label title=title>{icon(Icon::PLUS)}</a> },
        )
    };
    let threads = move || {
        let groups = groups.read();
        let group = groups.iter().find(|(project, _)| *project == *id.read_value());
        group.map(|(_, threads)| threads.clone()).unwrap_or_default()
    };
    view! {
        <div class="thread-group">
            <div class="thread-group-head"><h2>{dynamic(name)}</h2> {dynamic(add)}</div>
            <ul>{each(threads, Clone::clone, thread_link)}</ul>
        </div>
    }
    .into_any()
}

fn thread_link(id: ThreadId) -> AnyView {
    let (workspace, here, path) = (Workspace::get(), use_location().pathname, thread_path(&id));
    let shown = Memo::new(move |_| {
        let thread = workspace.threads.find(&id)?;
        // An agent may work or sleep while its decisions wait, which its own page tells apart.
        let status = match thread.open_decisions > 0 && workspace.takes_part_in(&thread) {
            true => Status::Waiting,
            false => Status::in_list(&thread, workspace.is_me(&thread.owner_id)),
        };
        Some((status, thread.title))
    });
    let status = Memo::new(move |_| shown.read().as_ref().map_or(Status::Ready, |shown| shown.0));
    let title = move || shown.get().map(|shown| shown.1);
    let href = path.clone();
    view! {
        <li>
            <a
                class="sidebar-row"
                class:unread=move || matches!(status.get(), Status::Unread | Status::Waiting)
                href=href
                aria-current=move || here.read().starts_with(&path).then_some("page")
            >
                <span class="truncate">{dynamic(title)}</span>
                <span role="img" aria-label=move || status.get().label() title=move || status.get().label()>
                    {dynamic(move || status.get().mark())}
                </span>
            </a>
        </li>
    }
    .into_any()
}

fn list_end(workspace: Workspace, is_empty: bool) -> AnyView {
    let threads = workspace.threads;
    let note = |text: &'static str| view! { <p class="sidebar-note">{text}</p> }.into_any();
    let searching = !threads.filter.read().words.is_empty();
    match threads.progress.get() {
        Progress::Failed(message) => notice(
            Tone::Danger,
            message,
            Some(button("small", "Try again", move || threads.reload())),
        ),
        _ if threads.has_more() => button("quiet small", "Show more", move || threads.load_more()),
        _ if !is_empty => ().into_any(),
        Progress::Loading if searching => loading(),
        _ if searching => note("No title has those words."),
        _ => note("No threads yet. Send a message to start one."),
    }
}

fn account_menu() -> AnyView {
    let (workspace, commands, toasts) = (Workspace::get(), Commands::get(), Ui::get().toasts);
    let me = workspace.me;
    let sign_out = move || {
        toasts.attempt(async { api::sign_out().await.map(|()| browser::load_page("/sign-in")) });
    };
    let entries = move || {
        let command = |command: Command| {
            let entry = command.entry();
            MenuItem::new(entry.label, move || commands.run(command)).icon(entry.icon).into()
        };
        let approvals =
            MenuItem::new("Approvals", move || workspace.go(approvals::PATH)).icon(Icon::INBOX);
        let mut entries = vec![
            MenuEntry::Note(me.get().email),
            match workspace.waiting.get() {
                0 => approvals,
                count => approvals.hint(&format!("{count} waiting for you")),
            }
            .into(),
            MenuItem::new("Usage", move || workspace.go("/usage")).icon(Icon::GAUGE).into(),
            MenuItem::new("Settings", move || workspace.go("/settings/profile"))
                .icon(Icon::SLIDERS)
                .into(),
            command(Command::Palette),
            command(Command::Help),
            MenuItem::new("API reference", || browser::load_page("/api/docs"))
                .icon(Icon::BOOK)
                .into(),
            MenuEntry::Separator,
        ];
        entries.extend(Theme::ALL.map(|theme| {
            let item = MenuItem::new(theme.label, move || theme.apply());
            item.icon(theme.icon).chosen(theme.is_current()).into()
        }));
        entries.push(MenuEntry::Separator);
        entries.push(MenuItem::new("Sign out", sign_out).icon(Icon::SIGN_OUT).into());
        entries
    };
    view! {
        <Menu label="Account" style="account" entries>
            <span class="avatar" aria-hidden="true">{dynamic(move || me.read().name.chars().next())}</span>
            {counter(workspace.waiting.into())}
            <span class="truncate">
                {dynamic(move || me.get().name)} <small class="truncate">{dynamic(move || me.get().org_name)}</small>
            </span>
            {icon(Icon::MORE)}
        </Menu>
    }
    .into_any()
}
