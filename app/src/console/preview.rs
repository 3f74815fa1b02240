//! The Preview tab: the ports that listen in the sandbox, and one of them in a frame.

use std::{num::NonZeroU16, sync::Arc, time::Duration};

use leptos::{ev::SubmitEvent, prelude::*};
use ongoing_types::*;

use super::{Listing, console, is_awake, segment, task_failure};
use crate::{
    api, browser, deferred,
    thread::{OpenThread, tabs::Tab},
    ui::*,
};

pub const TAB: Tab = Tab {
    slug: "preview",
    title: "Preview",
    icon: Icon::GLOBE,
    offered: |thread| thread.state != ThreadState::Ended,
    badge: |_| 0,
    view: deferred::preview_tab,
};

const LOOK_EVERY: Duration = Duration::from_secs(2);
/// All but leading this page elsewhere. The origin that it keeps is its own.
const ALLOWED: &str = "allow-downloads allow-forms allow-modals allow-pointer-lock allow-popups \
                       allow-popups-to-escape-sandbox allow-same-origin allow-scripts";

pub fn tab(open: OpenThread) -> AnyView {
    console(open, Icon::GLOBE, view)
}

#[derive(Clone, Copy)]
struct Previews {
    open: OpenThread,
    ports: Listing<Port>,
    /// It stays while its server restarts.
    port: RwSignal<Option<u16>>,
    path: RwSignal<String>,
    /// What the frame was opened with.
    ticket: RwSignal<Option<PreviewTicket>>,
    task: Task,
}

impl Previews {
    fn with_ticket(self, port: u16, done: impl FnOnce(PreviewTicket) + 'static) {
        let Some(port) = NonZeroU16::new(port) else { return };
        let path = format!("/{}", self.path.read_untracked().trim().trim_start_matches('/'));
        let preview = NewPreview { port, path: Some(path) };
        self.task.run(api::create_preview(self.open.id(), preview), done);
    }

    fn show(self, port: u16) {
        self.with_ticket(port, move |ticket| {
            self.port.set(Some(port));
            self.ticket.set(Some(ticket));
        });
    }

    fn reload(self) {
        self.port.get_untracked().into_iter().for_each(|port| self.show(port));
    }

    fn open_apart(self) {
        let Some(port) = self.port.get_untracked() else { return };
        self.with_ticket(port, |PreviewTicket { url, .. }| {
            _ = window().open_with_url_and_target_and_features(&url, "_blank", "noopener");
        });
    }

    /// Shows the first port, if none is shown.
    fn look(self) {
        self.ports.load(api::list_ports(self.open.id()), move || {
            let first = self.ports.items.read_untracked().iter().flatten().next().map(|it| it.port);
            if let (Some(first), None) = (first, self.port.get_untracked()) {
                self.show(first);
            }
        });
    }
}

fn view(open: OpenThread) -> AnyView {
    let previews = Previews {
        open,
        ports: Listing::new(),
        port: RwSignal::new(None),
        path: RwSignal::new("/".to_owned()),
        ticket: RwSignal::new(None),
        task: Task::default(),
    };
    let Previews { ports, ticket, task, .. } = previews;
    let (awake, asked) = (is_awake(open), query_value("/preview", "port"));
    effect(move || asked.read().parse().into_iter().for_each(|port| previews.show(port)));
    effect(move || {
        awake.track();
        previews.look();
    });
    browser::every(LOOK_EVERY, move || {
        if awake.get_untracked() && !document().hidden() {
            previews.look();
        }
    });

    let is_shown = Memo::new(move |_| ticket.read().is_some());
    let content = move || {
        if is_shown.get() {
            let key = Signal::derive(move || ticket.get().map(|it| it.url).unwrap_or_default());
            return (toolbar(previews), keyed(key, frame)).into_any();
        }
        if ports.items.read().as_ref().is_none_or(|ports| !ports.is_empty()) {
            return ports.placeholder(move || previews.look());
        }
        let (title, advice) = match awake.get() {
            true => (
                "No server is running",
                "Ask the agent to start a dev server, or start one in the Terminal tab. It shows \
                 here as soon as it listens.",
            ),
            false => (
                "The thread is asleep",
                "Servers end when the sandbox stops. Ask the agent to start one, which wakes it.",
            ),
        };
        empty_state(Icon::GLOBE, title, advice, None)
    };
    (task_failure(task), dynamic(content)).into_any()
}

fn toolbar(previews: Previews) -> AnyView {
    let Previews { ports, port: shown, path, .. } = previews;
    let choices = move || {
        let mut ports = ports.items.get().unwrap_or_default();
        let gone = shown.get().filter(|&shown| ports.iter().all(|it| it.port != shown));
        ports.extend(gone.map(|port| Port { port, program: None }));
        ports
    };
    let entry = move |Port { port, program }| {
        let label = program.map_or(port.to_string(), |program| format!("{port} · {program}"));
        let is_chosen = Signal::derive(move || shown.get() == Some(port));
        segment(label, is_chosen, Arc::new(move || previews.show(port)))
    };
    let go = move |event: SubmitEvent| {
        event.prevent_default();
        previews.reload();
    };
    view! {
        <div class="toolbar">
            <div class="segments" role="group" aria-label="Ports">
                {each(choices, |it| (it.port, it.program.clone()), entry)}
            </div>
            <form on:submit=go>
                <input
                    aria-label="Path"
                    autocapitalize="none"
                    spellcheck="false"
                    value=path.get_untracked()
                    on:input=move |event| path.set(event_target_value(&event))
                />
            </form>
            {icon_button(Icon::REFRESH, "Reload", move || previews.reload())}
            {icon_button(Icon::OUTWARD, "Open in a new tab", move || previews.open_apart())}
        </div>
    }
    .into_any()
}

fn frame(url: String) -> AnyView {
    let is_local =
        |host: &str| host.ends_with("localhost") || ["127.0.0.1", "[::1]"].contains(&host);
    let its_host = url.split(['/', ':']).nth(3).unwrap_or_default();
    if is_local(its_host) && !is_local(&window().location().hostname().unwrap_or_default()) {
        let advice = "They work only on the server's own machine until the operator gives them a \
                      domain, with the setting `preview_url`.";
        return empty_state(Icon::GLOBE, "Previews are not set up here", advice, None);
    }
    view! { <iframe title="Preview" sandbox=ALLOWED src=url></iframe> }.into_any()
}
