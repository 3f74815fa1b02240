//! Tells a usage limit with a reset time from other failures.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use axum::http::StatusCode;
use ongoing_types::{ErrorCode, Timestamp};
use serde_json::Value;

use crate::{Answer, Failure, upstream::quote};

/// A CLI sits out a `Retry-After` in silence, which will do only for one as short as this.
pub const BRIEF_WAIT: Duration = Duration::from_secs(10);
/// No vendor's period is longer than a month, so a later time is a mistake.
const MAX_WAIT: Duration = Duration::from_secs(32 * 24 * 60 * 60);

impl Failure {
    /// If this is a usage limit, a `usage_limit` error in its place, whose `retry_after_seconds`
    /// lasts until the reset. The provider's answer is dropped, so that no CLI retries.
    pub fn or_usage_limit(self, provider: &str) -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let Some(answer) = &self.answer else { return self };
        let Some(seconds) = seconds_to_reset(answer, now) else { return self };
        let (status, quote) =
            (answer.status.as_u16(), quote(&String::from_utf8_lossy(&answer.body)));
        let error = ErrorCode::UsageLimit.because(format!(
            "The provider “{provider}” answered {status}{quote}: a usage limit is reached. To go on \
             before it resets, choose another model or provider."
        ));
        error.retry_after(seconds).into()
    }
}

fn seconds_to_reset(answer: &Answer, now: u64) -> Option<u64> {
    let header = |name: &str| answer.headers.get(name)?.to_str().ok();
    let number = |name: &str| header(name)?.parse::<u64>().ok();
    let until = |time: u64| time.saturating_sub(now);
    let body: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
    let error = &body["error"];
    let wait = answer.retry_after(UNIX_EPOCH + Duration::from_secs(now));

    let named = || {
        let is_rejected = header("anthropic-ratelimit-unified-status") == Some("rejected");
        (number("anthropic-ratelimit-unified-reset").filter(|_| is_rejected).map(until))
            .or(error["resets_in_seconds"].as_u64())
            .or(error["resets_at"].as_u64().map(until))
            .or(wait.filter(|wait| *wait > BRIEF_WAIT).map(|wait| wait.as_secs_f64().ceil() as u64))
    };
    let seconds = match answer.status {
        StatusCode::TOO_MANY_REQUESTS => named(),
        StatusCode::BAD_REQUEST => end_of_spend_limit(error["message"].as_str()?).map(until),
        _ => None,
    };
    seconds.filter(|seconds| *seconds <= MAX_WAIT.as_secs()).map(|seconds| seconds.max(1))
}

/// Anthropic's API gives this time only in words.
fn end_of_spend_limit(message: &str) -> Option<u64> {
    let (day, time) = message.split_once("regain access on ")?.1.split_once(" at ")?;
    let time = format!("{day}T{}:00Z", time.split_once(" UTC")?.0);
    let Timestamp(millis) = serde_json::from_value(time.into()).ok()?;
    u64::try_from(millis / 1000).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// 2030-01-01 at 00:00 UTC.
    const NOW: u64 = 1_893_456_000;

    fn wait(status: u16, headers: &[(&'static str, &str)], error: Value) -> Option<u64> {
        let header =
            |&(name, value): &(&str, &str)| (name.parse().unwrap(), value.parse().unwrap());
        let answer = Answer {
            status: StatusCode::from_u16(status).unwrap(),
            headers: headers.iter().map(header).collect(),
            body: json!({ "error": error }).to_string().into(),
        };
        seconds_to_reset(&answer, NOW)
    }

    #[test]
    fn each_vendors_reset_time_is_read() {
        let unified = [
            ("anthropic-ratelimit-unified-reset", "1893456030"),
            ("anthropic-ratelimit-unified-status", "rejected"),
        ];
        assert_eq!(wait(429, &unified, Value::Null), Some(30));
        assert_eq!(wait(429, &unified[..1], Value::Null), None);
        assert_eq!(wait(429, &[], json!({ "resets_at": NOW + 5 })), Some(5));
        assert_eq!(wait(429, &[], json!({ "resets_at": NOW - 5 })), Some(1));
        assert_eq!(wait(429, &[], json!({ "resets_in_seconds": 7 })), Some(7));
        for time in ["11", "10.5", "Tue, 01 Jan 2030 00:00:11 GMT"] {
            assert_eq!(wait(429, &[("retry-after", time)], Value::Null), Some(11), "{time}");
        }
        let message = "You will regain access on 2030-01-02 at 00:00 UTC.";
        assert_eq!(wait(400, &[], json!({ "message": message })), Some(86_400));
    }

    #[test]
    fn a_brief_or_senseless_wait_is_no_limit() {
        assert_eq!(wait(429, &[("retry-after", "10")], Value::Null), None);
        assert_eq!(wait(503, &[("retry-after", "600")], Value::Null), None);
        assert_eq!(wait(429, &[], json!({ "resets_at": u64::MAX })), None);
        assert_eq!(wait(400, &[], json!({ "message": "regain access on é at é UTC" })), None);
    }
}
