//! The limits on apps, which the operator can change, and the counting of calls against them.

use std::time::Duration;

use ongoing_types::{ApiError, AppId, ErrorCode, Plan, Timestamp, TriggerMode};
use serde::Deserialize;

use crate::{Control, Result, store::Tx};

/// The longest window, and so how long a call is remembered.
pub(crate) const DAY: Duration = Duration::from_hours(24);

/// Each is for one app.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub run_hooks_per_minute: ByPlan,
    pub run_hooks_per_hour: ByPlan,
    pub ingest_hooks_per_minute: ByPlan,
    pub ingest_hooks_per_hour: ByPlan,
    pub mails_per_day: ByPlan,
    pub run_minutes: u32,
    pub queued_runs: u32,
    /// What may be accepted and not yet in the workspace.
    pub waiting_ingests: u32,
    pub waiting_mib: u32,
    pub payload_kib: u32,
    pub upload_mib: u32,
    pub published_files: u32,
    pub published_file_mib: u32,
    pub published_mib: u32,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged, expecting = "expected a number, or a table of numbers for free, plus and pro")]
pub enum ByPlan {
    Same(u32),
    Each { free: u32, plus: u32, pro: u32 },
}

#[derive(Clone, Copy)]
pub(crate) enum Rate {
    Trigger(TriggerMode),
    Mail,
    /// Counted apart, so that the agent's own mails cannot crowd it out.
    FailureNotice,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            run_hooks_per_minute: ByPlan::Same(5),
            run_hooks_per_hour: ByPlan::Each { free: 20, plus: 100, pro: 500 },
            ingest_hooks_per_minute: ByPlan::Same(60),
            ingest_hooks_per_hour: ByPlan::Each { free: 200, plus: 1_000, pro: 5_000 },
            mails_per_day: ByPlan::Each { free: 10, plus: 50, pro: 200 },
            run_minutes: 15,
            queued_runs: 50,
            waiting_ingests: 5_000,
            waiting_mib: 500,
            payload_kib: 32,
            upload_mib: 50,
            published_files: 50,
            published_file_mib: 10,
            published_mib: 50,
        }
    }
}

impl ByPlan {
    fn on(self, plan: Plan) -> u32 {
        match (self, plan) {
            (Self::Same(limit), _)
            | (Self::Each { free: limit, .. }, Plan::Free)
            | (Self::Each { plus: limit, .. }, Plan::Plus)
            | (Self::Each { pro: limit, .. }, Plan::Pro) => limit,
        }
    }
}

/// Counts a call, unless it is one too many. The windows slide.
pub(crate) async fn count(control: &Control, tx: &mut Tx, app: &AppId, rate: Rate) -> Result<()> {
    let (limits, now) = (&control.options.limits, control.now());
    let hourly = |per_minute, per_hour| {
        vec![
            (per_hour, Duration::from_hours(1), "an hour"),
            (per_minute, Duration::from_mins(1), "a minute"),
        ]
    };
    let (kind, windows) = match rate {
        Rate::Trigger(TriggerMode::Run) => {
            ("runs", hourly(limits.run_hooks_per_minute, limits.run_hooks_per_hour))
        }
        Rate::Trigger(TriggerMode::Ingest) => {
            ("ingests", hourly(limits.ingest_hooks_per_minute, limits.ingest_hooks_per_hour))
        }
        Rate::Mail => ("mails", vec![(limits.mails_per_day, DAY, "a day")]),
        Rate::FailureNotice => ("failure notices", vec![(limits.mails_per_day, DAY, "a day")]),
    };
    let query = sql!(
        "SELECT plan, (SELECT COALESCE(MAX(number), 0) FROM app_calls WHERE app_id = $1 AND kind = $2)
         FROM apps JOIN threads ON threads.id = thread_id JOIN orgs ON orgs.id = org_id
         WHERE apps.id = $1",
        app,
        kind
    );
    let (plan, latest): (Plan, i64) = query.one(tx).await?;

    let mut refusal: Option<ApiError> = None;
    for (limit, window, period) in windows {
        let limit = limit.on(plan);
        // The window is full if it still holds the call that was made `limit` calls ago.
        let oldest = sql!(
            "SELECT made_at FROM app_calls WHERE app_id = $1 AND kind = $2 AND number = $3",
            app,
            kind,
            latest + 1 - i64::from(limit)
        );
        let has_had_enough = latest >= i64::from(limit);
        let oldest: Option<(Timestamp,)> =
            if has_had_enough { oldest.optional(tx).await? } else { None };
        let oldest = if limit == 0 { Some(now) } else { oldest.map(|(time,)| time) };
        let wait = oldest.map(|oldest| (oldest + window).since(now).as_millis().div_ceil(1000));
        let seconds = wait.unwrap_or_default() as u64;
        if seconds > refusal.as_ref().and_then(|it| it.retry_after_seconds).unwrap_or_default() {
            let error = ErrorCode::RateLimited.because(format!(
                "An app on the {plan} plan gets {limit} {kind} {period}. Try again in {seconds} seconds."
            ));
            refusal = Some(error.retry_after(seconds));
        }
    }
    if let Some(refusal) = refusal {
        return Err(refusal.into());
    }
    let call = sql!("INSERT INTO app_calls VALUES ($1, $2, $3, $4)", app, kind, latest + 1, now);
    call.run(tx).await.map(drop)
}
