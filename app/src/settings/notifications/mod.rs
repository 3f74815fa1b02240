//! Notifications: this device's, and the list of the person's others.

mod device;

use futures::FutureExt;
use leptos::prelude::*;
use ongoing_types::*;

use super::{Section, entry, layout, list, reloading::Reloading};
use crate::{api, ui::*, workspace::page_with};

pub const SECTION: Section = Section {
    path: "/settings/notifications",
    title: "Notifications",
    icon: Icon::BELL,
    lead: "Hear when one of your threads needs you, also while Ongoing is closed.",
};

const KINDS: [(PushKind, &str, &str); 4] = [
    (
        PushKind::Permission,
        "Permission requests",
        "An agent waits to run a command or edit a file.",
    ),
    (PushKind::Decision, "Decisions", "An agent has left you a question."),
    (PushKind::FailedRun, "Failed app runs", "A run has failed or timed out."),
    (PushKind::FinishedTurn, "Finished turns", "Unless you have the thread in view."),
];

type Devices = Reloading<Page<PushSubscription>>;

#[component]
pub fn NotificationsPage() -> AnyView {
    page_with(Signal::default(), |_| api::list_push_subscriptions(), view)
}

fn view(first: Page<PushSubscription>) -> AnyView {
    let devices = Reloading::new(first, || api::list_push_subscriptions().boxed_local());
    let current = Memo::new(move |_| devices.get().items.into_iter().find(|it| it.is_current));
    let which =
        Signal::derive(move || current.get().map(|it| it.id.to_string()).unwrap_or_default());
    let hydrated = Ui::get().hydrated;
    let obstacle = move || {
        let obstacle = hydrated.get().then(device::obstacle).flatten();
        obstacle.map(|text| notice(Tone::Warning, text.to_owned(), None))
    };
    let state = move || match current.read().is_some() {
        true => "Notifications are on, until you sign out here.",
        false => "Notifications are off.",
    };
    let others = move || {
        let others = devices.get().items.into_iter().filter(|it| !it.is_current);
        let none = || {
            hint(
                "None. To add one, open this page on it. On an iPhone or iPad, first add Ongoing to the Home Screen.",
            )
        };
        list(others.map(|other| other_device(devices, other)).collect(), none)
    };
    let content = view! {
        <div class="card">
            <h3>"This device" <small>{dynamic(state)}</small></h3>
            {dynamic(obstacle)}
            {keyed(which, move |_| this_device(devices, current.get_untracked()))}
        </div>
        <div class="card">
            <h3>"Other devices"</h3>
            {dynamic(others)}
        </div>
    };
    layout(&SECTION, None, content.into_any())
}

fn this_device(devices: Devices, current: Option<PushSubscription>) -> AnyView {
    let (task, toasts) = (Task::default(), Ui::get().toasts);
    let boxes = KINDS.map(|(kind, label, hint)| {
        let is_wanted = current.as_ref().is_none_or(|it| it.kinds.contains(&kind));
        checkbox(label, kind.as_str(), hint, is_wanted)
    });
    let label = if current.is_some() { "Save" } else { "Turn on notifications" };
    let id = StoredValue::new(current.map(|it| it.id));
    let submit = move |values: Values| {
        let kinds =
            PushKind::ALL.iter().copied().filter(|kind| values.has(kind.as_str())).collect();
        let (save, done) = match id.get_value() {
            None => (device::subscribe(kinds).boxed_local(), "Turned on."),
            Some(id) => {
                let change = PushSubscriptionChange { kinds: Some(kinds) };
                (api::change_push_subscription(id, change).boxed_local(), "Saved.")
            }
        };
        task.run(save, move |_| {
            toasts.say(done);
            devices.reload();
        });
    };
    let test = move || {
        let Some(id) = id.get_value() else { return };
        task.run(api::test_push_subscription(id), move |outcome| {
            match outcome.error {
                Some(error) => toasts.report(&ErrorCode::Conflict.because(error)),
                None => toasts.say("Sent. It should appear in a moment."),
            }
            devices.reload();
        });
    };
    let turn_off = move || {
        let Some(id) = id.get_value() else { return };
        task.run(device::unsubscribe(id), move |()| devices.reload());
    };
    let actions = move || {
        id.get_value().map(|_| (button("", "Turn off", turn_off), button("", "Send a test", test)))
    };
    view! { <Form task submit label actions>{boxes}</Form> }.into_any()
}

fn other_device(devices: Devices, device: PushSubscription) -> AnyView {
    let wanted = KINDS.iter().filter(|(kind, ..)| device.kinds.contains(kind));
    let wanted = String::from_iter(wanted.map(|(_, label, _)| format!("{label} · ")));
    let detail = (wanted, "Added ", local_time(device.created_at));
    let (id, title) = (device.id, format!("Stop notifying “{}”?", device.name));
    let remove = move || {
        let (id, consequence) = (id.clone(), "Notifications can be turned on again only there.");
        devices
            .confirm(Confirmation { title: title.clone(), consequence, verb: "Stop" }, move || {
                api::delete_push_subscription(id.clone())
            });
    };
    let remove = icon_button(Icon::TRASH, &format!("Stop notifying {}", device.name), remove);
    entry(&device.name, ().into_any(), detail.into_any(), remove)
}
