//! A push service on loopback, with the one device behind it. It checks a sender as RFC 8292 asks,
//! and decrypts by RFC 8291 with code of its own.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::UNIX_EPOCH,
};

use anyhow::{Context, Result, ensure};
use aws_lc_rs::{
    aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey},
    agreement::{self, ECDH_P256, PrivateKey},
    hmac,
    signature::{self, ECDSA_P256_SHA256_FIXED},
};
use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, StatusCode, Uri},
    routing::post,
};
use data_encoding::BASE64URL_NOPAD as BASE64;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::mpsc};

use crate::harness::patiently;

const MAX_BODY_BYTES: usize = 4_096;

pub struct PushService {
    pub address: String,
    device: Arc<Device>,
    /// By path. Any other is answered with 201.
    statuses: Arc<Mutex<HashMap<String, u16>>>,
    received: mpsc::UnboundedReceiver<Result<Pushed>>,
}

#[derive(Debug, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pushed {
    /// The name that its subscription was made with.
    pub to: String,
    /// The public key that signed for it.
    pub sender_key: String,
    pub ttl: u64,
    pub message: Value,
}

impl PushService {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let address = listener.local_addr().expect("an address").to_string();
        let (device, origin) = (Arc::new(Device::new()), format!("http://{address}"));
        let (pushes, received) = mpsc::unbounded_channel();
        let service = Self { address, device: device.clone(), statuses: Arc::default(), received };
        let statuses = service.statuses.clone();
        let take = async move |uri: Uri, headers: HeaderMap, body: Bytes| {
            let to = &uri.path()[1..];
            let status = statuses.lock().expect("a lock").get(to).copied().unwrap_or(201);
            let _ = pushes.send(device.receive(&origin, to, &headers, &body));
            StatusCode::from_u16(status).expect("a status")
        };
        tokio::spawn(async { axum::serve(listener, Router::new().fallback(post(take))).await });
        service
    }

    /// As a browser's `PushSubscription.toJSON()` has it.
    pub fn subscription(&self, name: &str) -> Value {
        json!({
            "endpoint": format!("http://{}/{name}", self.address),
            "expirationTime": null,
            "keys": self.device.keys(),
        })
    }

    pub fn answer(&self, name: &str, status: u16) {
        self.statuses.lock().expect("a lock").insert(name.to_owned(), status);
    }

    pub async fn next(&mut self) -> Pushed {
        patiently("a push message", self.whenever_next()).await
    }

    /// Panics at a request that a real service or device would refuse.
    pub async fn whenever_next(&mut self) -> Pushed {
        self.received.recv().await.expect("a running service").expect("a valid push message")
    }
}

/// Valid keys for a subscription that is never read.
pub fn unread_keys() -> Value {
    Device::new().keys()
}

struct Device {
    private_key: PrivateKey,
    public_key: Vec<u8>,
    auth: [u8; 16],
}

impl Device {
    fn new() -> Self {
        let private_key = PrivateKey::generate(&ECDH_P256).expect("a key");
        let public_key = private_key.compute_public_key().expect("a key").as_ref().to_vec();
        let mut auth = [0; 16];
        aws_lc_rs::rand::fill(&mut auth).expect("random bytes");
        Self { private_key, public_key, auth }
    }

    fn keys(&self) -> Value {
        json!({ "p256dh": BASE64.encode(&self.public_key), "auth": BASE64.encode(&self.auth) })
    }

    fn receive(&self, origin: &str, to: &str, headers: &HeaderMap, body: &[u8]) -> Result<Pushed> {
        let header = |name| headers.get(name).and_then(|it| it.to_str().ok()).context(name);
        ensure!(header("content-encoding")? == "aes128gcm" && body.len() <= MAX_BODY_BYTES);
        Ok(Pushed {
            to: to.to_owned(),
            sender_key: sender(origin, header("authorization")?)?,
            ttl: header("ttl")?.parse()?,
            message: serde_json::from_slice(&self.decrypt(body)?)?,
        })
    }

    fn decrypt(&self, body: &[u8]) -> Result<Vec<u8>> {
        let (head, record) = body.split_at_checked(86).context("a header")?;
        let (salt, sender) = (&head[..16], &head[21..]);
        ensure!(
            head[20] == 65 && record.len() < u32::from_be_bytes(head[16..20].try_into()?) as usize
        );
        let peer = agreement::UnparsedPublicKey::new(&ECDH_P256, sender);
        let shared = agreement::agree(&self.private_key, peer, (), |secret| Ok(secret.to_vec()));

        // No output is longer than one block, for which HKDF is two rounds of HMAC.
        let mac =
            |key: &[u8], data: &[u8]| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), data);
        let hkdf = |salt, secret, info: &[u8]| {
            mac(mac(salt, secret).as_ref(), &[info, &[1]].concat()).as_ref().to_vec()
        };
        let info = [b"WebPush: info\0".as_slice(), &self.public_key, sender].concat();
        let shared = shared.ok().context("a sender's key")?;
        let secret = hkdf(&self.auth, &shared, &info);
        let key = hkdf(salt, &secret, b"Content-Encoding: aes128gcm\0");
        let nonce = hkdf(salt, &secret, b"Content-Encoding: nonce\0");

        let (key, mut record) = (UnboundKey::new(&AES_128_GCM, &key[..16])?, record.to_vec());
        let nonce = Nonce::try_assume_unique_for_key(&nonce[..12])?;
        let padded = LessSafeKey::new(key).open_in_place(nonce, Aad::empty(), &mut record)?;
        let end = padded.iter().rposition(|byte| *byte != 0).filter(|end| padded[*end] == 2);
        Ok(padded[..end.context("the last record's delimiter")?].to_vec())
    }
}

fn sender(origin: &str, authorization: &str) -> Result<String> {
    let parts = authorization.strip_prefix("vapid t=").and_then(|rest| rest.split_once(", k="));
    let (token, key) = parts.context("VAPID")?;
    let (signed, signature) = token.rsplit_once('.').context("a signature")?;
    let decode = |part: &str| BASE64.decode(part.as_bytes());
    signature::UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, decode(key)?)
        .verify(signed.as_bytes(), &decode(signature)?)?;

    let (head, claims) = signed.split_once('.').context("claims")?;
    let head: Value = serde_json::from_slice(&decode(head)?)?;
    let claims: Value = serde_json::from_slice(&decode(claims)?)?;
    ensure!(head["alg"] == "ES256" && claims["aud"] == origin, "{head} {claims}");
    let left = claims["exp"]
        .as_u64()
        .and_then(|exp| exp.checked_sub(UNIX_EPOCH.elapsed().ok()?.as_secs()));
    ensure!(left.is_some_and(|seconds| seconds <= 24 * 60 * 60), "{claims}");
    let contact = claims["sub"].as_str().unwrap_or_default();
    ensure!(contact.starts_with("https:") || contact.starts_with("mailto:"), "{claims}");
    Ok(key.to_owned())
}
