//! A person's own subscription: its status, signing in and out, and the cards of work that waits.

mod cards;
mod flow;

use std::time::Duration;

pub use cards::{limit_card, sign_in_card};
use leptos::{prelude::*, task::spawn_local};
use ongoing_types::*;

use crate::{api, browser, thread::OpenThread, ui::*, workspace::Workspace};

pub const TERMS: &str = "A subscription is for its holder alone, under the vendor’s terms. For a \
                         team or for unattended apps, use an API key.";

/// Nothing announces that the person has confirmed at the vendor.
const POLL_EVERY: Duration = Duration::from_millis(1_500);

/// One login, kept current for as long as a view shows it.
#[derive(Clone, Copy)]
pub struct Connection {
    agent: Agent,
    region: StoredValue<String>,
    /// Whose owner's login it is. Without one, it is the person's own.
    thread: Option<RwSignal<Thread>>,
    login: RwSignal<Option<Login>>,
    workspace: Workspace,
    dialogs: Dialogs,
}

/// The two buttons of the first run.
pub fn first_run() -> AnyView {
    let workspace = Workspace::get();
    let (logins, regions) = (workspace.logins.get_untracked(), workspace.regions.get_untracked());
    let connect =
        |it: &LoginSummary| Connection::in_region(it.agent, &it.region_id).connect_button("");
    let buttons: Vec<_> =
        logins.iter().filter(|it| it.region_id == regions[0].id).map(connect).collect();
    (!buttons.is_empty())
        .then(|| {
            view! {
                <p class="aside">"Use your subscription"</p>
                <div class="login-buttons">{buttons}</div>
                <p class="aside">"or an API key"</p>
            }
        })
        .into_any()
}

/// For a thread's header. It opens to the account, and to signing out.
pub fn status(open: OpenThread) -> AnyView {
    let connection = Connection::of(open);
    let name = connection.agent.subscription();
    let details = move || {
        view! {
            <div class="form">
                <p>{connection.badge()} " " {dynamic(move || connection.account())}</p>
                <p class="muted">{TERMS}</p>
                <div class="form-actions">{connection.buttons()}</div>
            </div>
        }
        .into_any()
    };
    view! {
        <button
            type="button"
            class="login-status"
            disabled=!open.is_mine()
            on:click=move |_| connection.dialogs.open(&format!("Your {name} subscription"), details)
        >
            <span class="visually-hidden">{format!("{name} subscription: ")}</span>
            {connection.badge()}
        </button>
    }
    .into_any()
}

impl Connection {
    pub fn in_region(agent: Agent, region: &str) -> Self {
        Self::new(agent, region, None)
    }

    /// With its region, if there are several.
    pub fn name(self) -> String {
        let region = self.region.try_get_value().and_then(|id| self.workspace.region_name(&id));
        let vendor = self.agent.subscription();
        region.map_or_else(|| vendor.to_owned(), |region| format!("{vendor} in {region}"))
    }

    fn new(agent: Agent, region: &str, thread: Option<RwSignal<Thread>>) -> Self {
        let region = StoredValue::new(region.to_owned());
        let (workspace, dialogs) = (Workspace::get(), Ui::get().dialogs);
        let connection =
            Self { agent, region, thread, login: RwSignal::new(None), workspace, dialogs };
        let signs = Memo::new(move |_| thread.map(|thread| thread.with(|it| (it.hold, it.state))));
        effect(move || {
            workspace.logins.track();
            signs.track();
            connection.fetch();
        });
        browser::on_mount(move || {
            browser::every(POLL_EVERY, move || {
                if untrack(|| connection.status()) == Some(LoginStatus::Pending) {
                    connection.fetch();
                }
            });
        });
        connection
    }

    pub fn account(self) -> Option<String> {
        let VendorAccount { email, plan } = self.login.get()?.account?;
        let parts: Vec<_> =
            email.into_iter().chain(plan.as_deref().map(format::capitalized)).collect();
        Some(parts.join(" · "))
    }

    pub fn badge(self) -> AnyView {
        dynamic(move || {
            let (tone, text) = match self.status()? {
                LoginStatus::NotRequired => return None,
                LoginStatus::SignedOut => (Tone::Neutral, "Signed out"),
                LoginStatus::Pending => (Tone::Warning, "Signing in"),
                LoginStatus::SignedIn => (Tone::Good, "Signed in"),
                LoginStatus::Expired => (Tone::Warning, "Expired"),
            };
            Some(badge(tone, text))
        })
    }

    /// Whichever of signing in and out can be done. They stay in place, so that the focus does.
    pub fn buttons(self) -> AnyView {
        let can_connect = Memo::new(move |_| self.needs_sign_in());
        let can_leave = Memo::new(move |_| self.status().is_some_and(LoginStatus::is_connected));
        (
            dynamic(move || {
                can_leave.get().then(|| button("", "Sign out", move || self.ask_to_sign_out()))
            }),
            dynamic(move || can_connect.get().then(|| self.connect_button("primary"))),
        )
            .into_any()
    }

    fn of(open: OpenThread) -> Self {
        let Thread { agent, region_id, .. } = open.thread.get_untracked();
        Self::new(agent, &region_id, Some(open.thread))
    }

    fn status(self) -> Option<LoginStatus> {
        self.login.try_read()?.as_ref().map(|login| login.status)
    }

    fn needs_sign_in(self) -> bool {
        use LoginStatus::*;
        matches!(self.status(), Some(SignedOut | Pending | Expired))
    }

    fn connect_label(self) -> String {
        format!("Connect {}", self.agent.subscription())
    }

    fn connect_button(self, style: &str) -> AnyView {
        let title = format!("Connect {}", self.name());
        let open = move || self.dialogs.open(&title, move || flow::in_dialog(self));
        button(style, &self.connect_label(), open)
    }

    fn thread_id(self) -> Option<ThreadId> {
        self.thread?.try_read_untracked().map(|thread| thread.id.clone())
    }

    fn place(self) -> LoginPlace {
        LoginPlace { region_id: self.region.try_get_value() }
    }

    /// On failure the last status stays.
    fn fetch(self) {
        spawn_local(async move {
            let answer = match self.thread_id() {
                Some(id) => api::get_thread_login(id).await,
                None => api::get_login(self.agent, self.place()).await,
            };
            _ = answer.map(|login| self.show(login));
        });
    }

    /// Other views of this login hear of a change through the workspace.
    fn show(self, login: Login) {
        let status = login.status;
        let Some(Some(before)) = self.login.try_update(|known| known.replace(login)) else {
            return;
        };
        if before.status != status {
            self.workspace.refresh();
            self.workspace.catalogue.reload((self.agent, ProviderId::subscription()));
        }
    }

    fn ask_to_sign_out(self) {
        self.fetch();
        let extent = if self.workspace.has_several_regions() { " in every region" } else { "" };
        let title = format!("Sign out of {}{extent}?", self.agent.subscription());
        self.dialogs.open(&title, move || flow::sign_out(self));
    }
}
