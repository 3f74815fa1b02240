//! A thread's header: its title, state, usage and menu.

use std::sync::Arc;

use leptos::{ev::KeyboardEvent, html, prelude::*};
use ongoing_types::*;

use super::{OpenThread, actions};
use crate::{
    api,
    commands::{Command, Commands},
    deferred,
    ui::*,
    workspace::Status,
};

pub fn view(open: OpenThread) -> AnyView {
    let thread = open.thread;
    let status = Memo::new(move |_| Status::of(&thread.read(), false));
    let (commands, dialogs) = (Commands::get(), Ui::get().dialogs);
    commands.offer(Command::Details, move || {
        dialogs.open("Thread details", move || deferred::thread_details(open))
    });
    let region = open.workspace.region_name(&thread.read_untracked().region_id);
    let summary = Memo::new(move |_| summary(&thread.read(), region.as_deref()));
    let reason = move || thread.get().state_reason;
    view! {
        <div class="thread-heading">
            {title(open)}
            <div class="thread-facts">
                <button
                    type="button"
                    class="truncate"
                    title="Thread details"
                    on:click=move |_| commands.run(Command::Details)
                >
                    {dynamic(move || summary.get())}
                </button>
                {open.when(|thread| thread.provider_id.is_subscription(), deferred::login_status)}
                <span class="state" title=reason>
                    {dynamic(move || status.get().mark())}
                    <span>{dynamic(move || status.get().label())}</span>
                    <span class="truncate wide-only reason">{dynamic(reason)}</span>
                </span>
            </div>
        </div>
        {dynamic(move || (open.can_act.get() || open.is_mine() || open.workspace.is_admin()).then(menu))}
    }
    .into_any()
}

fn title(open: OpenThread) -> AnyView {
    let (toasts, thread) = (Ui::get().toasts, open.thread);
    let editing = RwSignal::new(false);
    let (field, opener) = (NodeRef::<html::Input>::new(), NodeRef::<html::Button>::new());
    Commands::get().offer_when(
        Command::Rename,
        open.can_act.into(),
        Arc::new(move || editing.set(true)),
    );
    Effect::new(move |_| {
        let field = field.get()?;
        field.select();
        field.focus().ok()
    });
    let finish = move |keep: bool| {
        // Removing the field blurs it, which must not finish a second time.
        if editing.try_get_untracked() != Some(true) {
            return;
        }
        editing.set(false);
        let title = field.get_untracked().map(|field| field.value().trim().to_owned());
        let title =
            title.filter(|it| keep && !it.is_empty() && *it != thread.read_untracked().title);
        if title.is_some() {
            actions::apply(
                open,
                toasts,
                api::change_thread(open.id(), ThreadChange { title, ..Default::default() }),
            );
        }
    };
    let on_key = move |event: KeyboardEvent| {
        if !event.is_composing() && matches!(event.key().as_str(), "Enter" | "Escape") {
            event.prevent_default();
            finish(event.key() == "Enter");
            _ = opener.get_untracked().map(|opener| opener.focus());
        }
    };
    view! {
        <div class="thread-title">
            <h1>
                <button
                    type="button"
                    class="truncate"
                    title=move || open.can_act.get().then_some("Rename")
                    disabled=move || !open.can_act.get()
                    node_ref=opener
                    on:click=move |_| editing.set(true)
                >
                    {dynamic(move || thread.get().title)}
                </button>
            </h1>
            <Show when=move || editing.get()>
                <input
                    aria-label="Title"
                    maxlength=limits::NAME_CHARS
                    value=thread.get_untracked().title
                    node_ref=field
                    on:keydown=on_key
                    on:blur=move |_| finish(true)
                />
            </Show>
        </div>
    }
    .into_any()
}

fn summary(Thread { agent, usage, .. }: &Thread, region: Option<&str>) -> String {
    let tokens = usage.input_tokens.saturating_add(usage.output_tokens);
    let tokens = (tokens > 0).then(|| format::compact(tokens) + " tokens");
    let cost = usage.cost_usd.filter(|cost| *cost >= 0.005).map(format::dollars);
    let parts = [Some(agent.product()), region, tokens.as_deref(), cost.as_deref()];
    Vec::from_iter(parts.into_iter().flatten()).join(" · ")
}

fn menu() -> AnyView {
    use Command::*;
    let commands = Commands::get();
    let item = move |command: Command| {
        let (entry, run) = (command.entry(), commands.handler(command)?);
        let item = MenuItem::new(entry.label, move || run()).icon(entry.icon);
        Some(if command == Delete { item.danger() } else { item }.into())
    };
    let entries = move || {
        [Rename, Details, ThreadSettings, Fork, Sleep, Wake, End, Delete]
            .into_iter()
            .filter_map(item)
            .collect::<Vec<_>>()
    };
    view! { <Menu label="Thread menu" style="icon-button" entries>{icon(Icon::MORE)}</Menu> }
        .into_any()
}
