//! The ways to call an app from outside, each with a command to copy.

use leptos::prelude::*;
use ongoing_types::*;

use super::{Card, curl, section, tokens};
use crate::{api::rest::PREFIX, text::markdown, transcript::disclosure, ui::*};

pub fn view(card: Card) -> AnyView {
    let endpoints = Memo::new(move |_| card.app.get().endpoints);
    let list = each(move || endpoints.get(), |it| format!("{it:?}"), move |it| endpoint(card, it));
    view! { <div hidden=move || endpoints.read().is_empty()>{section("Triggers", list)}</div> }
        .into_any()
}

pub fn by_hand(card: Card) -> AnyView {
    let origin = window().location().origin().unwrap_or_default();
    let url =
        card.call(|thread, app| format!("{origin}{PREFIX}/agents/threads/{thread}/apps/{app}/run"));
    view! {
        {command(&curl::by_hand(&url))}
        <p class="step-note">"It takes one of your " <a href="/settings/api-keys">"API keys"</a> "."</p>
    }
    .into_any()
}

pub fn command(command: &str) -> AnyView {
    view! { <div class="wrapped" inner_html=markdown::code_block(command, "shell")></div> }
        .into_any()
}

fn endpoint(card: Card, endpoint: AppEndpoint) -> AnyView {
    let AppEndpoint { kind, name, mode, dir, docs, schema, max_bytes, .. } = endpoint.clone();
    let (label, what) = match kind {
        TriggerType::Upload => ("Upload", "file"),
        _ => ("Webhook", "JSON payload"),
    };
    let effect = match (mode, dir) {
        (TriggerMode::Ingest, Some(dir)) => format!("is stored in {dir}, and starts no run"),
        (_, Some(dir)) => format!("is stored in {dir}, and starts a run"),
        (_, None) => "starts a run".to_owned(),
    };
    let schema = schema.map(|schema| {
        let html = markdown::code_block(&schema, "json");
        let details = move || view! { <div inner_html=html.clone()></div> }.into_any();
        view! { <div>{disclosure("Schema".into_any(), details)}</div> }
    });
    view! {
        <div class="app-trigger" role="group" aria-label=name.clone()>
            <div class="app-head">
                <strong>{name.clone()}</strong>
                {badge(Tone::Neutral, label)}
                <div class="app-actions">{tokens::mint_button(card, endpoint.clone())}</div>
            </div>
            {docs.map(|docs| view! { <p>{docs}</p> })}
            <small>{format!("A {what} of up to {} {effect}.", format::byte_limit(max_bytes))}</small>
            {command(&curl::fire(&endpoint, None))}
            {schema}
            {tokens::view(card, name.clone())}
        </div>
    }
    .into_any()
}
