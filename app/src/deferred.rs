//! The views that the chat does not need. A release's WASM has them in chunks of their own, which
//! are fetched when they are first shown, so that they add nothing to the first page.

use futures::{FutureExt, future::join_all};
use leptos::{prelude::*, task::spawn_local};

#[cfg(all(target_arch = "wasm32", not(debug_assertions)))]
use leptos::wasm_split::{SplitLoaderError as NotFetched, wasm_split};
#[cfg(not(all(target_arch = "wasm32", not(debug_assertions))))]
type NotFetched = std::convert::Infallible;

/// Declares a function that stands in for each view. The text is a part of every address at which
/// the server renders a view of that chunk.
macro_rules! deferred {
    ($($chunk:ident at $address:literal { $(fn $name:ident($($arg:ident: $type:ty),*) = $view:expr;)* })*) => {
        $($(
            pub fn $name($($arg: $type),*) -> AnyView {
                show(fetch::$name(), move |view| view($($arg),*))
            }
        )*)*

        /// Fetches what the server has rendered at this address, since hydration cannot wait.
        pub async fn prepare_to_hydrate(address: &str) {
            let mut needed = Vec::new();
            $(if address.contains($address) {
                $(needed.push(fetch::$name().map(drop).boxed_local());)*
            })*
            join_all(needed).await;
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
    accounts at "/s" {
        fn sign_in() = || crate::accounts::SignInPage().into_any();
        fn setup() = || crate::accounts::SetupPage().into_any();
    }
    approvals at "/approvals" {
        fn approvals() = || crate::approvals::ApprovalsPage().into_any();
    }
    settings at "/settings" {
        fn profile() = || crate::settings::ProfilePage().into_any();
        fn providers() = || crate::settings::ProvidersPage().into_any();
        fn projects() = || crate::settings::ProjectsPage().into_any();
        fn project() = || crate::settings::ProjectPage().into_any();
        fn organization() = || crate::settings::OrganizationPage().into_any();
        fn mail() = || crate::settings::MailPage().into_any();
        fn github() = || crate::settings::GitHubPage().into_any();
        fn api_keys() = || crate::settings::ApiKeysPage().into_any();
    }
}

fn show<V: Copy + Send + Sync + 'static>(
    fetch: impl Future<Output = Result<V, NotFetched>> + 'static,
    render: impl Fn(V) -> AnyView + Send + Sync + 'static,
) -> AnyView {
    let mut fetch = fetch.boxed_local();
    if let Some(Ok(view)) = (&mut fetch).now_or_never() {
        return render(view);
    }
    let fetched = RwSignal::new(None);
    spawn_local(async move {
        match fetch.await.ok() {
            Some(view) => _ = fetched.try_set(Some(view)),
            // The server may be a newer release by now, with other chunks. Drafts survive this.
            None => _ = window().location().reload(),
        }
    });
    (move || fetched.get().map(|view| untrack(|| render(view)))).into_any()
}
