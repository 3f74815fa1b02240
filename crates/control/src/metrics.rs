//! What an operator watches. Counters are raised where things happen, and gauges are read here when
//! they are asked for. No label holds an id, so their number stays small.

use metrics::{describe_counter, describe_gauge, describe_histogram, gauge};

use crate::{Control, Result, store::Sql};

pub(crate) const EVENTS: &str = "ongoing_events_total";
pub(crate) const TURNS: &str = "ongoing_turns_total";
pub(crate) const MODEL_REQUESTS: &str = "ongoing_model_requests_total";
pub(crate) const COMMIT_SECONDS: &str = "ongoing_database_commit_seconds";
const FREE_SLOTS: &str = "ongoing_sandbox_slots_free";

/// Gauges that count rows, each through an index: name, meaning and query.
const COUNTS: [(&str, &str, &str); 5] = [
    (
        "ongoing_threads_awake",
        "Threads that have a sandbox, or wait for one.",
        "SELECT COUNT(*) FROM threads WHERE state IN ('starting', 'live') AND spare = 0",
    ),
    (
        "ongoing_turns_running",
        "Turns under way.",
        "SELECT COUNT(turn_id) FROM threads WHERE state IN ('starting', 'live')",
    ),
    (
        "ongoing_permissions_open",
        "Permission requests that wait for an answer.",
        "SELECT COUNT(*) FROM permissions WHERE expires_at IS NOT NULL",
    ),
    (
        "ongoing_decisions_open",
        "Decisions that wait for an answer.",
        "SELECT COUNT(*) FROM decisions WHERE expires_at IS NOT NULL",
    ),
    ("ongoing_mail_waiting", "Mails that are not sent yet.", "SELECT COUNT(*) FROM mail_queue"),
];

pub fn describe() {
    describe_counter!(EVENTS, "Events stored.");
    describe_counter!(MODEL_REQUESTS, "Requests to models that ended.");
    describe_counter!(TURNS, "Turns that ended.");
    describe_histogram!(COMMIT_SECONDS, "Time to commit a batch of transactions.");
    describe_gauge!(FREE_SLOTS, "How many more sandboxes a region has room for.");
    for (name, meaning, _) in COUNTS {
        describe_gauge!(name, meaning);
    }
}

pub async fn measure(control: &Control) -> Result<()> {
    for region in &control.options.regions {
        let free = region.slots.available_permits();
        gauge!(FREE_SLOTS, "region" => region.id.clone()).set(free as f64);
    }
    let mut db = control.store.read().await?;
    for (name, _, query) in COUNTS {
        let (count,): (i64,) = Sql::new(query).one(&mut db).await?;
        gauge!(name).set(count as f64);
    }
    Ok(())
}
