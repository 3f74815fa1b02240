//! Password hashes.

use argon2::{
    Argon2,
    password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash},
};
use ongoing_types::{ApiError, limits::PASSWORD_CHARS};
use tokio::sync::Semaphore;

use crate::{Error, Result};

pub async fn hash(field: &str, password: String) -> Result<String> {
    if !PASSWORD_CHARS.contains(&password.chars().count()) {
        let (least, most) = PASSWORD_CHARS.into_inner();
        return Err(
            ApiError::invalid(field, format!("must have {least} to {most} characters.")).into()
        );
    }
    let hash = slowly(move || Argon2::default().hash_password(password.as_bytes())).await?;
    Ok(hash.map_err(Error::internal)?.to_string())
}

/// Takes as long without a hash as with one, so that the time does not tell who has an account.
pub async fn verify(password: String, hash: Option<String>) -> Result<bool> {
    slowly(move || match hash.and_then(|hash| PasswordHash::new(&hash).ok()) {
        Some(hash) => Argon2::default().verify_password(password.as_bytes(), &hash).is_ok(),
        None => {
            let _ = std::hint::black_box(Argon2::default().hash_password(password.as_bytes()));
            false
        }
    })
    .await
}

/// Each hash takes 19 MiB, so only a few run at once.
async fn slowly<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    static AT_ONCE: Semaphore = Semaphore::const_new(2);
    let turn = AT_ONCE.acquire().await;
    let work = move || {
        let _turn = turn;
        work()
    };
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)
}
