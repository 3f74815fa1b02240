//! Daily totals, from which reports and budgets are worked out however many requests there were.

use std::{collections::HashMap, ops::AddAssign};

use ongoing_types::{ModelRequest, OrgId, UsageMeasure, UsageRow};

use super::{day_of, to_micros, to_usd};
use crate::{Result, store::Connection};

/// The columns of [`Totals`], summed. PostgreSQL's sum of BIGINTs is of another type.
pub const SUMS: &str = "
    CAST(COALESCE(SUM(requests), 0) AS BIGINT) AS requests,
    CAST(COALESCE(SUM(failed), 0) AS BIGINT) AS failed,
    CAST(COALESCE(SUM(unpriced), 0) AS BIGINT) AS unpriced,
    CAST(COALESCE(SUM(input_tokens), 0) AS BIGINT) AS input_tokens,
    CAST(COALESCE(SUM(cached_tokens), 0) AS BIGINT) AS cached_tokens,
    CAST(COALESCE(SUM(output_tokens), 0) AS BIGINT) AS output_tokens,
    CAST(COALESCE(SUM(micro_usd), 0) AS BIGINT) AS micro_usd";

#[derive(Clone, Copy, Default, sqlx::FromRow)]
pub struct Totals {
    requests: i64,
    failed: i64,
    unpriced: i64,
    input_tokens: i64,
    cached_tokens: i64,
    output_tokens: i64,
    pub micro_usd: i64,
}

impl Totals {
    pub fn of(request: &ModelRequest) -> Self {
        let is_billed = request.provider_id.is_some() && request.input_tokens > 0;
        Self {
            requests: 1,
            failed: request.error.is_some().into(),
            unpriced: (is_billed && request.cost_usd.is_none()).into(),
            input_tokens: request.input_tokens as i64,
            cached_tokens: request.cached_input_tokens as i64,
            output_tokens: request.output_tokens as i64,
            micro_usd: request.cost_usd.map_or(0, to_micros),
        }
    }

    pub fn tokens(&self) -> i64 {
        self.input_tokens + self.output_tokens
    }

    /// Sorts as [`ranking`] does.
    pub fn rank(&self, measure: UsageMeasure) -> (i64, i64) {
        match measure {
            UsageMeasure::Tokens => (self.tokens(), 0),
            UsageMeasure::Cost => (self.micro_usd, self.tokens()),
            UsageMeasure::Requests => (self.requests, 0),
        }
    }

    pub fn view(&self, key: String, name: Option<String>) -> UsageRow {
        UsageRow {
            key,
            name,
            requests: self.requests as u64,
            failed_requests: self.failed as u64,
            unpriced_requests: self.unpriced as u64,
            input_tokens: self.input_tokens as u64,
            cached_input_tokens: self.cached_tokens as u64,
            output_tokens: self.output_tokens as u64,
            cost_usd: to_usd(self.micro_usd),
        }
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, more: Self) {
        self.requests += more.requests;
        self.failed += more.failed;
        self.unpriced += more.unpriced;
        self.input_tokens += more.input_tokens;
        self.cached_tokens += more.cached_tokens;
        self.output_tokens += more.output_tokens;
        self.micro_usd += more.micro_usd;
    }
}

/// Orders groups of rows, the largest first.
pub fn ranking(measure: UsageMeasure) -> &'static str {
    match measure {
        UsageMeasure::Tokens => "SUM(input_tokens + output_tokens) DESC",
        UsageMeasure::Cost => "SUM(micro_usd) DESC, SUM(input_tokens + output_tokens) DESC",
        UsageMeasure::Requests => "SUM(requests) DESC",
    }
}

/// A request for no model, such as one for the list of them, is not counted.
pub async fn add(db: &mut Connection, org: &OrgId, requests: &[&ModelRequest]) -> Result<()> {
    let mut rows: HashMap<_, Totals> = HashMap::new();
    for request in requests {
        let Some(model) = &request.model else { continue };
        let thread = request.thread_id.as_ref().map_or("", |id| id.as_str());
        let app = request.app_id.as_ref().map_or("", |id| id.as_str());
        *rows.entry((day_of(request.ts), model, thread, app)).or_default() += Totals::of(request);
    }
    for ((day, model, thread, app), totals) in rows {
        sql!(
            "INSERT INTO usage_days AS kept VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)
             ON CONFLICT (org_id, day, model, thread_id, app_id) DO UPDATE SET
                 requests = kept.requests + $6, failed = kept.failed + $7, unpriced = kept.unpriced + $8,
                 input_tokens = kept.input_tokens + $9, cached_tokens = kept.cached_tokens + $10,
                 output_tokens = kept.output_tokens + $11, micro_usd = kept.micro_usd + $12",
            org,
            day,
            model,
            thread,
            app,
            totals.requests,
            totals.failed,
            totals.unpriced,
            totals.input_tokens,
            totals.cached_tokens,
            totals.output_tokens,
            totals.micro_usd,
        )
        .run(db)
        .await?;
    }
    Ok(())
}
