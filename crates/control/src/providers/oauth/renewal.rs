//! Keeps a provider's access token fresh, with one request to the issuer however many wait for it.

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::{http::StatusCode, response::Response};
use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use ongoing_gateway::{Call, Failure, Upstream};
use ongoing_types::{ApiError, ErrorCode, ProviderId};
use parking_lot::Mutex;

use super::{
    issuer::Issuer,
    tokens::{self, Tokens},
};
use crate::{Control, Error, Result, providers::ProviderRow};

/// If a token that is younger than this is refused, another would be too.
const TRUSTED_FOR: Duration = Duration::from_secs(30);
/// For the renewal of another server.
const PATIENCE: Duration = Duration::from_secs(60);

/// Those under way on this server.
#[derive(Default)]
pub struct Renewals(Mutex<HashMap<(ProviderId, String), Renewal>>);

type Renewal = Shared<BoxFuture<'static, Result<Arc<Tokens>, ApiError>>>;

/// The provider with its credential, of whichever kind.
pub async fn upstream(control: &Control, provider: &ProviderRow) -> Result<Upstream> {
    match provider.oauth.0 {
        Some(_) => fresh(control, provider).await?.upstream(&control.store, provider),
        None => provider.upstream(&control.store),
    }
}

/// Sends a call with a token, and once more with a new one if that was revoked before its time.
pub async fn send(
    control: &Control,
    provider: &ProviderRow,
    call: &Call,
) -> Result<Response, Failure> {
    let (gateway, store) = (&control.options.gateway, &control.store);
    let tokens = fresh(control, provider).await?;
    match gateway.forward(&tokens.upstream(store, provider)?, call).await {
        Err(failure)
            if failure.upstream_status() == Some(StatusCode::UNAUTHORIZED)
                && tokens.obtained_at + TRUSTED_FOR <= control.now() =>
        {
            let tokens = renewed(control, provider, Some(tokens.access.clone())).await?;
            gateway.forward(&tokens.upstream(store, provider)?, call).await
        }
        outcome => outcome,
    }
}

async fn fresh(control: &Control, provider: &ProviderRow) -> Result<Arc<Tokens>> {
    match Tokens::of(&control.store, provider).filter(|it| it.are_fresh(control.now())) {
        Some(tokens) => Ok(Arc::new(tokens)),
        None => renewed(control, provider, None).await,
    }
}

async fn renewed(
    control: &Control,
    provider: &ProviderRow,
    refused: Option<String>,
) -> Result<Arc<Tokens>> {
    let start = || {
        let (control, provider) = (control.clone(), provider.clone());
        // A task of its own, since a request that is given up must not lose a rotated refresh token.
        let task = tokio::spawn(async move {
            let outcome = renew(&control, &provider, refused).await;
            control.renewals.0.lock().remove(&key(&provider));
            outcome.map(Arc::new).map_err(ApiError::from)
        });
        task.map(|outcome| outcome.unwrap_or_else(|panic| Err(Error::internal(panic).into())))
            .boxed()
            .shared()
    };
    let renewal = control.renewals.0.lock().entry(key(provider)).or_insert_with(start).clone();
    Ok(renewal.await?)
}

/// What was `seen` of the provider may be from before the last renewal.
async fn renew(control: &Control, seen: &ProviderRow, refused: Option<String>) -> Result<Tokens> {
    // A refresh token may be good for one use, so servers take turns, and the second finds it done.
    let name = format!("renewal {} {}", seen.id, crate::tokens::hash(seen.audience()));
    let _claim = control.claim(name, PATIENCE).await?.ok_or_else(|| {
        let message =
            format!("The issuer of the provider “{}” does not answer. Try again.", seen.name);
        ErrorCode::ProviderFailed.because(message)
    })?;
    let provider =
        &ProviderRow::find(&mut *control.store.read().await?, &seen.org_id, &seen.id).await?;
    tokens::require_audience(provider, &seen.audience())?;
    let refresh = match Tokens::of(&control.store, provider) {
        Some(tokens)
            if tokens.are_fresh(control.now()) && refused.as_ref() != Some(&tokens.access) =>
        {
            return Ok(tokens);
        }
        stale => stale.and_then(|tokens| tokens.refresh),
    };
    let issuer = Issuer::of(&control.store, &control.options.gateway, provider)?;
    match issuer.renew(refresh.as_deref()).await {
        Ok(answer) => {
            let tokens = Tokens::new(provider, &answer, refresh, control.now())?;
            tokens::store(control, provider, &tokens).await?;
            Ok(tokens)
        }
        Err(error)
            if error.0.code == ErrorCode::ProviderNeedsConsent
                && provider.sealed_tokens.is_some() =>
        {
            // Consent may have been given again meanwhile.
            let forget = sql!(
                "UPDATE providers SET sealed_tokens = NULL WHERE id = $1 AND sealed_tokens = $2",
                provider.id,
                provider.sealed_tokens
            );
            control.store.execute(forget).await?;
            Err(error)
        }
        Err(error) => Err(error),
    }
}

/// A request must not get a token that is meant for the provider's earlier or later host.
fn key(provider: &ProviderRow) -> (ProviderId, String) {
    (provider.id.clone(), provider.audience())
}
