//! The gateway for the vendors' SDKs, with a person's API key in place of the vendor's.

use axum::{
    extract::Request,
    response::{IntoResponse, Response},
};
use ongoing_gateway::Failure;
use ongoing_types::{ApiError, ErrorCode};

use super::{Route, Source};
use crate::{
    Control,
    accounts::{Transfer, api_keys},
    tokens,
};

/// The request's path is what follows the provider's id.
pub async fn serve(
    control: &Control,
    key: Option<&str>,
    provider: &str,
    request: Request,
) -> Response {
    pass(control, key, provider, request).await.into_response()
}

async fn pass(
    control: &Control,
    key: Option<&str>,
    provider: &str,
    request: Request,
) -> Result<Response, Failure> {
    let key = key.ok_or_else(|| {
        ErrorCode::Unauthenticated.because(
            "Send an API key as `Authorization: Bearer` or `x-api-key`. Make one in Settings → API keys.",
        )
    })?;
    control.catch_up().await?;
    let holder = api_keys::authenticate(control, key);
    let caller = control.traffic.callers.get(control, &tokens::hash(key), holder).await?;
    let caller = match caller.is_fresh(control) {
        true => caller,
        false => api_keys::authenticate(control, key).await?.into(),
    };
    if caller.read_only {
        let message = "This API key is read-only, so it cannot use a model. Use one that is not.";
        return Err(ErrorCode::ReadOnlyKey.because(message).into());
    }
    let unknown = || ApiError::not_found("provider");
    let provider = provider.parse().map_err(|_| unknown())?;
    let routes = Route::of_provider(control, caller.org(), &provider).await?.ok_or_else(unknown)?;
    let source = Source {
        org: caller.org().clone(),
        user: caller.id().clone(),
        thread: None,
        app: None,
        faults: None,
    };
    let call =
        super::read(request.map(|body| caller.guard(control, body, Transfer::Request))).await?;
    let response = super::pass(control, source, &routes, call).await?;
    Ok(response.map(|body| caller.guard(control, body, Transfer::Answer)))
}
