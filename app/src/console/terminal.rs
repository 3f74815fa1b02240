//! The Terminal tab. The screen itself is `public/terminal/screen.js`, which loads when first shown.

use std::{sync::Arc, time::Duration};

use futures::FutureExt;
use leptos::prelude::*;
use ongoing_types::*;

use super::{Listing, console, is_awake, segment, task_failure};
use crate::{
    api::{self, rest::PREFIX},
    browser::{self, storage},
    deferred,
    thread::{OpenThread, tabs::Tab},
    ui::*,
    workspace::thread_path,
};

pub const TAB: Tab = Tab {
    slug: "terminal",
    title: "Terminal",
    icon: Icon::TERMINAL,
    offered: |thread| thread.state != ThreadState::Ended,
    badge: |_| 0,
    view: deferred::terminal_tab,
};

const SCRIPT: &str = "/terminal/screen.js";
const CHOSEN: &str = "terminal";
const RECONNECT_EVERY: Duration = Duration::from_secs(2);

pub fn tab(open: OpenThread) -> AnyView {
    console(open, Icon::TERMINAL, view)
}

#[derive(Clone, Copy)]
struct Terminals {
    open: OpenThread,
    all: Listing<Terminal>,
    /// The id of the one that was picked last.
    chosen: RwSignal<String>,
    /// The screen's `data-state`.
    state: RwSignal<String>,
    /// Each makes the screen anew, with a connection of its own.
    attempts: RwSignal<u32>,
    task: Task,
}

impl Terminals {
    fn current(self) -> Option<Terminal> {
        let (all, chosen) = (self.all.items.get()?, self.chosen.get());
        all.iter().find(|it| it.id.as_str() == chosen).or(all.last()).cloned()
    }

    fn choose(self, id: &TerminalId) {
        storage::set(CHOSEN, id.as_str());
        self.chosen.set(id.to_string());
    }

    fn reload(self, done: impl FnOnce() + 'static) {
        self.all.load(api::list_terminals(self.open.id()), done);
    }

    fn reconnect(self) {
        self.reload(move || *self.attempts.write() += 1);
    }

    fn add(self) {
        self.task.run(api::create_terminal(self.open.id()), move |new| {
            self.choose(&new.id);
            self.all.items.update(|all| {
                let all = all.get_or_insert_default();
                all.retain(|it| it.exit_code.is_none() && it.id != new.id);
                all.push(new);
            });
        });
    }

    fn close(self, dialogs: Dialogs) {
        let Some(terminal) = untrack(|| self.current()) else { return };
        let question = Confirmation {
            title: format!("Close terminal {}?", terminal.number),
            consequence: "That ends its shell, and what runs in it.",
            verb: "Close terminal",
        };
        let thread = self.open.id();
        dialogs.confirm(question, move || {
            let (thread, id) = (thread.clone(), terminal.id.clone());
            api::delete_terminal(thread.clone(), id)
                .inspect(move |_| self.all.load(api::list_terminals(thread), || ()))
        });
    }
}

fn view(open: OpenThread) -> AnyView {
    load_script();
    let terminals = Terminals {
        open,
        all: Listing::new(),
        chosen: RwSignal::new(storage::get(CHOSEN).unwrap_or_default()),
        state: RwSignal::default(),
        attempts: RwSignal::new(0),
        task: Task::default(),
    };
    let Terminals { all, state, task, attempts, .. } = terminals;
    let awake = is_awake(open);
    // Looking wakes no thread.
    terminals.reload(move || {
        if untrack(|| awake.get() && terminals.current().is_none()) {
            terminals.add();
        }
    });
    effect(move || {
        if !awake.get() || matches!(state.read().as_str(), "exited" | "closed" | "lost") {
            terminals.reload(|| ());
        }
    });
    browser::every(RECONNECT_EVERY, move || {
        if *state.read_untracked() == "lost" && untrack(|| terminals.current()).is_some() {
            terminals.reconnect();
        }
    });

    let id = Memo::new(move |_| terminals.current().map(|it| it.id));
    let has_one = Memo::new(move |_| id.read().is_some());
    let content = move || {
        if has_one.get() {
            let key = Signal::derive(move || format!("{:?} {}", id.get(), attempts.get()));
            let screen = keyed(key, move |_| id.get().map(|id| screen(terminals, &id)).into_any());
            return (toolbar(terminals, id), dynamic(move || status(terminals)), screen).into_any();
        }
        if all.items.read().is_none() || task.busy.get() {
            return all.placeholder(move || terminals.reload(|| ()));
        }
        let (title, advice, label) = match awake.get() {
            true => (
                "No terminal is open",
                "A terminal is a shell in the agent’s sandbox.",
                "Open a terminal",
            ),
            false => (
                "The thread is asleep",
                "Terminals end when the sandbox stops.",
                "Wake it and open a terminal",
            ),
        };
        empty_state(
            Icon::TERMINAL,
            title,
            advice,
            Some(button("primary", label, move || terminals.add())),
        )
    };
    (task_failure(task), dynamic(content)).into_any()
}

fn toolbar(terminals: Terminals, current: Memo<Option<TerminalId>>) -> AnyView {
    let dialogs = Ui::get().dialogs;
    let entry = move |Terminal { id, number, .. }| {
        let own = Some(id.clone());
        let is_chosen = Signal::derive(move || *current.read() == own);
        segment(format!("Terminal {number}"), is_chosen, Arc::new(move || terminals.choose(&id)))
    };
    view! {
        <div class="toolbar">
            <div class="segments" role="group" aria-label="Terminals">
                {each(move || terminals.all.items.get().unwrap_or_default(), |it| it.id.clone(), entry)}
            </div>
            {icon_button(Icon::PLUS, "New terminal", move || terminals.add())}
            {icon_button(Icon::TRASH, "Close terminal", move || terminals.close(dialogs))}
        </div>
    }
    .into_any()
}

fn status(terminals: Terminals) -> Option<AnyView> {
    let (text, action) = match terminals.state.read().as_str() {
        "paused" => {
            ("An app is running. This terminal stands still until it is done.".into(), None)
        }
        "lost" => ("The connection is lost. Reconnecting…".into(), None),
        "displaced" => (
            "This terminal is in use in another window.".into(),
            Some(button("small", "Use it here", move || terminals.reconnect())),
        ),
        "exited" => (
            format!("The shell exited with code {}.", terminals.current()?.exit_code?),
            Some(button("small", "Start a new shell", move || terminals.add())),
        ),
        _ => return None,
    };
    Some(notice(Tone::Neutral, text, action))
}

fn screen(Terminals { open, state, .. }: Terminals, id: &TerminalId) -> AnyView {
    let source = format!("{PREFIX}/agents/threads/{}/terminals/{id}/stream", open.id());
    state.set(String::new());
    let on_change = move |event: web_sys::Event| {
        let screen = browser::closest(&event, "terminal-screen");
        state.set(screen.and_then(|it| it.get_attribute("data-state")).unwrap_or_default());
    };
    view! {
        <terminal-screen src=source preview=thread_path(&open.id()) + "/preview" on:change=on_change />
    }
    .into_any()
}

/// A browser runs a module once, however often it is named.
fn load_script() -> Option<()> {
    let (head, script) = (document().head()?, document().create_element("script").ok()?);
    script.set_attribute("type", "module").ok()?;
    script.set_attribute("src", SCRIPT).ok()?;
    head.append_child(&script).ok()?;
    script.remove();
    Some(())
}
