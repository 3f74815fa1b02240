//! New ids, and the secrets that stand for a person.

use data_encoding::{BASE32_DNSSEC, HEXLOWER};
use ongoing_types::Id;
use sha2::{Digest, Sha256};

/// The tokens of an app's triggers start with these.
pub const HOOK_PREFIX: &str = "oghk_";
pub const UPLOAD_PREFIX: &str = "oup_";
/// The length of `new_secret`.
pub const SECRET_CHARS: usize = 40;

pub fn new_id<T: Id>() -> T {
    T::with_suffix(&random_text::<12>())
}

pub fn installation_id() -> String {
    random_text::<5>()
}

pub fn new_secret() -> String {
    random_text::<25>()
}

/// Whether it has the form of one.
pub fn is_secret(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// How a secret is stored. A fast hash is enough for 200 random bits.
pub fn hash(secret: impl AsRef<[u8]>) -> String {
    HEXLOWER.encode(&Sha256::digest(secret))
}

/// Lower-case letters and digits, which suit URLs, cookies and container names alike.
pub fn random_text<const BYTES: usize>() -> String {
    BASE32_DNSSEC.encode(&rand::random::<[u8; BYTES]>())
}
