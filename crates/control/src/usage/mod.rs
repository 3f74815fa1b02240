//! What went through the gateway, what it cost, and the caps on that.

pub mod budgets;
pub mod prices;
pub mod report;
pub mod requests;

mod caps;
mod ledger;
mod totals;

use ongoing_types::Timestamp;

pub use ledger::flush;
pub(crate) use ledger::{Ledger, admit, start};

const DAY_MILLIS: i64 = 24 * 60 * 60 * 1000;
/// Money is summed in millionths of a dollar.
const MICROS_PER_USD: f64 = 1e6;

fn day_of(time: Timestamp) -> i64 {
    time.0.div_euclid(DAY_MILLIS)
}

fn date_of(day: i64) -> time::Date {
    time::OffsetDateTime::UNIX_EPOCH.date().saturating_add(time::Duration::days(day))
}

fn to_micros(usd: f64) -> i64 {
    (usd * MICROS_PER_USD).round() as i64
}

fn to_usd(micros: i64) -> f64 {
    micros as f64 / MICROS_PER_USD
}
