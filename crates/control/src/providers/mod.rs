//! An organization's model providers. Only the gateway ever sees a key again.

pub mod catalogue;
pub mod oauth;

pub(crate) mod routing;

mod row;

use futures::future::join_all;
use ongoing_gateway::Gateway;
use ongoing_types::{
    Agent, ApiError, Credential, ErrorCode, NewProvider, OAuthClient, Page, Provider,
    ProviderChange, ProviderId, ProviderKind, ProviderOffer,
};
use secrecy::ExposeSecret;
use url::Url;

pub(crate) use row::ProviderRow;

use crate::{
    Caller, Clock, Control, Result, fields, idempotency,
    servers::Cache,
    store::{Connection, Store},
    tokens::new_id,
};

const MAX_KEY_BYTES: usize = 16 * 1024;
const MANAGE: &str = "manage providers";

/// Where each vendor's own tools look for a key.
pub const KEY_VARIABLES: [(ProviderKind, &str); 2] =
    [(ProviderKind::Anthropic, "ANTHROPIC_API_KEY"), (ProviderKind::OpenAi, "OPENAI_API_KEY")];

pub async fn list(control: &Control, caller: &Caller) -> Result<Page<Provider>> {
    let rows = ProviderRow::all(&mut *control.store.read().await?, caller.org()).await?;
    Ok(rows.iter().map(ProviderRow::view).collect())
}

pub async fn get(control: &Control, caller: &Caller, id: &ProviderId) -> Result<Provider> {
    Ok(ProviderRow::find(&mut *control.store.read().await?, caller.org(), id).await?.view())
}

pub async fn offers(control: &Control, caller: &Caller) -> Result<Page<ProviderOffer>> {
    let offered = |(kind, _): &(ProviderKind, &str)| {
        caller.me.is_owner && control.options.offered_keys.contains_key(kind)
    };
    let offer = |(kind, variable): (_, &str)| ProviderOffer { kind, variable: variable.to_owned() };
    Ok(KEY_VARIABLES.into_iter().filter(offered).map(offer).collect())
}

pub async fn create(control: &Control, caller: &Caller, new: NewProvider) -> Result<Provider> {
    caller.require_admin(MANAGE)?;
    let base_url = new.base_url.filter(|url| !url.trim().is_empty());
    if base_url.is_none() && new.kind == ProviderKind::OpenAiChat {
        return Err(ApiError::invalid("baseUrl", "is required for this kind of provider.").into());
    }
    let mut provider = ProviderRow {
        id: new_id(),
        org_id: caller.org().clone(),
        name: fields::name("name", &new.name)?,
        kind: new.kind,
        base_url: check_base_url(base_url.as_deref().unwrap_or(new.kind.default_base_url()))?
            .into(),
        sealed_key: None,
        oauth: Default::default(),
        sealed_tokens: None,
        default_model: check_model(&new.default_model.unwrap_or_default())?,
        vouched_for: caller.me.is_owner,
        routing: Default::default(),
        created_at: control.now(),
    };
    let key = match new.use_offered_key {
        true => Some(offered_key(control, caller, new.kind)?),
        false => new.api_key.as_deref(),
    };
    set_credential(control, caller, &mut provider, key, new.oauth, false).await?;
    check(control, &mut provider, new.verify).await?;

    let mut tx = control.store.write().await?;
    tx.outdate(Cache::Secrets(caller.org().clone()));
    provider.routing.0 = routing::check(&mut tx, &provider, new.routing).await?;
    provider.insert(&mut tx).await?;
    idempotency::commit(control, caller, tx, provider.view()).await
}

