//! One POST to a push service, by RFC 8030.

use std::time::Duration;

use ongoing_types::{ApiError, PushKeys, SubscriptionId, limits};
use reqwest::header;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{encryption::Recipient, message::Message, vapid::Identity};
use crate::{Control, Error, Result, courier, fields};

/// Where a device's messages go, and the keys for them.
#[derive(Serialize, Deserialize)]
pub struct Address {
    pub endpoint: String,
    keys: PushKeys,
}

pub enum Outcome {
    Taken,
    /// The subscription was over, and has been removed.
    Gone,
    Refused(String),
    /// It may work later. The service may have said when.
    Postponed(String, Option<Duration>),
}

impl Address {
    pub async fn check(control: &Control, endpoint: &str, keys: PushKeys) -> Result<Self> {
        let url = fields::url("endpoint", endpoint)?;
        Recipient::new(&keys)?;
        let vetted = control.options.gateway.vet_url(&url, false).await;
        let problem = "is refused: it is a private address that `network.allow_private` lacks.";
        vetted.map_err(|_| ApiError::invalid("endpoint", problem))?;
        Ok(Self { endpoint: url.into(), keys })
    }

    pub fn host(&self) -> String {
        fields::shorten(self.url().host_str().unwrap_or_default(), limits::NAME_CHARS - 1)
    }

    pub fn seal(&self, control: &Control, id: &SubscriptionId) -> String {
        control.store.vault.seal_json(id.as_str(), self)
    }

    fn unseal(control: &Control, id: &SubscriptionId, sealed: &str) -> Option<Self> {
        control.store.vault.unseal_json(id.as_str(), sealed)
    }

    fn url(&self) -> Url {
        Url::parse(&self.endpoint).expect("checked when it was entered")
    }
}

/// The service keeps the message for as long as it `lasts`, if the device is off.
pub async fn send(
    control: &Control,
    id: &SubscriptionId,
    sealed_address: &str,
    message: &Message,
    lasts: Duration,
) -> Result<Outcome> {
    let outcome = match Address::unseal(control, id, sealed_address) {
        Some(address) => post(control, &address, message, lasts).await?,
        // With secret.key went the identity that the device has subscribed to.
        None => Outcome::Gone,
    };
    if let Outcome::Gone = outcome {
        super::remove(control, id).await?;
    }
    Ok(outcome)
}

async fn post(
    control: &Control,
    address: &Address,
    message: &Message,
    lasts: Duration,
) -> Result<Outcome> {
    let plain = serde_json::to_vec(message).expect("plain data");
    let body = Recipient::new(&address.keys)?.encrypt(&plain).map_err(Error::internal)?;
    let authorization = Identity::of(control).await?.authorization(control, &address.url())?;
    let request = axum::http::Request::post(&address.endpoint)
        .header(header::AUTHORIZATION, authorization)
        .header(header::CONTENT_ENCODING, "aes128gcm")
        .header(header::CONTENT_TYPE, "application/octet-stream")
        .header("ttl", lasts.as_secs())
        // With less, a phone that saves its battery would keep a waiting agent waiting.
        .header("urgency", "high");
    let Ok(request) = request.body(body) else { return Ok(Outcome::Gone) };
    let answer = match control.options.gateway.fetch(request, false).await {
        Ok(answer) => answer,
        Err(why) => {
            let why =
                format!("The push service at {} could not be reached: {why}.", address.host());
            return Ok(Outcome::Postponed(why, None));
        }
    };
    let why = format!("The push service at {} answered {}.", address.host(), answer.status());
    Ok(match answer.status().as_u16() {
        200..300 => Outcome::Taken,
        404 | 410 => Outcome::Gone,
        408 | 429 | 500.. => Outcome::Postponed(why, courier::retry_after(answer.headers())),
        _ => Outcome::Refused(why),
    })
}
