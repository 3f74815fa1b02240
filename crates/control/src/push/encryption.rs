//! Encrypts a message so that only its device can read it, by RFC 8291.

use aws_lc_rs::{
    aead::{AES_128_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    agreement::{ECDH_P256, ParsedPublicKey, PrivateKey, UnparsedPublicKey, agree},
    error::Unspecified,
    hkdf::{HKDF_SHA256, KeyType, Prk, Salt},
};
use data_encoding::BASE64URL_NOPAD;
use ongoing_types::{ApiError, PushKeys};

const RECORD_BYTES: u32 = 4_096;
const LAST_RECORD: u8 = 2;
/// A point of P-256, uncompressed.
const PUBLIC_KEY_BYTES: u8 = 65;

pub struct Recipient {
    public_key: UnparsedPublicKey<[u8; PUBLIC_KEY_BYTES as usize]>,
    auth: [u8; 16],
}

impl Recipient {
    pub fn new(keys: &PushKeys) -> Result<Self, ApiError> {
        let public_key = decode(&keys.p256dh).map(|it| UnparsedPublicKey::new(&ECDH_P256, it));
        let public_key = public_key.filter(|key| ParsedPublicKey::try_from(key).is_ok());
        let invalid = |field, what| {
            ApiError::invalid(field, format_args!("must be {what} in URL-safe Base64."))
        };
        Ok(Self {
            public_key: public_key.ok_or_else(|| invalid("keys.p256dh", "a P-256 public key"))?,
            auth: decode(&keys.auth).ok_or_else(|| invalid("keys.auth", "16 bytes"))?,
        })
    }

    pub fn encrypt(&self, message: &[u8]) -> Result<Vec<u8>, Unspecified> {
        self.encrypt_with(&PrivateKey::generate(&ECDH_P256)?, rand::random(), message)
    }

    fn encrypt_with(
        &self,
        own_key: &PrivateKey,
        salt: [u8; 16],
        message: &[u8],
    ) -> Result<Vec<u8>, Unspecified> {
        let own_public = own_key.compute_public_key()?;
        let shared = agree(own_key, self.public_key, Unspecified, |secret| {
            Ok(Salt::new(HKDF_SHA256, &self.auth).extract(secret))
        })?;
        let info: [&[u8]; 3] = [b"WebPush: info\0", self.public_key.bytes(), own_public.as_ref()];
        let secret = Salt::new(HKDF_SHA256, &salt).extract(&expand::<32>(&shared, &info)?);
        let key = expand::<16>(&secret, &[b"Content-Encoding: aes128gcm\0"])?;
        let nonce = expand::<NONCE_LEN>(&secret, &[b"Content-Encoding: nonce\0"])?;

        let mut record = [message, &[LAST_RECORD]].concat();
        LessSafeKey::new(UnboundKey::new(&AES_128_GCM, &key)?).seal_in_place_append_tag(
            Nonce::assume_unique_for_key(nonce),
            Aad::empty(),
            &mut record,
        )?;
        let size = RECORD_BYTES.to_be_bytes();
        Ok([&salt[..], &size, &[PUBLIC_KEY_BYTES], own_public.as_ref(), &record].concat())
    }
}

fn expand<const BYTES: usize>(secret: &Prk, info: &[&[u8]]) -> Result<[u8; BYTES], Unspecified> {
    struct Length(usize);

    impl KeyType for Length {
        fn len(&self) -> usize {
            self.0
        }
    }

    let mut bytes = [0; BYTES];
    secret.expand(info, Length(BYTES))?.fill(&mut bytes).map(|()| bytes)
}

fn decode<const BYTES: usize>(text: &str) -> Option<[u8; BYTES]> {
    BASE64URL_NOPAD.decode(text.trim_end_matches('=').as_bytes()).ok()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_gives_the_example_of_rfc_8291() {
        let keys = PushKeys {
            p256dh: "BCVxsr7N_eNgVRqvHtD0zTZsEc6-VV-JvLexhqUzORcxaOzi6-AYWXvTBHm4bjyPjs7Vd8pZGH6SRpkNtoIAiw4".into(),
            auth: "BTBZMqHH6r4Tts7J_aSIgg".into(),
        };
        let own_key: [u8; 32] = decode("yfWPiYE-n46HLnH0KqZOF1fJJU3MYrct3AELtAQ-oRw").unwrap();
        let body = Recipient::new(&keys).unwrap().encrypt_with(
            &PrivateKey::from_private_key(&ECDH_P256, &own_key).unwrap(),
            decode("DGv6ra1nlYgDCS1FRnbzlw").unwrap(),
            b"When I grow up, I want to be a watermelon",
        );
        assert_eq!(
            BASE64URL_NOPAD.encode(&body.unwrap()),
            "DGv6ra1nlYgDCS1FRnbzlwAAEABBBP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27mlmlMoZIIgDll6e3vCYLocInmYWAmS6TlzAC8wEqKK6PBru3jl7A_\
             yl95bQpu6cVPTpK4Mqgkf1CXztLVBSt2Ks3oZwbuwXPXLWyouBWLVWGNWQexSgSxsj_Qulcy4a-fN"
        );
    }
}
