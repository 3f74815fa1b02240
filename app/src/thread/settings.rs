//! The dialog with a thread's timeouts, its network, and what it allows without asking.

use leptos::prelude::*;
use ongoing_types::*;

use super::{OpenThread, hosts, permission::describe_rule};
use crate::{
    api,
    settings::{entry, list, network},
    ui::*,
};

const MINUTE: u32 = 60;
const HOUR: u32 = 60 * MINUTE;
const DAY: u32 = 24 * HOUR;

pub fn view(open: OpenThread) -> AnyView {
    let (thread, task, dialogs) = (open.thread.get_untracked(), Task::default(), Ui::get().dialogs);
    // This may arrive after its dialog has opened.
    dialogs.focus();
    // A decision may change the network meanwhile, which an untouched form must not undo.
    let shown_network = thread.network.clone();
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
            unattended: Some(values.has("unattended")).filter(|new| *new != thread.unattended),
            network: Some(network::read(&values)).filter(|new| *new != shown_network),
            ..Default::default()
        };
        task.run(api::change_thread(thread.id, change), move |thread| {
            open.workspace.live.publish_thread(thread);
            dialogs.close();
        });
    };
    let waits = [MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 8 * HOUR, DAY];
    let lives = [DAY, 7 * DAY, 30 * DAY, 90 * DAY, 365 * DAY];
    let (policy, allowed) = thread.network.map(|it| (it.policy, it.hosts)).unzip();
    let inherited = if thread.ephemeral { "As the organization" } else { "As the project" };
    let unattended = "Nobody is asked: a decision takes its default, and a new host is refused.";
    view! {
        <Form task submit label="Save" cancellable=true>
            {duration("Sleep when idle for", "idleTimeoutSeconds", &waits, thread.idle_timeout_seconds)}
            {duration("Deny a request unanswered for", "permissionTimeoutSeconds", &waits, thread.permission_timeout_seconds)}
            {duration("End when unused for", "ttlSeconds", &lives, thread.ttl_seconds)}
            {checkbox("Unattended", "unattended", unattended, thread.unattended)}
            <div class="form own-network">
                {network::override_field(inherited, policy)}
                {network::hosts_field("Allowed hosts", &allowed.unwrap_or_default())}
            </div>
            {hosts::view(open.id())}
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
    let (toasts, changed) = (Ui::get().toasts, Trigger::new());
    let load = move || {
        changed.track();
        api::list_rules(open.id())
    };
    let rule = move |RememberedRule { id, scope, rule }| {
        let forget = move || {
            let call = api::delete_rule(open.id(), id.clone());
            toasts.attempt(async move { call.await.map(|()| changed.notify()) });
        };
        let (name, scope) =
            (format::capitalized(&describe_rule(&rule)), format!("In this {scope}"));
        entry(&name, ().into_any(), scope.into_any(), button("small", "Forget", forget))
    };
    let rules = loaded(load, move |rules| {
        let rules = rules.items.into_iter().map(rule).collect();
        list(rules, || hint("Nothing yet. “Always allow” on a permission card adds to this."))
    });
    view! { <div class="field"><h3>"Allowed without asking"</h3> {rules}</div> }.into_any()
}
