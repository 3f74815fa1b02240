//! The dialog with a thread's timeouts and what it allows without asking.

use leptos::prelude::*;
use ongoing_types::*;

use super::{OpenThread, permission::describe_rule};
use crate::{api, browser, ui::*};

const MINUTE: u32 = 60;
const HOUR: u32 = 60 * MINUTE;
const DAY: u32 = 24 * HOUR;

pub fn view(open: OpenThread) -> AnyView {
    let (thread, task, dialogs) = (open.thread.get_untracked(), Task::default(), Ui::get().dialogs);
    let submit = move |values: Values| {
        let thread = open.thread.get_untracked();
        let changed = |name, old| values.text(name).parse().ok().filter(|new| *new != old);
        let change = ThreadChange {
            idle_timeout_seconds: changed("idleTimeoutSeconds", thread.idle_timeout_seconds),
            permission_timeout_seconds: changed(
                "permissionTimeoutSeconds",
                thread.permission_timeout_seconds,
            ),
            ttl_seconds: changed("ttlSeconds", thread.ttl_seconds),
            ..Default::default()
        };
        task.run(api::change_thread(thread.id, change), move |thread| {
            open.workspace.live.publish_thread(thread);
            dialogs.close();
        });
    };
    let waits = [MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 8 * HOUR, DAY];
    let lives = [DAY, 7 * DAY, 30 * DAY, 90 * DAY, 365 * DAY];
    view! {
        <Form task submit label="Save" cancellable=true>
            {duration("Sleep when idle for", "idleTimeoutSeconds", &waits, thread.idle_timeout_seconds)}
            {duration("Deny a request unanswered for", "permissionTimeoutSeconds", &waits, thread.permission_timeout_seconds)}
            {duration("End when unused for", "ttlSeconds", &lives, thread.ttl_seconds)}
            {rules(open)}
        </Form>
    }
    .into_any()
}

/// The current value is among the choices even if the API set an unusual one.
fn duration(label: &'static str, name: &'static str, usual: &[u32], current: u32) -> AnyView {
    let mut choices = usual.to_vec();
    if let Err(place) = choices.binary_search(&current) {
        choices.insert(place, current);
    }
    let options =
        choices.into_iter().map(|seconds| (seconds.to_string(), format::duration(seconds)));
    select(label, name, options.collect(), &current.to_string())
}

fn rules(open: OpenThread) -> AnyView {
    let (rules, task) = (RwSignal::new(None::<Vec<RememberedRule>>), Task::default());
    let load =
        move || task.run(api::list_rules(open.id()), move |page| rules.set(Some(page.items)));
    browser::on_mount(load);
    let rule = move |RememberedRule { id, scope, rule }| {
        let forget = move || task.run(api::delete_rule(open.id(), id.clone()), move |()| load());
        view! {
            <li>
                <div>{format::capitalized(&describe_rule(&rule))} <small>{format!("In this {scope}")}</small></div>
                {button("small", "Forget", forget)}
            </li>
        }
    };
    let list = move || {
        match (task.error.get(), rules.get()) {
        (Some(error), _) => notice(Tone::Danger, error.message, Some(button("small", "Try again", load))),
        (_, None) => loading(),
        (_, Some(rules)) if rules.is_empty() => {
            view! { <p class="muted">"Nothing yet. “Always allow” on a permission card adds to this."</p> }.into_any()
        }
        (_, Some(rules)) => view! { <ul class="list">{rules.into_iter().map(rule).collect_view()}</ul> }.into_any(),
    }
    };
    view! { <div class="field"><h3>"Allowed without asking"</h3> {list}</div> }.into_any()
}
