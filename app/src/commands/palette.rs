//! The command palette: one search over threads, commands and places.

use std::sync::Arc;

use leptos::{ev::KeyboardEvent, html, prelude::*};

use super::{Command, Commands, TABLE, keys};
use crate::{
    browser, deferred, settings,
    ui::{Dialogs, Handler, Icon, Theme, Ui, dynamic, icon},
    workspace::{Workspace, has_words, thread_path},
};

pub(super) const THREADS_SHOWN: usize = 6;

/// What the palette shares with its search of the server.
#[derive(Clone, Copy)]
pub struct Palette {
    pub(super) query: RwSignal<String>,
    /// Listed after what the browser knows, so that their arrival moves nothing.
    pub(super) found: RwSignal<Vec<Choice>>,
    pub(super) choices: Signal<Vec<Choice>>,
}

pub fn open_palette(dialogs: Dialogs, words: String) {
    dialogs.open("Command palette", move || view(words.clone()));
}

fn view(words: String) -> AnyView {
    let (workspace, commands, dialogs) = (Workspace::get(), Commands::get(), Ui::get().dialogs);
    let query = RwSignal::new(words.clone());
    let active = RwSignal::new(0_usize);
    let list = NodeRef::<html::Div>::new();
    let found = RwSignal::new(Vec::new());
    let choices = Signal::derive(move || {
        let query = query.get();
        let threads = workspace.threads.recent(&query);
        let threads = threads.iter().take(THREADS_SHOWN);
        let threads = threads
            .map(|thread| place(workspace, Icon::CHAT, &thread.title, thread_path(&thread.id)));
        let actions = actions(workspace, commands).into_iter();
        let actions = actions.filter(|choice| has_words(&choice.label, &query));
        threads.chain(actions).chain(found.get()).collect::<Vec<_>>()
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
                <span>{choice.label} {choice.detail.map(|detail| detail.run())}</span>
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
                    aria-label="Search threads, messages and actions"
                    placeholder="Search threads, messages and actions"
                    autocomplete="off"
                    value=words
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
            {deferred::search(Palette { query, found, choices })}
        </div>
    }
    .into_any()
}

#[derive(Clone)]
pub(super) struct Choice {
    pub icon: Icon,
    pub label: String,
    pub detail: Option<ViewFn>,
    pub command: Option<Command>,
    pub run: Handler,
}

fn place(workspace: Workspace, icon: Icon, label: &str, path: String) -> Choice {
    let run = Arc::new(move || workspace.go(&path));
    Choice { icon, label: label.to_owned(), detail: None, command: None, run }
}

fn actions(workspace: Workspace, commands: Commands) -> Vec<Choice> {
    let offered =
        TABLE.iter().filter(|entry| entry.command != Command::Palette).filter_map(|entry| {
            let (label, run) = (entry.label.to_owned(), commands.handler(entry.command)?);
            Some(Choice {
                icon: entry.icon,
                label,
                detail: None,
                command: Some(entry.command),
                run,
            })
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
        Choice { icon: theme.icon, label: theme.label.to_owned(), detail: None, command: None, run }
    });
    offered.chain(sections).chain(themes).collect()
}
