//! A button that opens a list of actions or choices.

use std::sync::Arc;

use leptos::{ev::KeyboardEvent, html, prelude::*};

use super::{Handler, Icon, dynamic, icon};
use crate::browser;

#[derive(Clone)]
pub enum MenuEntry {
    Item(MenuItem),
    Note(String),
    Separator,
}

#[derive(Clone)]
pub struct MenuItem {
    label: String,
    hint: Option<String>,
    icon: Option<Icon>,
    chosen: Option<bool>,
    danger: bool,
    press: Handler,
}

impl MenuItem {
    pub fn new(label: &str, press: impl Fn() + Send + Sync + 'static) -> Self {
        let press = Arc::new(press);
        Self { label: label.to_owned(), hint: None, icon: None, chosen: None, danger: false, press }
    }

    pub fn hint(self, hint: &str) -> Self {
        Self { hint: Some(hint.to_owned()), ..self }
    }

    pub fn icon(self, icon: Icon) -> Self {
        Self { icon: Some(icon), ..self }
    }

    /// Makes it one of several choices.
    pub fn chosen(self, chosen: bool) -> Self {
        Self { chosen: Some(chosen), ..self }
    }

    pub fn danger(self) -> Self {
        Self { danger: true, ..self }
    }
}

impl From<MenuItem> for MenuEntry {
    fn from(item: MenuItem) -> Self {
        Self::Item(item)
    }
}

#[component]
pub fn Menu(
    /// What the menu is about, which a screen reader says before the button's content.
    label: &'static str,
    /// The button's class.
    style: &'static str,
    #[prop(into)] entries: Callback<(), Vec<MenuEntry>>,
    children: Children,
) -> AnyView {
    let open = RwSignal::new(false);
    let trigger = NodeRef::<html::Button>::new();
    let panel = NodeRef::<html::Div>::new();
    let close = move || {
        open.set(false);
        _ = trigger.get_untracked().map(|trigger| trigger.focus());
    };
    Effect::new(move |_| {
        let (panel, trigger) = (panel.get()?, trigger.get_untracked()?);
        place(&panel, &trigger);
        let chosen = browser::find(&panel, "[aria-checked=true]");
        chosen.or_else(|| browser::find(&panel, "button"))?.focus().ok()
    });
    let on_key = move |event: KeyboardEvent| {
        match event.key().as_str() {
            "Tab" => return close(),
            "Escape" => close(),
            key => _ = panel.get_untracked().map(|panel| move_focus(&panel, key)),
        }
        if !matches!(event.key().as_str(), "Enter" | " ") {
            event.prevent_default();
        }
    };
    let list = move || {
        let close: Handler = Arc::new(close);
        entries.run(()).into_iter().map(|entry| entry_view(entry, close.clone())).collect_view()
    };
    view! {
        <button
            type="button"
            class=style
            title=label
            aria-haspopup="menu"
            aria-expanded=move || open.get().to_string()
            node_ref=trigger
            on:click=move |_| open.set(true)
        >
            <span class="visually-hidden">{label} " "</span>
            {children()}
        </button>
        <Show when=move || open.get()>
            <div class="menu-backdrop" on:click=move |_| close()></div>
            <div class="menu" role="menu" aria-label=label tabindex="0" node_ref=panel on:keydown=on_key>
                {dynamic(list)}
            </div>
        </Show>
    }
    .into_any()
}

fn entry_view(entry: MenuEntry, close: Handler) -> AnyView {
    match entry {
        MenuEntry::Separator => view! { <hr /> }.into_any(),
        MenuEntry::Note(text) => view! { <p class="menu-note">{text}</p> }.into_any(),
        MenuEntry::Item(item) => view! {
            <button
                type="button"
                class="menu-item"
                class:danger=item.danger
                role=if item.chosen.is_some() { "menuitemradio" } else { "menuitem" }
                aria-checked=item.chosen.map(|chosen| chosen.to_string())
                tabindex="-1"
                on:click=move |_| {
                    close();
                    (item.press)();
                }
            >
                {item.icon.map(icon)}
                <span>{item.label} {item.hint.map(|hint| view! { <small>{hint}</small> })}</span>
                {(item.chosen == Some(true)).then(|| icon(Icon::CHECK))}
            </button>
        }
        .into_any(),
    }
}

/// Opens towards the side with more room, and stays inside the window.
fn place(panel: &web_sys::HtmlElement, trigger: &web_sys::Element) {
    const GAP: f64 = 6.0;
    let Some(root) = document().document_element() else { return };
    let (width, height) = (f64::from(root.client_width()), f64::from(root.client_height()));
    let anchor = trigger.get_bounding_client_rect();
    let left = anchor.left().min(width - f64::from(panel.offset_width()) - 2.0 * GAP).max(GAP);
    let (side, offset) = if anchor.top() > height - anchor.bottom() {
        ("bottom", height - anchor.top() + GAP)
    } else {
        ("top", anchor.bottom() + GAP)
    };
    let (left, room, offset) = (left as i32, (height - offset - GAP) as i32, offset as i32);
    _ = panel
        .set_attribute("style", &format!("left:{left}px;{side}:{offset}px;max-height:{room}px"));
}

fn move_focus(panel: &web_sys::Element, key: &str) {
    let items = browser::find_all(panel, "button");
    let last = items.len().saturating_sub(1);
    let current = items.iter().position(|item| item.matches(":focus") == Ok(true));
    let next = match (key, current) {
        ("ArrowDown", Some(index)) if index < last => index + 1,
        ("ArrowUp", Some(index)) if index > 0 => index - 1,
        ("ArrowDown" | "Home", _) => 0,
        ("ArrowUp" | "End", _) => last,
        _ => return,
    };
    _ = items.get(next).map(|item| item.focus());
}
