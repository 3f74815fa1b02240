//! The key by which push services know this installation, by RFC 8292. A device's subscription
//! takes messages only from its holder.

use std::time::Duration;

use aws_lc_rs::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair},
};
use data_encoding::BASE64URL_NOPAD as BASE64;
use serde_json::json;
use url::Url;

use crate::{Control, Error, Result, store::Store};

const STORED_AS: &str = "vapid_key";
/// Services allow a day, and clocks differ.
const TOKEN_LASTS: Duration = Duration::from_hours(12);
/// Services insist on a contact that is an `https:` or a `mailto:` address.
const NO_CONTACT: &str = "mailto:operator@example.com";

pub struct Identity(EcdsaKeyPair);

impl Identity {
    /// It is made when it is first needed.
    pub async fn of(control: &Control) -> Result<&Self> {
        control.push.identity.get_or_try_init(|| Self::load_or_make(&control.store)).await
    }

    pub fn public_key(&self) -> String {
        BASE64.encode(self.0.public_key().as_ref())
    }

    pub fn authorization(&self, control: &Control, endpoint: &Url) -> Result<String> {
        let origin = control.options.origin.as_str();
        let claims = json!({
            "aud": endpoint.origin().ascii_serialization(),
            "exp": (control.now() + TOKEN_LASTS).0 / 1_000,
            "sub": if origin.starts_with("https:") { origin } else { NO_CONTACT },
        });
        let parts = [json!({ "typ": "JWT", "alg": "ES256" }), claims];
        let signed = parts.map(|part| BASE64.encode(part.to_string().as_bytes())).join(".");
        let signature = self.0.sign(&SystemRandom::new(), signed.as_bytes());
        let signature = BASE64.encode(signature.map_err(Error::internal)?.as_ref());
        Ok(format!("vapid t={signed}.{signature}, k={}", self.public_key()))
    }

    async fn load_or_make(store: &Store) -> Result<Self> {
        // In a transaction, so that two servers cannot each make one.
        let mut tx = store.write().await?;
        let query = sql!("SELECT value FROM installation WHERE name = $1", STORED_AS);
        let stored = query.optional(&mut tx).await?.and_then(|(sealed,): (String,)| {
            let der = BASE64.decode(store.vault.unseal(STORED_AS, &sealed)?.as_bytes()).ok()?;
            EcdsaKeyPair::from_pkcs8(&ES256, &der).ok()
        });
        if let Some(pair) = stored {
            return tx.commit().await.map(|()| Self(pair));
        }
        let pair = EcdsaKeyPair::generate(&ES256).map_err(Error::internal)?;
        let der = BASE64.encode(pair.to_pkcs8v1().map_err(Error::internal)?.as_ref());
        Store::put(STORED_AS, &store.vault.seal(STORED_AS, &der)).run(&mut tx).await?;
        tx.commit().await.map(|()| Self(pair))
    }
}
