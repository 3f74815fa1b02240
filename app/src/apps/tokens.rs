//! The tokens of an app's triggers. Each is shown once: when it is minted, or revealed.

use futures::TryFutureExt;
use leptos::prelude::*;
use ongoing_types::*;

use super::{Card, changes, curl, triggers::command};
use crate::{
    api,
    settings::{entry, list, reveal_with},
    thread::OpenThread,
    ui::*,
};

pub fn view(card: Card, trigger: String) -> AnyView {
    let show = move |page: Page<AppToken>| {
        let own = page.items.into_iter().filter(|token| token.trigger == trigger);
        let entries = own.map(|it| token(card, it)).collect();
        list(entries, || hint("It has no token, so nothing can call it yet."))
    };
    loaded(move || card.load(api::list_app_tokens), show)
}

pub fn mint_button(card: Card, endpoint: AppEndpoint) -> AnyView {
    let mint = move || {
        let (endpoint, trigger) = (endpoint.clone(), endpoint.name.clone());
        let call = card.call(|thread, app| api::mint_app_token(thread, app, NewToken { trigger }));
        // Not left to `done`, which is skipped if the person has moved on.
        let call = call.map_ok(move |minted| show(card.ui.dialogs, minted, Some(endpoint)));
        card.task.run(call, move |()| card.changed.notify());
    };
    card.controls(move || button("small", "New token", mint.clone()))
}

/// For the chat's row about a token that the agent minted, or what has become of that token.
pub fn reveal_button(open: OpenThread, ids: StoredValue<(AppId, TokenId)>) -> AnyView {
    let (changed, ui, task) = (changes(open), Ui::get(), Task::default());
    let load = move || {
        changed.track();
        let (app, id) = ids.get_value();
        let thread = open.id();
        async move {
            if api::list_apps(thread.clone()).await?.items.iter().all(|it| it.id != app) {
                return Ok(None);
            }
            let tokens = api::list_app_tokens(thread, app).await?.items;
            Ok(tokens.iter().find(|it| it.id == id).map(|it| it.revealable))
        }
    };
    let press = move || {
        let (app, token) = ids.get_value();
        task.run(reveal(ui.dialogs, open.id(), app, token), move |()| changed.notify());
    };
    effect(move || task.error.get().iter().for_each(|error| ui.toasts.report(error)));
    loaded(load, move |revealable| match revealable {
        Some(true) => button("small", "Reveal once", press),
        Some(false) => badge(Tone::Neutral, "Revealed"),
        None => badge(Tone::Neutral, "Revoked"),
    })
}

fn token(card: Card, token: AppToken) -> AnyView {
    let AppToken { id, hint, revealable, created_at, last_used_at, .. } = token;
    let name = format!("{hint}…");
    let used = match last_used_at {
        Some(time) => (" · Last used ", local_time(time)).into_any(),
        None => " · Never used".into_any(),
    };
    let (revealed, label, title) =
        (id.clone(), format!("Revoke {name}"), format!("Revoke {name}?"));
    let press =
        move || card.change(|thread, app| reveal(card.ui.dialogs, thread, app, revealed.clone()));
    let revoke = move || {
        let (id, consequence) = (id.clone(), "Whatever uses this token stops working at once.");
        let question = Confirmation { title: title.clone(), consequence, verb: "Revoke" };
        card.confirm(question, move |thread, app| api::revoke_app_token(thread, app, id.clone()));
    };
    let actions = (
        (revealable && card.open.is_mine()).then(|| button("quiet small", "Reveal once", press)),
        card.brakes(move || icon_button(Icon::TRASH, &label, revoke.clone())),
    );
    let detail = ("Created ", local_time(created_at), used);
    entry(&name, ().into_any(), detail.into_any(), actions.into_any())
}

async fn reveal(
    dialogs: Dialogs,
    thread: ThreadId,
    app: AppId,
    token: TokenId,
) -> Result<(), ApiError> {
    // First, so that nothing can fail once the token has had its one showing.
    let endpoints = api::get_app(thread.clone(), app.clone()).await?.endpoints;
    let minted = api::reveal_app_token(thread, app, token).await?;
    let endpoint = endpoints.into_iter().find(|endpoint| endpoint.name == minted.trigger);
    show(dialogs, minted, endpoint);
    Ok(())
}

fn show(dialogs: Dialogs, minted: MintedToken, endpoint: Option<AppEndpoint>) {
    let MintedToken { trigger, token, .. } = minted;
    dialogs.open(&format!("The token for “{trigger}”"), move || {
        let example = endpoint.as_ref().map(|it| command(&curl::fire(it, Some(&token))));
        reveal_with(&token, "token", "It can fire only this trigger.", example)
    });
}
