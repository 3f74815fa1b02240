//! Buttons. A style is a list of classes: `primary`, `danger`, `quiet`, `small`.

use std::time::Duration;

use leptos::{ev::MouseEvent, prelude::*};
use web_sys::Element;

use super::{Icon, icon};
use crate::browser;

pub fn button(style: &str, label: &str, press: impl Fn() + Send + 'static) -> AnyView {
    labelled_button(format!("button {style}"), label.to_owned(), Box::new(press))
}

/// The label is its tooltip, and its name to a screen reader.
pub fn icon_button(symbol: Icon, label: &str, press: impl Fn() + Send + 'static) -> AnyView {
    symbol_button(symbol, label, Box::new(move |_| press()))
}

/// Opens another site in a new tab. Only a web address is followed.
pub fn outside_link(class: &'static str, label: &'static str, url: String) -> AnyView {
    let url = Some(url).filter(|url| url.starts_with("http"));
    view! { <a class=class href=url target="_blank" rel="noopener noreferrer">{label}</a> }
        .into_any()
}

pub fn copy_button(label: &str, text: impl Fn() -> String + Send + 'static) -> AnyView {
    let press = move |event: MouseEvent| {
        if let Some(button) = browser::closest(&event, "button") {
            copy_and_confirm(button, &text());
        }
    };
    symbol_button(Icon::COPY, label, Box::new(press))
}

/// Serves the buttons in code blocks, which are HTML text and have no handlers of their own.
pub(super) fn copy_code_block(event: MouseEvent) {
    let Some(button) = browser::closest(&event, "[data-copy]") else { return };
    let code = browser::closest(&event, ".code").and_then(|block| browser::find(&block, "pre"));
    copy_and_confirm(button, &code.and_then(|code| code.text_content()).unwrap_or_default());
}

fn copy_and_confirm(button: Element, text: &str) {
    browser::copy(text);
    button.set_inner_html(&Icon::CHECK.html());
    set_timeout(move || button.set_inner_html(&Icon::COPY.html()), Duration::from_millis(1500));
}

fn labelled_button(class: String, label: String, press: Box<dyn Fn() + Send>) -> AnyView {
    view! { <button type="button" class=class on:click=move |_| press()>{label}</button> }
        .into_any()
}

fn symbol_button(symbol: Icon, label: &str, press: Box<dyn Fn(MouseEvent) + Send>) -> AnyView {
    let (label, title) = (label.to_owned(), label.to_owned());
    view! {
        <button type="button" class="icon-button" aria-label=label title=title on:click=press>
            {icon(symbol)}
        </button>
    }
    .into_any()
}
