//! A thread's apps: the tab with a card for each, and in `chat` what the transcript shows of them.

pub mod chat;

mod card;
mod curl;
mod page;
mod runs;
mod secrets;
mod tokens;
mod triggers;

use futures::FutureExt;
use leptos::prelude::*;
use ongoing_types::*;
pub use tokens::reveal_button;

use crate::{
    api, deferred,
    settings::mail_is_delivered,
    thread::{OpenThread, tabs::Tab},
    ui::*,
};

pub const TAB: Tab = Tab {
    slug: "apps",
    title: "Apps",
    icon: Icon::APPS,
    offered: |_| true,
    badge: |_| 0,
    view: deferred::apps_tab,
};

const EXAMPLE: &str = "Every morning at 7, read the feeds of Hacker News and Lobsters, and publish \
                       a page with the ten best stories.";

pub fn tab(open: OpenThread) -> AnyView {
    let (changed, apps) = (changes(open), RwSignal::new(Vec::<App>::new()));
    let load = move || {
        changed.track();
        api::list_apps(open.id()).map(move |page| page.map(|page| apps.set(page.items)))
    };
    let mail_is_delivered = mail_is_delivered();
    // A card is made once and then updated, so that it keeps the focus and what was opened.
    let card = move |first: App| {
        let ids = StoredValue::new((first.thread_id.clone(), first.id.clone()));
        let find = move || apps.get().into_iter().find(|app| app.id == ids.read_value().1);
        let app = Memo::new(move |previous| find().or(previous.cloned()).unwrap_or(first.clone()));
        let listed = Memo::new(move |times| times.unwrap_or(&0) + u32::from(find().is_some()));
        card::view(Card {
            open,
            ui: Ui::get(),
            app,
            ids,
            changed,
            listed,
            mail_is_delivered,
            task: Task::default(),
        })
    };
    let show = move |()| {
        view! {
            {dynamic(move || apps.read().is_empty().then(nothing))}
            {each(move || apps.get(), |app| app.id.clone(), card)}
        }
        .into_any()
    };
    view! { <div class="apps column">{loaded(load, show)}</div> }.into_any()
}

/// One app, for each part of its card.
#[derive(Clone, Copy)]
struct Card {
    open: OpenThread,
    ui: Ui,
    app: Memo<App>,
    ids: StoredValue<(ThreadId, AppId)>,
    changed: Trigger,
    /// Counts the answers that had this app. Its parts wait for those, since it may be deleted.
    listed: Memo<u32>,
    mail_is_delivered: RwSignal<Option<bool>>,
    /// What a button of the card started last.
    task: Task,
}

impl Card {
    /// Calls an operation on this app.
    fn call<F>(self, operation: impl FnOnce(ThreadId, AppId) -> F) -> F {
        let (thread, app) = self.ids.get_value();
        operation(thread, app)
    }

    /// The same for a part that is `loaded`, which then follows the app's changes.
    fn load<F>(self, operation: impl FnOnce(ThreadId, AppId) -> F) -> F {
        self.listed.with(|_| ());
        self.call(operation)
    }

    fn change<T, F>(self, operation: impl FnOnce(ThreadId, AppId) -> F)
    where
        F: Future<Output = Result<T, ApiError>> + 'static,
    {
        self.task.run(self.call(operation), move |_| self.changed.notify());
    }

    fn confirm<T, F>(
        self,
        question: Confirmation,
        operation: impl Fn(ThreadId, AppId) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Result<T, ApiError>> + 'static,
    {
        // The dialog may outlive the card.
        let (thread, app) = self.ids.get_value();
        self.ui.dialogs.confirm(question, move || {
            let call = operation(thread.clone(), app.clone());
            call.map(move |answer| answer.map(|_| self.changed.notify()))
        });
    }

    fn name(self) -> String {
        self.app.read_untracked().name.clone()
    }

    /// Shows controls only to those who may use them.
    fn controls(self, view: impl Fn() -> AnyView + Send + 'static) -> AnyView {
        dynamic(move || self.open.can_act.get().then(&view))
    }

    /// What stops or removes something is for admins too, and outlasts the thread's end.
    fn brakes(self, view: impl Fn() -> AnyView + Send + 'static) -> AnyView {
        let OpenThread { workspace, thread, .. } = self.open;
        let may =
            Memo::new(move |_| workspace.is_admin() || workspace.takes_part_in(&thread.read()));
        dynamic(move || may.get().then(&view))
    }
}

/// Tells when anything about the thread's apps may have changed.
fn changes(open: OpenThread) -> Trigger {
    let (changed, id) = (Trigger::new(), open.id());
    open.workspace.live.listen(move |message| match message {
        StreamMessage::Ready => changed.notify(),
        StreamMessage::Apps { thread_id } if *thread_id == id => changed.notify(),
        _ => {}
    });
    changed
}

fn nothing() -> AnyView {
    let advice = "An app repeats a job on a schedule or when it is called, and can publish a page. \
                  Ask for one in the chat, for example:";
    let example = view! {
        <div class="app-example">
            <q>{EXAMPLE}</q>
            {copy_button("Copy the example", || EXAMPLE.to_owned())}
        </div>
    };
    empty_state(Icon::APPS, "No apps yet", advice, Some(example.into_any()))
}

fn section(title: &'static str, content: AnyView) -> AnyView {
    view! { <div class="app-section" role="group" aria-label=title><h3>{title}</h3> {content}</div> }
        .into_any()
}
