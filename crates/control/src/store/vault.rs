//! Seals secrets for the database, with a key that is kept outside it.

use aws_lc_rs::hmac;
use chacha20poly1305::{
    XChaCha20Poly1305,
    aead::{Aead, KeyInit, Payload},
};
use data_encoding::BASE64;
use serde::{Serialize, de::DeserializeOwned};

use super::key::Key;

const NONCE_BYTES: usize = 24;

#[derive(Clone)]
pub struct Vault {
    cipher: XChaCha20Poly1305,
    keys: hmac::Key,
}

impl Vault {
    pub fn new(key: &Key) -> Self {
        let cipher = XChaCha20Poly1305::new(&(*key).into());
        Self { cipher, keys: hmac::Key::new(hmac::HMAC_SHA256, key) }
    }

    /// A key for one purpose, which is the same after a restart.
    pub fn key_for(&self, purpose: &str) -> hmac::Tag {
        hmac::sign(&self.keys, purpose.as_bytes())
    }

    /// The result opens only for the same `owner`, so it cannot be moved to another row.
    pub fn seal(&self, owner: &str, secret: &str) -> String {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let payload = Payload { msg: secret.as_bytes(), aad: owner.as_bytes() };
        let sealed = self.cipher.encrypt(&nonce.into(), payload).expect("a secret fits in memory");
        BASE64.encode(&[nonce.as_slice(), &sealed].concat())
    }

    /// `None` if it was sealed with another key or for another owner.
    pub fn unseal(&self, owner: &str, sealed: &str) -> Option<String> {
        let sealed = BASE64.decode(sealed.as_bytes()).ok()?;
        let (nonce, msg) = sealed.split_first_chunk::<NONCE_BYTES>()?;
        let secret =
            self.cipher.decrypt(&(*nonce).into(), Payload { msg, aad: owner.as_bytes() }).ok()?;
        String::from_utf8(secret).ok()
    }

    pub fn seal_json(&self, owner: &str, value: &impl Serialize) -> String {
        self.seal(owner, &serde_json::to_string(value).expect("plain data"))
    }

    pub fn unseal_json<T: DeserializeOwned>(&self, owner: &str, sealed: &str) -> Option<T> {
        serde_json::from_str(&self.unseal(owner, sealed)?).ok()
    }
}
