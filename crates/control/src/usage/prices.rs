//! What an organization pays for tokens. Vendors change their prices, so none is built in.

use ongoing_gateway::Tokens;
use ongoing_types::*;

use super::to_usd;
use crate::{
    Caller, Control, Result, fields, idempotency,
    providers::ProviderRow,
    store::{Connection, Json},
    tokens::new_id,
};

const MANAGE: &str = "manage prices";
const MAX_PRICES: usize = 1_000;
const MAX_USD: f64 = 10_000.0;

pub async fn list(control: &Control, caller: &Caller) -> Result<Page<Price>> {
    let mut prices = all(&mut *control.store.read().await?, caller.org()).await?;
    prices.sort_by(|a, b| (&a.model, &a.provider_id).cmp(&(&b.model, &b.provider_id)));
    Ok(prices.into_iter().collect())
}

/// Replaces the price that has the same model and provider.
pub async fn set(control: &Control, caller: &Caller, new: NewPrice) -> Result<Price> {
    caller.require_admin(MANAGE)?;
    let usd = |field, amount| fields::within(field, amount, 0.0..=MAX_USD);
    let mut price = Price {
        id: new_id(),
        model: fields::model_pattern("model", &new.model)?,
        provider_id: new.provider_id,
        input_usd: usd("inputUsd", new.input_usd)?,
        output_usd: usd("outputUsd", new.output_usd)?,
        cached_input_usd: new.cached_input_usd.map(|it| usd("cachedInputUsd", it)).transpose()?,
        cache_write_usd: new.cache_write_usd.map(|it| usd("cacheWriteUsd", it)).transpose()?,
    };

    let mut tx = control.store.write().await?;
    if let Some(id) = &price.provider_id {
        ProviderRow::find(&mut tx, caller.org(), id).await.map_err(|it| it.0.at("providerId"))?;
    }
    let known = all(&mut tx, caller.org()).await?;
    match known.iter().find(|it| (&it.model, &it.provider_id) == (&price.model, &price.provider_id))
    {
        Some(replaced) => price.id = replaced.id.clone(),
        None if known.len() < MAX_PRICES => {}
        None => {
            let message =
                format!("An organization has at most {MAX_PRICES} prices. Remove one first.");
            return Err(ErrorCode::Conflict.because(message).into());
        }
    }
    sql!(
        "INSERT INTO prices VALUES ($1, $2, $3, $4) ON CONFLICT (id) DO UPDATE SET price = $4",
        price.id,
        caller.org(),
        price.provider_id,
        Json(&price),
    )
    .run(&mut tx)
    .await?;
    idempotency::commit(control, caller, tx, price).await
}

pub async fn delete(control: &Control, caller: &Caller, id: &PriceId) -> Result<()> {
    let mut tx = control.store.write().await?;
    let statement = sql!("DELETE FROM prices WHERE id = $1 AND org_id = $2", id, caller.org());
    if statement.run(&mut tx).await? == 0 {
        return Err(ApiError::not_found("price").into());
    }
    caller.require_admin(MANAGE)?;
    tx.commit().await
}

pub(crate) async fn all(db: &mut Connection, org: &OrgId) -> Result<Vec<Price>> {
    let rows = sql!("SELECT price FROM prices WHERE org_id = $1", org).all(db).await?;
    Ok(rows.into_iter().map(|(Json(price),)| price).collect())
}

/// In dollars. A price for this provider goes before one for all, and then the closest model.
pub(crate) fn cost(
    prices: &[Price],
    provider: &ProviderId,
    model: &str,
    tokens: Tokens,
) -> Option<f64> {
    let (_, price) = (prices.iter())
        .filter(|price| price.provider_id.as_ref().is_none_or(|id| id == provider))
        .filter_map(|it| Some(((it.provider_id.is_some(), model_match(&it.model, model)?), it)))
        .max_by_key(|(closeness, _)| *closeness)?;
    let micros = tokens.fresh_input as f64 * price.input_usd
        + tokens.cache_read as f64 * price.cached_input_usd.unwrap_or(price.input_usd)
        + tokens.cache_write as f64 * price.cache_write_usd.unwrap_or(price.input_usd)
        + tokens.output as f64 * price.output_usd;
    Some(to_usd(micros.round() as i64))
}
