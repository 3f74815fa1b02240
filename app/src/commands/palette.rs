//! The command palette: one search over threads, commands and places.

use std::{sync::Arc, time::Duration};

use leptos::{ev::KeyboardEvent, html, prelude::*, task::spawn_local};
use ongoing_types::{Thread, ThreadQuery};

use super::{Command, Commands, TABLE, keys};
use crate::{
    api, browser, settings,
    ui::{Handler, Icon, Theme, Ui, dynamic, effect, icon},
    workspace::{Workspace, has_words, thread_path},
};

const THREADS_SHOWN: usize = 6;

pub fn view() -> AnyView {
    let (workspace, commands, dialogs) = (Workspace::get(), Commands::get(), Ui::get().dialogs);
    let query = RwSignal::new(String::new());
    let active = RwSignal::new(0_usize);
    let list = NodeRef::<html::Div>::new();
    let found = search_server(query);
    let choices = Signal::derive(move || {
        let query = query.get();
        let mut threads = workspace.threads.recent(&query);
        let more = found.get().into_iter().filter(|thread| has_words(&thread.title, &query));
        let more: Vec<_> =
            more.filter(|thread| threads.iter().all(|t| t.id != thread.id)).collect();
        threads.extend(more);
        let threads = threads.iter().take(THREADS_SHOWN);
        let threads = threads
            .map(|thread| place(workspace, Icon::CHAT, &thread.title, thread_path(&thread.id)));
        let actions = actions(workspace, commands).into_iter();
        threads.chain(actions.filter(|choice| has_words(&choice.label, &query))).collect::<Vec<_>>()
    });
    let choose = move |index: usize| {
        if let Some(choice) = choices.get_untracked().get(index) {
            dialogs.close();
            (choice.run)();
        }
    };
    let on_key = move |event: KeyboardEvent| {
        let count = choices.get_untracked().len().max(1);
        match event.key().as_str() {
            _ if event.is_composing() => return,
            "ArrowDown" => active.update(|index| *index = (*index + 1) % count),
            "ArrowUp" => active.update(|index| *index = (*index + count - 1) % count),
            "Enter" => choose(active.get_untracked()),
            _ => return,
        }
        event.prevent_default();
    };
    Effect::new(move |_| {
        let option = browser::find(&*list.get()?, &format!("#choice-{}", active.get()))?;
        let options = web_sys::ScrollIntoViewOptions::new();
        options.set_block(web_sys::ScrollLogicalPosition::Nearest);
        option.scroll_into_view_with_scroll_into_view_options(&options);
        Some(())
    });
    let option = move |(index, choice): (usize, Choice)| {
        view! {
            <div
                class="menu-item"
                role="option"
                id=format!("choice-{index}")
                aria-selected=move || (active.get() == index).to_string()
                on:mousemove=move |_| active.set(index)
                on:click=move |_| choose(index)
            >
                {icon(choice.icon)}
                <span>{choice.label}</span>
                {choice.command.map(keys)}
            </div>
        }
    };
    let nothing = move || choices.read().is_empty();
    view! {
        <div class="palette">
            <div class="palette-search">
                {icon(Icon::SEARCH)}
                <input
                    role="combobox"
                    aria-label="Search threads and actions"
                    placeholder="Search threads and actions"
                    autocomplete="off"
                    aria-controls="choices"
                    aria-expanded=move || (!nothing()).to_string()
                    aria-activedescendant=move || (!nothing()).then(|| format!("choice-{}", active.get()))
                    on:keydown=on_key
                    on:input=move |event| {
                        query.set(event_target_value(&event));
                        active.set(0);
                    }
                />
            </div>
            <div id="choices" role="listbox" aria-label="Results" hidden=nothing node_ref=list>
                {dynamic(move || choices.get().into_iter().enumerate().map(option).collect_view())}
            </div>
            <p class="menu-note" hidden=move || !nothing()>"Nothing matches. Try fewer words."</p>
        </div>
    }
    .into_any()
}

#[derive(Clone)]
struct Choice {
    icon: Icon,
    label: String,
    command: Option<Command>,
    run: Handler,
}

fn place(workspace: Workspace, icon: Icon, label: &str, path: String) -> Choice {
    Choice {
        icon,
        label: label.to_owned(),
        command: None,
        run: Arc::new(move || workspace.go(&path)),
    }
}

fn actions(workspace: Workspace, commands: Commands) -> Vec<Choice> {
    let offered =
        TABLE.iter().filter(|entry| entry.command != Command::Palette).filter_map(|entry| {
            let (label, run) = (entry.label.to_owned(), commands.handler(entry.command)?);
            Some(Choice { icon: entry.icon, label, command: Some(entry.command), run })
        });
    let sections = settings::sections(workspace).map(|section| {
        place(
            workspace,
            section.icon,
            &format!("Settings: {}", section.title),
            section.path.to_owned(),
        )
    });
    let themes = Theme::ALL.map(|theme| {
        let run = Arc::new(move || theme.apply());
        Choice { icon: theme.icon, label: theme.label.to_owned(), command: None, run }
    });
    offered.chain(sections).chain(themes).collect()
}

/// Finds the threads that the sidebar has not loaded. If that fails, the loaded ones still show.
fn search_server(query: RwSignal<String>) -> RwSignal<Vec<Thread>> {
    let found = RwSignal::new(Vec::new());
    effect(move || {
        let words = query.get();
        spawn_local(async move {
            browser::sleep(Duration::from_millis(120)).await;
            if words.trim().is_empty() || query.try_get_untracked().as_ref() != Some(&words) {
                return;
            }
            let limit = Some(THREADS_SHOWN as u32);
            let search =
                ThreadQuery { q: Some(words), mine: Some(true), limit, ..Default::default() };
            if let Ok(page) = api::list_threads(search).await {
                found.try_set(page.items);
            }
        });
    });
    found
}