pub async fn change(
    control: &Control,
    caller: &Caller,
    id: &ProviderId,
    change: ProviderChange,
) -> Result<Provider> {
    let mut provider =
        ProviderRow::find(&mut *control.store.read().await?, caller.org(), id).await?;
    caller.require_admin(MANAGE)?;
    let before = provider.clone();
    if let Some(name) = change.name {
        provider.name = fields::name("name", &name)?;
    }
    if let Some(model) = change.default_model {
        provider.default_model = check_model(&model)?;
    }
    let mut has_moved = false;
    if let Some(url) = change.base_url {
        let (old, new) = (check_base_url(&provider.base_url)?, check_base_url(&url)?);
        has_moved = new.origin() != old.origin();
        provider.vouched_for = caller.me.is_owner || (provider.vouched_for && new == old);
        provider.base_url = new.into();
    }
    let key = change.api_key.as_deref();
    set_credential(control, caller, &mut provider, key, change.oauth, has_moved).await?;
    provider.inherit_tokens(&before);
    check(control, &mut provider, change.verify).await?;

    // The check may have taken a while, and this must not undo what was saved meanwhile.
    let mut tx = control.store.write().await?;
    tx.outdate(Cache::Secrets(caller.org().clone()));
    let stored = ProviderRow::find(&mut tx, caller.org(), id).await?;
    provider.inherit_tokens(&stored);
    if (ProviderRow { sealed_tokens: before.sealed_tokens.clone(), ..stored }) != before {
        return Err(ErrorCode::Conflict
            .because("Someone has just changed this provider. Try again.")
            .into());
    }
    if let Some(routing) = change.routing {
        provider.routing.0 = routing::check(&mut tx, &provider, routing).await?;
    }
    provider.update().run(&mut tx).await?;
    tx.commit().await?;
    Ok(provider.view())
}

pub async fn delete(control: &Control, caller: &Caller, id: &ProviderId) -> Result<()> {
    let mut tx = control.store.write().await?;
    let provider = ProviderRow::find(&mut tx, caller.org(), id).await?;
    caller.require_admin(MANAGE)?;
    routing::forget(&mut tx, &provider).await?;
    sql!("DELETE FROM providers WHERE id = $1", id).run(&mut tx).await?;
    tx.commit().await
}

/// Asks every provider of the installation for its models, for the operator's diagnosis.
pub async fn check_all(store: &Store, gateway: &Gateway) -> Result<Vec<(String, Result<()>)>> {
    let query = sql!("SELECT * FROM providers ORDER BY org_id, created_at");
    let providers: Vec<ProviderRow> = query.all(&mut *store.read().await?).await?;
    let ask = async |provider: &ProviderRow| match oauth::upstream_for_check(
        store,
        gateway,
        provider,
        Clock::default().now(),
    )
    .await?
    {
        Some(upstream) => Ok(gateway.models(&upstream).await.map(drop)?),
        None => Ok(()),
    };
    Ok(join_all(providers.iter().map(async |it| (it.name.clone(), ask(it).await))).await)
}

/// What a thread on this provider gets when it names no model.
pub(crate) async fn default_model(
    db: &mut Connection,
    caller: &Caller,
    id: &ProviderId,
) -> Result<Option<String>> {
    let query =
        sql!("SELECT default_model FROM providers WHERE id = $1 AND org_id = $2", id, caller.org());
    Ok(query.optional(db).await?.and_then(|(model,)| model))
}

/// The provider and agent that a request means, when it may leave out either.
pub(crate) async fn choose(
    db: &mut Connection,
    caller: &Caller,
    id: Option<&ProviderId>,
    agent: Option<Agent>,
) -> Result<(ProviderRow, Agent)> {
    let candidates = match id {
        Some(id) => {
            vec![ProviderRow::find(db, caller.org(), id).await.map_err(|e| e.0.at("providerId"))?]
        }
        None => ProviderRow::all(db, caller.org()).await?,
    };
    let chosen = candidates.into_iter().find_map(|provider| {
        let fits = |&it: &Agent| provider.kind.serves(it) && agent.is_none_or(|agent| agent == it);
        Agent::ALL.iter().copied().find(fits).map(|agent| (provider, agent))
    });
    chosen.ok_or_else(|| {
        let product = agent.map_or("an agent", Agent::product);
        let refusal = match id {
            Some(_) => ApiError::invalid(
                "providerId",
                format_args!("cannot serve {product}: Claude Code needs the kind `anthropic` or `openai-chat`, and Codex `openai` or `openai-chat`."),
            ),
            None => ErrorCode::NoProvider
                .because(format!("There is no provider for {product} yet. Add one in Settings → Providers."))
                .at("providerId"),
        };
        refusal.into()
    })
}

