//! The pages before the workspace, which nobody has to be signed in for.

mod invitation;
mod reset;
mod setup;
mod sign_in;

pub use invitation::InvitationPage;
use leptos::prelude::*;
use ongoing_types::ApiError;
pub use reset::ResetPage;
use serde::{Serialize, de::DeserializeOwned};
pub use setup::SetupPage;
pub use sign_in::SignInPage;

use crate::{json, ui::*};

/// A page without the sidebar.
pub fn lone_page(title: &'static str, lead: &'static str, content: AnyView) -> AnyView {
    set_title(title);
    view! {
        <main class="lone">
            <div>
                <span class="logo">{icon(Icon::LOGO)}</span>
                <h1>{title}</h1>
                <p class="muted">{lead}</p>
                {content}
            </div>
        </main>
    }
    .into_any()
}

/// A part of such a page that the server renders with an answer of the API.
fn with_answer<T, F>(
    load: impl Fn() -> F + Send + Sync + 'static,
    show: impl Fn(Result<T, ApiError>) -> AnyView + Clone + Send + Sync + 'static,
) -> AnyView
where
    T: Clone + Serialize + DeserializeOwned + Send + Sync + 'static,
    F: Future<Output = Result<T, ApiError>> + Send + 'static,
{
    let answer = Resource::<_, json::Codec>::new_with_options(|| (), move |()| load(), false);
    let content = move || answer.get().map(|answer| untrack(|| show(answer)));
    view! { <Suspense>{dynamic(content.clone())}</Suspense> }.into_any()
}

/// In place of the form behind a link that no longer works.
fn refused(error: ApiError, path: &'static str, way_on: &'static str) -> AnyView {
    let link = view! { <a class="button" rel="external" href=path>{way_on}</a> };
    (notice(Tone::Warning, error.message, None), link).into_any()
}

fn new_password_field(label: &'static str) -> AnyView {
    let hint = "At least 8 characters.";
    view! { <Field label name="password" kind="password" autocomplete="new-password" hint required=true /> }.into_any()
}

pub fn revoke_keys_field(checked: bool) -> AnyView {
    let hint = "Otherwise they keep working, also for anyone else who has one.";
    checkbox("Also revoke my API keys", "revokeApiKeys", hint, checked)
}
