//! The usage page: what went through the gateway, with its prices and budgets.

mod budgets;
mod chart;
mod overview;
mod prices;
mod requests;

use leptos::prelude::*;
use leptos_router::hooks::use_location;

use crate::{
    settings::heading,
    ui::*,
    workspace::{self, page_header},
};

struct Tab {
    path: &'static str,
    title: &'static str,
    view: fn() -> AnyView,
}

const TABS: [Tab; 4] = [
    Tab { path: "/usage", title: "Overview", view: overview::view },
    Tab { path: "/usage/requests", title: "Requests", view: requests::view },
    Tab { path: "/usage/budgets", title: "Budgets", view: budgets::view },
    Tab { path: "/usage/prices", title: "Prices", view: prices::view },
];

pub fn page() -> AnyView {
    workspace::page(|| {
        // The page stays in view until the next has its data, and keeps its tab meanwhile.
        let path = use_location().pathname;
        let shown = Memo::new(move |last: Option<&String>| match path.get() {
            path if TABS.iter().any(|tab| tab.path == path) => path,
            _ => last.cloned().unwrap_or_default(),
        });
        keyed(shown.into(), |path| {
            frame(TABS.iter().find(|tab| tab.path == path).unwrap_or(&TABS[0]))
        })
    })
}

fn frame(current: &Tab) -> AnyView {
    set_title("Usage");
    let link = |tab: &Tab| {
        let here = (tab.path == current.path).then_some("page");
        view! { <a href=tab.path aria-current=here>{tab.title}</a> }
    };
    view! {
        {page_header(view! { <h1>"Usage"</h1> }.into_any())}
        <div class="usage-page">
            <div class="column">
                <nav class="tabs" aria-label="Usage">{TABS.iter().map(link).collect_view()}</nav>
                {(current.view)()}
            </div>
        </div>
    }
    .into_any()
}

/// A request or a token can cost far less than a cent.
fn money(usd: f64) -> String {
    match (usd * 1e4).round() as u64 {
        0 if usd > 0.0 => "<$0.0001".to_owned(),
        parts @ ..10_000 if parts % 100 > 0 => {
            format!("$0.{parts:04}").trim_end_matches('0').into()
        }
        _ => format::dollars(usd),
    }
}

/// An optional amount, as a field holds it.
fn typed(amount: Option<impl ToString>) -> String {
    amount.map(|amount| amount.to_string()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_amounts_keep_their_digits() {
        assert_eq!(
            [0.0, 0.00001, 0.0005, 0.075, 0.3, 12.345].map(money),
            ["$0.00", "<$0.0001", "$0.0005", "$0.075", "$0.30", "$12.35"]
        );
    }
}