async fn check(control: &Control, provider: &mut ProviderRow, verify: bool) -> Result<()> {
    let (gateway, store) = (&control.options.gateway, &control.store);
    gateway.vet(&provider.upstream(store)?).await?;
    if !verify || provider.credential() == Credential::NeedsConsent {
        return Ok(());
    }
    let Some(upstream) = oauth::upstream_for_check(store, gateway, provider, control.now()).await?
    else {
        return Ok(());
    };
    let listed = gateway.models(&upstream).await?.ok_or_else(|| {
        let message = format!(
            "There is no list of models at that base URL, so it could not be checked. It should \
             look like {}. If it is right, save it without the check.",
            provider.kind.default_base_url()
        );
        ErrorCode::ProviderFailed.because(message).at("baseUrl")
    })?;
    provider.default_model = catalogue::default_among(provider, &listed);
    Ok(())
}

fn offered_key<'a>(control: &'a Control, caller: &Caller, kind: ProviderKind) -> Result<&'a str> {
    let key = control.options.offered_keys.get(&kind).filter(|_| caller.me.is_owner);
    let refusal =
        || ApiError::invalid("useOfferedKey", "is set, but no such key is offered to you.");
    Ok(key.ok_or_else(refusal)?.expose_secret())
}

/// `has_moved` says that the base URL has another host now, which nothing stored may be sent to.
async fn set_credential(
    control: &Control,
    caller: &Caller,
    provider: &mut ProviderRow,
    key: Option<&str>,
    client: Option<OAuthClient>,
    has_moved: bool,
) -> Result<()> {
    let stored = provider.oauth.0.as_ref().filter(|_| has_moved && key.is_none());
    let problem = match (key, client.or_else(|| stored.map(|it| it.client().clone()))) {
        (Some(key), Some(_)) if !key.is_empty() => "cannot be set together with `oauth`.",
        (_, Some(client)) => return oauth::set(control, caller, provider, client, has_moved).await,
        (Some(key), None) => {
            (provider.sealed_key, provider.oauth.0) =
                (seal(control, provider, "apiKey", key)?, None);
            return Ok(());
        }
        (None, None) if has_moved && provider.sealed_key.is_some() => {
            "must be entered again for another host."
        }
        (None, None) => return Ok(()),
    };
    Err(ApiError::invalid("apiKey", problem).into())
}

/// An empty secret is none.
fn seal(
    control: &Control,
    provider: &ProviderRow,
    field: &str,
    secret: &str,
) -> Result<Option<String>> {
    let secret = secret.trim();
    if !fits_a_header(secret) {
        let problem =
            "holds a space or another character that no key has, or is too long. Copy it again.";
        return Err(ApiError::invalid(field, problem).into());
    }
    control.secrets.learn_key(&provider.org_id, secret);
    Ok((!secret.is_empty()).then(|| control.store.vault.seal(provider.id.as_str(), secret)))
}

fn fits_a_header(key: &str) -> bool {
    key.len() <= MAX_KEY_BYTES && key.bytes().all(|byte| byte.is_ascii_graphic())
}

fn check_model(name: &str) -> Result<Option<String>> {
    (!name.trim().is_empty()).then(|| fields::name("defaultModel", name)).transpose()
}

fn check_base_url(text: &str) -> Result<Url> {
    let url = fields::url("baseUrl", text)?;
    match url.query() {
        Some(_) => Err(ApiError::invalid("baseUrl", "must end before any `?`.").into()),
        None => Ok(url),
    }
}
