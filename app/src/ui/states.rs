//! How a view says that it is loading, is empty or has something to tell.

use leptos::prelude::*;
use ongoing_types::ApiError;

use super::{Icon, button, dynamic, icon};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    Neutral,
    Good,
    Warning,
    Danger,
}

impl Tone {
    fn class(self) -> &'static str {
        match self {
            Self::Neutral => "neutral",
            Self::Good => "good",
            Self::Warning => "warning",
            Self::Danger => "danger",
        }
    }
}

pub fn badge(tone: Tone, text: &str) -> AnyView {
    view! { <span class=format!("badge {}", tone.class())>{text.to_owned()}</span> }.into_any()
}

/// How many things wait somewhere. It is hidden while there are none.
pub fn counter(count: Signal<u32>) -> AnyView {
    let text = move || match count.get() {
        0 => String::new(),
        count @ 1..100 => count.to_string(),
        _ => "99+".to_owned(),
    };
    view! { <span class="counter" hidden=move || count.get() == 0>{dynamic(text)}</span> }
        .into_any()
}

pub fn notice(tone: Tone, text: String, action: Option<AnyView>) -> AnyView {
    let urgent = tone == Tone::Danger;
    view! {
        <div class=format!("notice {}", tone.class()) role=if urgent { "alert" } else { "status" }>
            {icon(if urgent { Icon::ALERT } else { Icon::INFO })}
            <p>{prose(&text)}</p>
            {action}
        </div>
    }
    .into_any()
}

/// Text in which pairs of backticks mark code, as in the server's messages.
pub fn prose(text: &str) -> Vec<AnyView> {
    let parts = Vec::from_iter(text.split('`'));
    let parts = if parts.len().is_multiple_of(2) { vec![text] } else { parts };
    let show = |(index, part): (usize, &str)| match index % 2 {
        0 => part.to_owned().into_any(),
        _ => view! { <code>{part.to_owned()}</code> }.into_any(),
    };
    parts.into_iter().enumerate().filter(|(_, part)| !part.is_empty()).map(show).collect()
}

pub fn spinner() -> AnyView {
    view! { <span class="spinner" aria-hidden="true"></span> }.into_any()
}

pub fn loading() -> AnyView {
    view! { <div class="loading" role="status">{spinner()} "Loading…"</div> }.into_any()
}

pub fn failure(error: ApiError, retry: impl Fn() + Send + 'static) -> AnyView {
    notice(Tone::Danger, error.message, Some(button("small", "Try again", retry)))
}

/// Stands in for a short list among other things.
pub fn hint(text: &'static str) -> AnyView {
    view! { <p class="muted">{text}</p> }.into_any()
}

/// Stands in for a list or a page. `advice` says what to do next.
pub fn empty_state(symbol: Icon, title: &str, advice: &str, action: Option<AnyView>) -> AnyView {
    view! {
        <div class="empty">
            {icon(symbol)}
            <strong>{title.to_owned()}</strong>
            <p>{advice.to_owned()}</p>
            {action}
        </div>
    }
    .into_any()
}
