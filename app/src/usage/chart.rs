//! Bars, drawn in HTML so that their figures stay text.

use leptos::prelude::*;
use ongoing_types::{UsageMeasure, UsageRow};

use super::money;
use crate::ui::format;

pub fn by_day(days: &[UsageRow], measure: UsageMeasure) -> AnyView {
    let scale = Scale::of(days, measure);
    let column = |day: &UsageRow| {
        view! {
            <li>
                <span class="reading">{date(&day.key)} " · " <b>{figure(day, measure)}</b></span>
                <i style=scale.share(day)></i>
            </li>
        }
    };
    let peak = days.iter().find(|day| amount(day, measure) == scale.largest);
    let ends =
        [days.first(), days.last()].map(|day| view! { <span>{day.map(|it| date(&it.key))}</span> });
    view! {
        <div class="day-chart">
            <small class="peak">{peak.map(|day| figure(day, measure))}</small>
            <ol>{days.iter().map(column).collect_view()}</ol>
            <small class="ends" aria-hidden="true">{ends}</small>
        </div>
    }
    .into_any()
}

/// `parts` gives a row's name, and its button.
pub fn ranking(
    title: &'static str,
    rows: &[UsageRow],
    measure: UsageMeasure,
    parts: &dyn Fn(&UsageRow) -> (AnyView, Option<AnyView>),
) -> AnyView {
    let scale = Scale::of(rows, measure);
    let line = |row: &UsageRow| {
        let (name, action) = parts(row);
        view! {
            <li>
                <div>
                    <span class="truncate">{name}</span>
                    <b>{figure(row, measure)}</b>
                    <span class="bar"><i style=scale.share(row)></i></span>
                </div>
                {action}
            </li>
        }
    };
    let lines = rows.iter().map(line).collect_view();
    (!rows.is_empty())
        .then(|| view! { <section class="card ranking" aria-label=title><h3>{title}</h3> <ol>{lines}</ol></section> })
        .into_any()
}

pub fn figure(row: &UsageRow, measure: UsageMeasure) -> String {
    match measure {
        UsageMeasure::Cost if row.cost_usd == 0.0 && row.unpriced_requests > 0 => "No price".into(),
        UsageMeasure::Cost => money(row.cost_usd),
        _ => format::compact(amount(row, measure) as u64),
    }
}

/// The style of a bar that fills this much of its room. Anything at all shows.
pub fn filled(part: f64, whole: f64) -> String {
    let percent = if part > 0.0 { (100.0 * part / whole).clamp(1.0, 100.0) } else { 0.0 };
    format!("--share:{}%", percent.round() as u32)
}

struct Scale {
    measure: UsageMeasure,
    largest: f64,
}

impl Scale {
    fn of(rows: &[UsageRow], measure: UsageMeasure) -> Self {
        Self { measure, largest: rows.iter().map(|row| amount(row, measure)).fold(0.0, f64::max) }
    }

    fn share(&self, row: &UsageRow) -> String {
        filled(amount(row, self.measure), self.largest)
    }
}

fn amount(row: &UsageRow, measure: UsageMeasure) -> f64 {
    match measure {
        UsageMeasure::Tokens => (row.input_tokens + row.output_tokens) as f64,
        UsageMeasure::Cost => row.cost_usd,
        UsageMeasure::Requests => row.requests as f64,
    }
}

/// `2030-01-31` as `Jan 31`.
fn date(key: &str) -> String {
    const MONTHS: &str = "   JanFebMarAprMayJunJulAugSepOctNovDec";
    let number = |place| key.get(place).and_then(|it: &str| it.parse().ok()).unwrap_or(0_usize);
    let month = MONTHS.get(3 * number(5..7)..3 * number(5..7) + 3).unwrap_or_default();
    format!("{month} {}", number(8..10))
}
