//! One POST to a receiver, signed to the Standard Webhooks specification.

use std::time::{Duration, Instant};

use aws_lc_rs::hmac;
use data_encoding::BASE64;
use ongoing_gateway::root_cause;
use ongoing_types::{DeliveryAttempt, DeliveryId, Timestamp};
use reqwest::{Response, header};
use url::Url;

use super::WebhookRow;
use crate::{Control, courier::retry_after, fields};

const SECRET_PREFIX: &str = "whsec_";
const TIMEOUT: Duration = Duration::from_secs(15);
/// Gives a receiver the time to take up the new secret.
const OLD_SECRET_SIGNS_FOR: Duration = Duration::from_hours(24);
const QUOTED_CHARS: usize = 200;

pub struct Outcome {
    pub attempt: DeliveryAttempt,
    /// The pause that the receiver asked for.
    pub retry_after: Option<Duration>,
}

pub fn new_secret() -> String {
    format!("{SECRET_PREFIX}{}", BASE64.encode(&rand::random::<[u8; 32]>()))
}

pub async fn send(
    control: &Control,
    webhook: &WebhookRow,
    id: &DeliveryId,
    body: String,
) -> Outcome {
    let (at, started) = (control.now(), Instant::now());
    let (response_status, retry_after, error) = match post(control, webhook, id, at, body).await {
        Ok(response) => (
            Some(response.status().as_u16()),
            retry_after(response.headers()),
            refusal(response).await,
        ),
        Err(error) => (None, None, Some(error)),
    };
    let duration_ms = started.elapsed().as_millis() as u64;
    Outcome { attempt: DeliveryAttempt { at, duration_ms, response_status, error }, retry_after }
}

async fn post(
    control: &Control,
    webhook: &WebhookRow,
    id: &DeliveryId,
    now: Timestamp,
    body: String,
) -> Result<Response, String> {
    let seconds = now.0 / 1_000;
    let signed = format!("{id}.{seconds}.{body}");
    let old_one_signs = webhook.rotated_at.is_some_and(|at| now < at + OLD_SECRET_SIGNS_FOR);
    let signatures: Vec<_> = [&webhook.sealed_secret]
        .into_iter()
        .chain(webhook.sealed_old_secret.iter().filter(|_| old_one_signs))
        .filter_map(|sealed| {
            sign(&control.store.vault.unseal(webhook.id.as_str(), sealed)?, &signed)
        })
        .collect();
    if signatures.is_empty() {
        return Err("The secret cannot be read, because secret.key has changed. Rotate it.".into());
    }

    let url = Url::parse(&webhook.url).expect("checked when it was entered");
    let client = control.options.gateway.client(&url, webhook.vouched_for).await;
    let request = (client.map_err(|why| format!("The address is refused: {why}."))?.post(url))
        .header(header::CONTENT_TYPE, "application/json")
        .header(header::USER_AGENT, concat!("Ongoing/", env!("CARGO_PKG_VERSION")))
        .header("webhook-id", id.as_str())
        .header("webhook-timestamp", seconds)
        .header("webhook-signature", signatures.join(" "));
    request.body(body).timeout(TIMEOUT).send().await.map_err(|error| match error.is_timeout() {
        true => format!("The receiver did not answer within {} seconds.", TIMEOUT.as_secs()),
        false => format!("The receiver could not be reached: {}.", root_cause(&error)),
    })
}

fn sign(secret: &str, content: &str) -> Option<String> {
    let key = BASE64.decode(secret.strip_prefix(SECRET_PREFIX)?.as_bytes()).ok()?;
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), content.as_bytes());
    Some(format!("v1,{}", BASE64.encode(tag.as_ref())))
}

/// What is wrong with an answer. Of its body only the first piece is read.
async fn refusal(mut response: Response) -> Option<String> {
    let status = response.status();
    if status.is_success() {
        return None;
    }
    let start = response.chunk().await.ok().flatten().unwrap_or_default();
    let start = fields::shorten(String::from_utf8_lossy(&start).trim(), QUOTED_CHARS);
    let detail = match start.replace(char::is_control, " ") {
        _ if status.is_redirection() => ". Redirects are not followed: enter the final URL.".into(),
        start if start.is_empty() => ".".into(),
        start => format!(": {start}"),
    };
    Some(format!("The receiver answered {}{detail}", status.as_u16()))
}
