//! Checks an ID token, as OpenID Connect Core 3.1.3.7 says to.

use aws_lc_rs::{
    hmac,
    signature::{self, RsaPublicKeyComponents, UnparsedPublicKey, VerificationAlgorithm},
};
use data_encoding::BASE64URL_NOPAD;
use ongoing_types::Timestamp;
use serde_json::Value;

/// How far the provider's clock may be behind.
const LEEWAY_SECONDS: f64 = 60.0;

pub struct Expected<'a> {
    pub issuer: &'a str,
    pub client_id: &'a str,
    pub client_secret: &'a str,
    pub nonce: &'a str,
    pub now: Timestamp,
}

/// Gives its claims. `keys` is the provider's key set, and an error completes "Its ID token …".
pub fn verify(token: &str, keys: &Value, expected: &Expected) -> Result<Value, &'static str> {
    let claims = signed_claims(token, keys, expected.client_secret)
        .ok_or("is missing, or not signed with one of its keys")?;
    let audiences =
        claims["aud"].as_array().map_or(std::slice::from_ref(&claims["aud"]), Vec::as_slice);
    let is_ours = |party: &Value| party == expected.client_id;
    let expiry = claims["exp"].as_f64().unwrap_or_default() + LEEWAY_SECONDS;
    if claims["iss"] != expected.issuer {
        Err("names another issuer")
    } else if !audiences.iter().any(is_ours)
        || !claims.get("azp").map_or(audiences.len() == 1, is_ours)
    {
        Err("is for another client")
    } else if claims["nonce"] != expected.nonce {
        Err("is for another sign-in")
    } else if expiry * 1_000.0 <= expected.now.0 as f64 {
        Err("has expired")
    } else if claims["sub"].as_str().is_none_or(str::is_empty) {
        Err("names nobody")
    } else {
        Ok(claims)
    }
}

fn signed_claims(token: &str, keys: &Value, client_secret: &str) -> Option<Value> {
    let parse = |part| serde_json::from_slice::<Value>(&decode(part)?).ok();
    let (signed, signature) = token.rsplit_once('.')?;
    let (header, claims) = signed.split_once('.')?;
    let (header, signature) = (parse(header)?, decode(signature)?);
    let algorithm = header["alg"].as_str()?;
    if algorithm == "HS256" {
        let key = hmac::Key::new(hmac::HMAC_SHA256, client_secret.as_bytes());
        hmac::verify(&key, signed.as_bytes(), &signature).ok()?;
    } else {
        let mut keys = keys["keys"].as_array()?.iter();
        keys.find_map(|key| check(key, algorithm, signed.as_bytes(), &signature))?;
    }
    parse(claims)
}

/// Only algorithms with a public key are known, so a token cannot choose to be unsigned.
fn check(key: &Value, algorithm: &str, message: &[u8], signed: &[u8]) -> Option<()> {
    let part = |name: &str| decode(key[name].as_str()?);
    let rsa = |parameters| {
        // Some providers pad the modulus, which is then refused.
        let n = Vec::from_iter(part("n")?.into_iter().skip_while(|byte| *byte == 0));
        RsaPublicKeyComponents { n, e: part("e")? }.verify(parameters, message, signed).ok()
    };
    let curve = |algorithm: &'static dyn VerificationAlgorithm, key: Vec<u8>| {
        UnparsedPublicKey::new(algorithm, key).verify(message, signed).ok()
    };
    let point = || Some([vec![4], part("x")?, part("y")?].concat());
    match algorithm {
        "RS256" => rsa(&signature::RSA_PKCS1_2048_8192_SHA256),
        "RS384" => rsa(&signature::RSA_PKCS1_2048_8192_SHA384),
        "RS512" => rsa(&signature::RSA_PKCS1_2048_8192_SHA512),
        "PS256" => rsa(&signature::RSA_PSS_2048_8192_SHA256),
        "PS384" => rsa(&signature::RSA_PSS_2048_8192_SHA384),
        "PS512" => rsa(&signature::RSA_PSS_2048_8192_SHA512),
        "ES256" => curve(&signature::ECDSA_P256_SHA256_FIXED, point()?),
        "ES384" => curve(&signature::ECDSA_P384_SHA384_FIXED, point()?),
        "ES512" => curve(&signature::ECDSA_P521_SHA512_FIXED, point()?),
        "EdDSA" => curve(&signature::ED25519, part("x")?),
        _ => None,
    }
}

fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64URL_NOPAD.decode(text.trim_end_matches('=').as_bytes()).ok()
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::{
        rand::SystemRandom,
        signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair},
    };
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_token_signed_with_a_listed_key_is_read() {
        let [listed, other] =
            [(); 2].map(|()| EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap());
        let encode = |bytes: &[u8]| BASE64URL_NOPAD.encode(bytes);
        let point = listed.public_key().as_ref();
        let keys = json!({ "keys": [{ "kty": "oct" }, { "x": encode(&point[1..33]), "y": encode(&point[33..]) }] });
        let claims = json!({ "sub": "1" });
        let sign = |key: &EcdsaKeyPair, algorithm: &str| {
            let parts =
                [&json!({ "alg": algorithm }), &claims].map(|it| encode(it.to_string().as_bytes()));
            let signed = parts.join(".");
            let signature = key.sign(&SystemRandom::new(), signed.as_bytes()).unwrap();
            format!("{signed}.{}", encode(signature.as_ref()))
        };

        assert_eq!(signed_claims(&sign(&listed, "ES256"), &keys, ""), Some(claims.clone()));
        for token in
            [sign(&other, "ES256"), sign(&listed, "none"), sign(&listed, "HS256"), String::new()]
        {
            assert_eq!(signed_claims(&token, &keys, ""), None, "{token}");
        }
    }

    #[test]
    fn a_token_may_be_signed_with_the_clients_secret() {
        let encode = |bytes: &[u8]| BASE64URL_NOPAD.encode(bytes);
        let signed = format!("{}.{}", encode(br#"{"alg":"HS256"}"#), encode(b"{}"));
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, b"ours"), signed.as_bytes());
        let token = format!("{signed}.{}", encode(tag.as_ref()));
        assert_eq!(signed_claims(&token, &json!({}), "ours"), Some(json!({})));
        assert_eq!(signed_claims(&token, &json!({}), "another"), None);
    }
}
