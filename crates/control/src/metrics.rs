//! What an operator watches. Counters are raised where things happen, and gauges are read here when
//! they are asked for. No label holds an id, so their number stays small.

use metrics::{describe_counter, describe_gauge, describe_histogram, gauge};
use ongoing_types::RegionHealth;

use crate::{Control, Result, regions, store::Sql};

pub(crate) const EVENTS: &str = "ongoing_events_total";
pub(crate) const TURNS: &str = "ongoing_turns_total";
pub(crate) const MODEL_REQUESTS: &str = "ongoing_model_requests_total";
pub(crate) const COMMIT_SECONDS: &str = "ongoing_database_commit_seconds";
pub(crate) const LOCK_SECONDS: &str = "ongoing_database_lock_seconds";
const FREE_SLOTS: &str = "ongoing_sandbox_slots_free";
const CAPACITY: &str = "ongoing_sandbox_capacity";
const QUEUED: &str = "ongoing_sandboxes_queued";
const REACHABLE: &str = "ongoing_region_reachable";
const HEALTHY: &str = "ongoing_region_healthy";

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
    describe_histogram!(LOCK_SECONDS, "Time for which a batch keeps every other writer waiting.");
    describe_gauge!(FREE_SLOTS, "How many more sandboxes a region has room for.");
    describe_gauge!(CAPACITY, "How many sandboxes may run at once in a region.");
    describe_gauge!(QUEUED, "Sandboxes that wait for room in a region.");
    describe_gauge!(REACHABLE, "1 while a region's engine answers this server.");
    describe_gauge!(HEALTHY, "1 while sandboxes can start in a region.");
    for (name, meaning, _) in COUNTS {
        describe_gauge!(name, meaning);
    }
}

pub async fn measure(control: &Control) -> Result<()> {
    for region in regions::describe(control, false).await? {
        for (name, value) in [
            (CAPACITY, region.capacity),
            (FREE_SLOTS, region.capacity - region.used),
            (QUEUED, region.queued),
            (REACHABLE, (region.health != RegionHealth::Unreachable).into()),
            (HEALTHY, (region.health == RegionHealth::Healthy).into()),
        ] {
            gauge!(name, "region" => region.id.clone()).set(value);
        }
    }
    let mut db = control.store.read().await?;
    for (name, _, query) in COUNTS {
        let (count,): (i64,) = Sql::new(query).one(&mut db).await?;
        gauge!(name).set(count as f64);
    }
    Ok(())
}
