//! The views that the chat does not need. A release's WASM has them in chunks of their own, which
//! are fetched when they are first shown, so that they add nothing to the first page.

use std::sync::Arc;

use futures::{FutureExt, future::LocalBoxFuture};
use leptos::{prelude::*, task::spawn_local};
use ongoing_types::{AppId, NewThread, Thread, TokenId, TurnId};

use crate::{files::Batch, thread::OpenThread, transcript::OpenTurn, ui::dynamic};

#[cfg(all(target_arch = "wasm32", not(debug_assertions)))]
use leptos::wasm_split::{SplitLoaderError as NotFetched, wasm_split};
#[cfg(not(all(target_arch = "wasm32", not(debug_assertions))))]
type NotFetched = std::convert::Infallible;

/// Declares a function that stands in for each view. The server may render a chunk's views only at
/// addresses that have one of its words as a segment; elsewhere they must wait for hydration.
macro_rules! deferred {
    ($($chunk:ident at $words:tt { $(fn $name:ident($($arg:ident: $type:ty),*) = $view:expr;)* })*) => {
        $($(
            pub fn $name($($arg: $type),*) -> AnyView {
                let bind = move |view: fn($($type),*) -> AnyView| -> Render {
                    Arc::new(move || view($($arg),*))
                };
                show(fetch::$name().map(move |view| view.ok().map(bind)).boxed_local())
            }
        )*)*

        /// Fetches what the server has rendered at this address, since hydration cannot wait.
        pub async fn prepare_to_hydrate(address: &str) {
            $(if address.split('/').any(|segment| <[&str]>::contains(&$words, &segment)) {
                $(_ = fetch::$name().await;)*
            })*
        }

        /// Only these name the views, which is what lets them be moved out.
        mod fetch {
            use super::*;
            $($(
                #[cfg(all(target_arch = "wasm32", not(debug_assertions)))]
                #[wasm_split($chunk, wasm_split_path = leptos::wasm_split, fallible)]
                pub fn $name() -> Result<fn($($type),*) -> AnyView, NotFetched> {
                    Ok($view)
                }

                #[cfg(not(all(target_arch = "wasm32", not(debug_assertions))))]
                pub async fn $name() -> Result<fn($($type),*) -> AnyView, NotFetched> {
                    Ok($view)
                }
            )*)*
        }
    };
}

deferred! {
    accounts at ["sign-in", "setup", "invitation", "reset-password"] {
        fn invitation() = || crate::accounts::InvitationPage().into_any();
        fn reset_password() = || crate::accounts::ResetPage().into_any();
        fn sign_in() = || crate::accounts::SignInPage().into_any();
        fn setup() = || crate::accounts::SetupPage().into_any();
    }
    approvals at ["approvals"] {
        fn approvals() = || crate::approvals::ApprovalsPage().into_any();
        fn approvals_tab(open: OpenThread) = crate::approvals::tab;
    }
    files at ["files"] {
        fn files_tab(open: OpenThread) = crate::files::tab;
    }
    git at ["git"] {
        fn git_tab(open: OpenThread) = crate::git::tab;
        fn first_clone(new: Memo<NewThread>, enter: Callback<Thread>) = crate::git::first_clone;
    }
    checkpoints at [] {
        fn turn_changes(turn: OpenTurn) = crate::checkpoints::changes;
        fn rewind(turn: OpenTurn) = crate::checkpoints::rewind;
        fn undo_rewind(open: OpenThread) = crate::checkpoints::undo;
    }
    usage at ["usage"] {
        fn usage() = crate::usage::page;
    }
    apps at ["apps"] {
        fn apps_tab(open: OpenThread) = crate::apps::tab;
        fn reveal_token(open: OpenThread, ids: StoredValue<(AppId, TokenId)>) = crate::apps::reveal_button;
    }
    console at ["terminal", "preview"] {
        fn terminal_tab(open: OpenThread) = crate::console::terminal::tab;
        fn preview_tab(open: OpenThread) = crate::console::preview::tab;
    }
    uploads at [] {
        fn uploads(batch: Batch) = crate::files::uploads;
    }
    logins at [] {
        fn first_login() = crate::logins::first_run;
        fn login_status(open: OpenThread) = crate::logins::status;
        fn login_card(open: OpenThread) = crate::logins::sign_in_card;
        fn limit_card(open: OpenThread) = crate::logins::limit_card;
    }
    search at [] {
        fn search(palette: crate::commands::Palette) = crate::commands::search;
    }
    thread_settings at [] {
        fn thread_settings(open: OpenThread) = crate::thread::settings::view;
        fn thread_details(open: OpenThread) = crate::thread::details::view;
        fn fork(open: OpenThread, turn: StoredValue<Option<TurnId>>) = crate::thread::fork::form;
    }
    settings at ["settings"] {
        fn profile() = || crate::settings::ProfilePage().into_any();
        fn notifications() = || crate::settings::NotificationsPage().into_any();
        fn providers() = || crate::settings::ProvidersPage().into_any();
        fn first_provider() = || crate::settings::provider_form(None, None);
        fn subscriptions() = || crate::settings::SubscriptionsPage().into_any();
        fn members() = || crate::settings::MembersPage().into_any();
        fn audit() = || crate::settings::AuditPage().into_any();
        fn regions() = || crate::settings::RegionsPage().into_any();
        fn plans() = || crate::settings::PlansPage().into_any();
        fn single_sign_on() = || crate::settings::SingleSignOnPage().into_any();
        fn projects() = || crate::settings::ProjectsPage().into_any();
        fn project() = || crate::settings::ProjectPage().into_any();
        fn organization() = || crate::settings::OrganizationPage().into_any();
        fn mail() = || crate::settings::MailPage().into_any();
        fn guardrails() = || crate::settings::GuardrailsPage().into_any();
        fn github() = || crate::settings::GitHubPage().into_any();
        fn webhooks() = || crate::settings::WebhooksPage().into_any();
        fn api_keys() = || crate::settings::ApiKeysPage().into_any();
    }
}

type Render = Arc<dyn Fn() -> AnyView + Send + Sync>;

fn show(fetch: LocalBoxFuture<'static, Option<Render>>) -> AnyView {
    let mut fetch = fetch.fuse();
    if let Some(Some(render)) = (&mut fetch).now_or_never() {
        return render();
    }
    let fetched = RwSignal::new(None);
    spawn_local(async move {
        match fetch.await {
            // The server may be a newer release by now, with other chunks. Drafts survive this.
            None => _ = window().location().reload(),
            render => _ = fetched.try_set(render),
        }
    });
    dynamic(move || fetched.get().map(|render| untrack(&*render)))
}
