//! An admin's visit to the issuer, for the grant `authorization_code`.

use oauth2::PkceCodeChallenge;
use ongoing_types::{Consent, ErrorCode, OAUTH_CALLBACK_PATH, Provider, ProviderId};
use serde::{Deserialize, Serialize};

use super::{
    issuer::Issuer,
    tokens::{self, Tokens},
};
use crate::{
    Caller, Control, Result, fields,
    providers::{self, MANAGE, ProviderRow},
    round_trip::{self, Step},
};

/// What an issuer adds to the address when it sends a browser back.
#[derive(Deserialize)]
pub struct Callback {
    state: Option<String>,
    code: Option<String>,
    error: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Consenting {
    provider: ProviderId,
    /// So that the code goes to the issuer that gave it, even if the provider is changed meanwhile.
    audience: String,
    verifier: String,
}

impl Step for Consenting {
    const NAME: &str = "consenting";
}

pub async fn start(control: &Control, caller: &Caller, id: &ProviderId) -> Result<Consent> {
    let provider = ProviderRow::find(&mut *control.store.read().await?, caller.org(), id).await?;
    caller.require_admin(MANAGE)?;
    let issuer = Issuer::of(&control.store, &control.options.gateway, &provider)?;
    let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
    let step = Consenting {
        provider: id.clone(),
        audience: provider.audience(),
        verifier: verifier.into_secret(),
    };
    let state = round_trip::seal(control, caller, step);
    Ok(Consent { url: issuer.consent_url(redirect_url(control), state, challenge)? })
}

pub async fn finish(control: &Control, caller: &Caller, callback: Callback) -> Result<Provider> {
    caller.require_admin(MANAGE)?;
    let step: Consenting =
        round_trip::open(control, caller, callback.state.as_deref(), "the issuer")?;
    let provider =
        &ProviderRow::find(&mut *control.store.read().await?, caller.org(), &step.provider).await?;
    tokens::require_audience(provider, &step.audience)?;
    let code = callback.code.ok_or_else(|| {
        let why = fields::shorten(callback.error.as_deref().unwrap_or("no code"), 60);
        let message = format!(
            "“{}” was not authorized: its issuer answered “{why}”. Try again.",
            provider.name
        );
        ErrorCode::ProviderNeedsConsent.because(message)
    })?;
    let issuer = Issuer::of(&control.store, &control.options.gateway, provider)?;
    let answer = issuer.redeem(redirect_url(control), code, step.verifier).await?;
    let tokens = Tokens::new(provider, &answer, None, control.now())?;
    tokens::store(control, provider, &tokens).await?;

    // It could not be checked when it was saved.
    let listed =
        control.options.gateway.models(&tokens.upstream(&control.store, provider)?).await?;
    let model =
        providers::catalogue::default_among(provider, listed.as_deref().unwrap_or_default());
    let statement = sql!(
        "UPDATE providers SET default_model = $2 WHERE id = $1 AND default_model IS NULL",
        provider.id,
        model
    );
    control.store.execute(statement).await?;
    providers::get(control, caller, &provider.id).await
}

pub(super) fn redirect_url(control: &Control) -> String {
    format!("{}{OAUTH_CALLBACK_PATH}", control.options.origin)
}
