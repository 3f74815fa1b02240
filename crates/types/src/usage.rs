//! What went through the gateway: requests, their totals, prices and budgets.

use crate::{
    AppId, BudgetId, ErrorCode, GuardrailFinding, PriceId, ProviderId, RequestId, ThreadId,
    Timestamp, UserId,
};

words! {
    UsageMeasure {
        Tokens = "tokens",
        Cost = "cost",
        Requests = "requests",
    }
}

words! {
    /// Days and months are those of UTC.
    BudgetPeriod {
        Day = "day",
        Month = "month",
        Total = "total",
    }
}

answers! {
    /// One request to one provider. Its body is not kept.
    pub struct ModelRequest {
        pub id: RequestId,
        /// When it ended.
        pub ts: Timestamp,
        /// The holder of the API key, or the thread's owner.
        pub user_id: UserId,
        /// Null for direct use.
        pub thread_id: Option<ThreadId>,
        /// The app whose run made it.
        pub app_id: Option<AppId>,
        /// Null for a subscription.
        pub provider_id: Option<ProviderId>,
        pub provider_name: String,
        /// Whether it was sent because an earlier provider had failed.
        pub fallback: bool,
        /// Without `/v1` and the query, like `/messages`.
        pub path: String,
        pub model: Option<String>,
        /// The provider's, or else the gateway's own. 499 if the client left before the answer began.
        pub status: u16,
        /// Also set, with status 200, for an answer that broke off.
        pub error: Option<ErrorCode>,
        /// Until the answer ended.
        pub latency_ms: u64,
        pub first_byte_ms: Option<u64>,
        /// All tokens sent to the model, those read from and written to its cache included.
        pub input_tokens: u64,
        pub cached_input_tokens: u64,
        pub cache_write_tokens: u64,
        pub output_tokens: u64,
        /// The provider did not report all tokens, so they are judged from the sizes.
        pub estimated: bool,
        /// At the price of the time. Null if the model had none.
        pub cost_usd: Option<f64>,
        pub findings: Vec<GuardrailFinding>,
    }

    pub struct UsageReport {
        pub total: UsageRow,
        /// Every day, oldest first.
        pub by_day: Vec<UsageRow>,
        /// These three hold the 50 largest.
        pub by_model: Vec<UsageRow>,
        pub by_thread: Vec<UsageRow>,
        pub by_app: Vec<UsageRow>,
    }

    #[derive(Default)]
    pub struct UsageRow {
        /// A date in UTC, a model, or the id of a thread or an app.
        pub key: String,
        /// Of the thread or app, unless it was deleted.
        pub name: Option<String>,
        pub requests: u64,
        pub failed_requests: u64,
        /// Those to a provider that used tokens and had no price, and so are missing from the cost.
        pub unpriced_requests: u64,
        pub input_tokens: u64,
        pub cached_input_tokens: u64,
        pub output_tokens: u64,
        pub cost_usd: f64,
    }

    /// In US dollars for a million tokens.
    pub struct Price {
        pub id: PriceId,
        pub model: String,
        pub provider_id: Option<ProviderId>,
        pub input_usd: f64,
        pub output_usd: f64,
        pub cached_input_usd: Option<f64>,
        pub cache_write_usd: Option<f64>,
    }

    /// With neither a thread nor an app, it is the organization's.
    pub struct Budget {
        pub id: BudgetId,
        pub thread_id: Option<ThreadId>,
        pub app_id: Option<AppId>,
        /// Of the organization, thread or app.
        pub name: String,
        pub period: BudgetPeriod,
        pub max_usd: Option<f64>,
        /// Input and output together.
        pub max_tokens: Option<u64>,
        pub used_usd: f64,
        pub used_tokens: u64,
        /// Whether it refuses requests now.
        pub reached: bool,
        pub resets_at: Option<Timestamp>,
    }
}

requests! {
    #[derive(Default)]
    pub struct ModelRequestQuery {
        pub thread_id: Option<ThreadId>,
        pub app_id: Option<AppId>,
        pub provider_id: Option<ProviderId>,
        /// Only those with, or without, an `error`.
        pub failed: Option<bool>,
        pub limit: Option<u32>,
        pub cursor: Option<String>,
    }

    #[derive(Default)]
    pub struct UsageQuery {
        /// From 1 to 366. By default 30.
        pub days: Option<u32>,
        /// A time in the last of those days. By default, now.
        pub until: Option<Timestamp>,
        pub thread_id: Option<ThreadId>,
        pub app_id: Option<AppId>,
        /// By default `tokens`.
        pub order_by: Option<UsageMeasure>,
    }

    /// In US dollars for a million tokens.
    pub struct NewPrice {
        /// A `*` at its end stands for any ending. The closest match counts.
        pub model: String,
        /// By default, the price holds at every provider.
        pub provider_id: Option<ProviderId>,
        pub input_usd: f64,
        pub output_usd: f64,
        /// For tokens read from the cache. By default, `inputUsd`.
        pub cached_input_usd: Option<f64>,
        /// By default, `inputUsd`.
        pub cache_write_usd: Option<f64>,
    }

    /// For the organization, unless it names a thread or an app. It needs at least one cap.
    pub struct NewBudget {
        pub thread_id: Option<ThreadId>,
        pub app_id: Option<AppId>,
        /// By default `total` for a thread, and otherwise `month`.
        pub period: Option<BudgetPeriod>,
        pub max_usd: Option<f64>,
        pub max_tokens: Option<u64>,
    }
}

/// Whether `name` is `pattern`, or starts with what precedes a `*` at its end. Of two patterns that
/// match, the closer has the higher number.
pub fn model_match(pattern: &str, name: &str) -> Option<usize> {
    match pattern.strip_suffix('*') {
        Some(start) => name.starts_with(start).then_some(start.len()),
        None => (name == pattern).then_some(usize::MAX),
    }
}
