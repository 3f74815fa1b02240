//! Docked at the composer: why the thread's work waits, and the ways on.

use leptos::prelude::*;

use super::{Connection, flow};
use crate::{
    commands::{Command, Commands},
    thread::OpenThread,
    ui::*,
};

/// Shown whenever the person is signed out, and so before any work is sent.
pub fn sign_in_card(open: OpenThread) -> AnyView {
    let (connection, task) = (Connection::of(open), Task::default());
    let is_needed = Memo::new(move |_| connection.needs_sign_in());
    let title = format!("Sign in to {}", connection.agent.subscription());
    let advice = move || match open.thread.read().hold {
        Some(_) => "Your work waits, and runs after you sign in.",
        None => {
            "This thread runs on your own subscription. What you send waits until you have signed in."
        }
    };
    dynamic(move || {
        let body =
            || view! { <p class="muted">{dynamic(advice)}</p> {flow::steps(connection, task)} };
        is_needed.get().then(|| untrack(|| card(open, Icon::KEY, &title, body().into_any())))
    })
}

pub fn limit_card(open: OpenThread) -> AnyView {
    let until = Memo::new(move |_| open.thread.read().hold?.until);
    let body = view! {
        <p class="muted">
            "The work continues by itself at " {dynamic(move || until.get().map(local_time))}
            ". To try sooner, send a message or choose another model."
        </p>
        <div>{crate::thread::fork::hand_off(open)}</div>
    };
    card(open, Icon::GAUGE, "A usage limit is reached", body.into_any())
}

fn card(open: OpenThread, symbol: Icon, title: &str, body: AnyView) -> AnyView {
    let commands = Commands::get();
    let is_held = Memo::new(move |_| open.thread.read().hold.is_some());
    let cancel =
        move || button("quiet small", "Cancel the work", move || commands.run(Command::Stop));
    view! {
        <section class="hold" aria-label=title.to_owned()>
            <div class="permission-head">
                {icon(symbol)}
                <strong>{title.to_owned()}</strong>
                {dynamic(move || is_held.get().then(cancel))}
            </div>
            {body}
        </section>
    }
    .into_any()
}
