//! The hosts that a thread has reached, and those that it was refused.

use leptos::prelude::*;
use ongoing_types::*;

use crate::{
    api,
    settings::{entry, list},
    ui::*,
};

pub fn view(thread: ThreadId) -> AnyView {
    let rows = loaded(
        move || api::list_thread_hosts(thread.clone()),
        |hosts| {
            let rows = hosts.items.into_iter().map(row).collect();
            list(rows, || hint("None yet. Each host that the agent tries to reach is listed here."))
        },
    );
    view! { <div class="field"><h3>"Hosts contacted"</h3> {rows}</div> }.into_any()
}

fn row(HostContact { host, allowed, refused, refusal, last_at }: HostContact) -> AnyView {
    let count = |tone, count, what| (count > 0).then(|| badge(tone, &format!("{count} {what}")));
    let badges =
        (count(Tone::Neutral, allowed, "allowed"), count(Tone::Danger, refused, "refused"));
    let detail = (local_time(last_at), refusal.map(|cause| format!(" · {cause}")));
    entry(&host, badges.into_any(), detail.into_any(), ().into_any())
}
