//! The models on offer. The provider says which there are, and the agent's CLI knows their effort
//! levels and its own default.

use ongoing_gateway::ListedModel;
use ongoing_types::{Agent, ApiError, Model, ModelQuery, OrgId, Page, ProviderKind};

use super::{ProviderRow, oauth};
use crate::{
    Caller, Control, Result, fields, logins,
    store::{Connection, Json},
};

pub(crate) const MAX_CATALOGUE_BYTES: usize = 64 * 1024;

pub async fn list(control: &Control, caller: &Caller, query: ModelQuery) -> Result<Page<Model>> {
    let mut db = control.store.read().await?;
    let (id, agent) = logins::or_provider(
        control,
        &mut db,
        caller,
        query.provider_id.as_ref(),
        Some(query.agent),
    )
    .await?;
    if id.is_subscription() {
        return logins::models(&mut db, caller, agent).await;
    }
    let provider = ProviderRow::find(&mut db, caller.org(), &id).await?;
    let known = known_to(&mut db, caller.org(), agent).await?;
    drop(db);

    let is_translated = provider.kind == ProviderKind::OpenAiChat;
    let upstream = oauth::upstream(control, &provider).await?;
    let Some(listed) = control.options.gateway.models(&upstream).await? else {
        return Ok(known.into_iter().filter(|_| !is_translated).collect());
    };
    let models = listed.into_iter().map(|model| {
        let entry = known.iter().find(|known| known.id == model.id);
        let mut efforts = efforts(&known, agent, Some(&model.id));
        efforts.retain(|level| model.takes_effort(level) != Some(false));
        efforts
            .retain(|level| !is_translated || ongoing_gateway::chat_effort(level) == Some(level));
        let is_default = match &provider.default_model {
            Some(default) => *default == model.id,
            None => entry.is_some_and(|entry| entry.is_default),
        };
        let name = model.display_name.or(entry.map(|entry| entry.name.clone()));
        Model { name: name.unwrap_or_else(|| model.id.clone()), id: model.id, efforts, is_default }
    });
    Ok(models.collect())
}

/// A CLI's own default means nothing to a Chat Completions server, so that gets one of its own.
pub(super) fn default_among(provider: &ProviderRow, listed: &[ListedModel]) -> Option<String> {
    let first = listed.first().filter(|_| provider.kind == ProviderKind::OpenAiChat);
    provider.default_model.clone().or_else(|| fields::name("model", &first?.id).ok())
}

/// The CLIs ignore a level that they do not know, or pass it on to be refused later.
pub(crate) async fn check_effort(
    db: &mut Connection,
    org: &OrgId,
    agent: Agent,
    model: Option<&str>,
    effort: Option<&str>,
) -> Result<()> {
    let Some(effort) = effort else { return Ok(()) };
    let offered = efforts(&known_to(db, org, agent).await?, agent, model);
    if offered.iter().any(|level| level == effort) {
        return Ok(());
    }
    let problem = match offered.join(", ") {
        levels if levels.is_empty() => "cannot be set for this model. Leave it out.".to_owned(),
        levels => format!(
            "must be one of {levels} for this model, not “{}”.",
            fields::shorten(effort, 20)
        ),
    };
    Err(ApiError::invalid("effort", problem).into())
}

pub(crate) async fn remember(
    db: &mut Connection,
    org: &OrgId,
    agent: Agent,
    models: &[Model],
) -> Result<()> {
    let models = serde_json::to_string(models).expect("models are plain data");
    if models.len() <= MAX_CATALOGUE_BYTES {
        sql!(
            "INSERT INTO agent_catalogues VALUES ($1, $2, $3)
             ON CONFLICT (org_id, agent) DO UPDATE SET models = $3",
            org,
            agent,
            models,
        )
        .run(db)
        .await?;
    }
    Ok(())
}

async fn known_to(db: &mut Connection, org: &OrgId, agent: Agent) -> Result<Vec<Model>> {
    let query =
        sql!("SELECT models FROM agent_catalogues WHERE org_id = $1 AND agent = $2", org, agent);
    Ok(query.optional(db).await?.map_or_else(Vec::new, |(Json(models),)| models))
}

/// For a model that the CLI does not know, every level of the CLI's own control.
fn efforts(known: &[Model], agent: Agent, model: Option<&str>) -> Vec<String> {
    if let Some(known) =
        known.iter().find(|known| model.map_or(known.is_default, |id| known.id == id))
    {
        return known.efforts.clone();
    }
    let levels: &[&str] = match agent {
        Agent::Claude => &["low", "medium", "high", "xhigh", "max"],
        Agent::Codex => &["none", "minimal", "low", "medium", "high", "xhigh", "max"],
    };
    levels.iter().map(|&level| level.to_owned()).collect()
}
