//! A provider's fallbacks and limits of time.

use std::time::Duration;

use ongoing_gateway::Patience;
use ongoing_types::{ApiError, ProviderId, Routing, limits, model_match};

use super::ProviderRow;
use crate::{Result, fields, store::Connection};

const MAX_MAPPINGS: usize = 50;
const MAX_TIMEOUT_SECONDS: u32 = 30 * 60;

pub async fn check(
    db: &mut Connection,
    provider: &ProviderRow,
    mut routing: Routing,
) -> Result<Routing> {
    for (field, seconds) in [
        ("routing.firstByteTimeoutSeconds", routing.first_byte_timeout_seconds),
        ("routing.idleTimeoutSeconds", routing.idle_timeout_seconds),
    ] {
        fields::within(field, seconds.unwrap_or(1), 1..=MAX_TIMEOUT_SECONDS)?;
    }
    if routing.fallbacks.len() > limits::FALLBACKS {
        return Err(too_many("routing.fallbacks", limits::FALLBACKS).into());
    }
    let mut seen = vec![provider.id.clone()];
    for (index, fallback) in routing.fallbacks.iter_mut().enumerate() {
        let field = format!("routing.fallbacks[{index}].providerId");
        let other = ProviderRow::find(db, &provider.org_id, &fallback.provider_id).await;
        let other = other.map_err(|error| error.0.at(&field))?;
        if seen.contains(&other.id) {
            return Err(ApiError::invalid(&field, "is tried already. Choose another.").into());
        }
        if !other.kind.stands_in_for(provider.kind) {
            let problem = format_args!(
                "is of the kind `{}`, which cannot stand in for `{}`.",
                other.kind, provider.kind
            );
            return Err(ApiError::invalid(&field, problem).into());
        }
        seen.push(other.id);

        let field = format!("routing.fallbacks[{index}].models");
        if fallback.models.len() > MAX_MAPPINGS {
            return Err(too_many(&field, MAX_MAPPINGS).into());
        }
        for mapping in &mut fallback.models {
            mapping.from = fields::model_pattern(&field, &mapping.from)?;
            mapping.to = fields::name(&field, &mapping.to)?;
        }
    }
    Ok(routing)
}

/// Takes a provider that is being removed out of the others' fallbacks.
pub async fn forget(db: &mut Connection, removed: &ProviderRow) -> Result<()> {
    for mut provider in ProviderRow::all(db, &removed.org_id).await? {
        provider.routing.0.fallbacks.retain(|fallback| fallback.provider_id != removed.id);
        let statement =
            sql!("UPDATE providers SET routing = $2 WHERE id = $1", provider.id, provider.routing);
        statement.run(db).await?;
    }
    Ok(())
}

pub fn patience(routing: &Routing) -> Patience {
    let (usual, seconds) = (Patience::default(), |it: u32| Duration::from_secs(it.into()));
    Patience {
        first_byte: routing.first_byte_timeout_seconds.map_or(usual.first_byte, seconds),
        idle: routing.idle_timeout_seconds.map_or(usual.idle, seconds),
        reconnects: routing.fallbacks.is_empty(),
    }
}

/// What `model` is called at this fallback, if it has another name there.
pub fn mapped<'a>(routing: &'a Routing, fallback: &ProviderId, model: &str) -> Option<&'a str> {
    let mappings = &routing.fallbacks.iter().find(|it| it.provider_id == *fallback)?.models;
    let matches = mappings.iter().filter_map(|it| Some((model_match(&it.from, model)?, &*it.to)));
    matches.max_by_key(|(closeness, _)| *closeness).map(|(_, name)| name)
}

fn too_many(field: &str, most: usize) -> ApiError {
    ApiError::invalid(field, format_args!("has more than {most} entries."))
}
