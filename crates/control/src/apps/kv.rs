//! An app's values: those of its manifest, and over them those that the agent set.

use std::collections::BTreeMap;

use ongoing_types::{ApiError, ErrorCode};
use serde_json::Value;

use super::{AppRow, manifest::Manifest};
use crate::{
    Result, fields,
    store::{Connection, Json},
    threads::Edit,
};

const MAX_KEYS: i64 = 500;
const MAX_VALUE_BYTES: usize = 64 * 1024;
/// All values together may be a thousand times as long, and far larger still once they are parsed.
const READ_AT_ONCE_BYTES: usize = 32 * 1024;

pub struct Listing {
    pub values: BTreeMap<String, Value>,
    /// The keys whose values did not fit, which are the longest.
    pub left_out: Vec<String>,
}

pub async fn get(db: &mut Connection, app: &AppRow, key: &str) -> Result<Option<Value>> {
    let set = sql!("SELECT value FROM app_values WHERE app_id = $1 AND name = $2", app.id, key);
    let set = set.optional(db).await?.map(|(Json(value),)| value);
    Ok(set.or_else(|| app.manifest.0.kv.get(key).cloned()))
}

pub async fn list(db: &mut Connection, app: &AppRow) -> Result<Listing> {
    let set = sql!(
        "SELECT name, (SELECT value FROM app_values WHERE app_id = $1 AND name = sized.name AND so_far <= $2)
         FROM (SELECT name, SUM(LENGTH(value)) OVER (ORDER BY LENGTH(value), name) AS so_far
               FROM app_values WHERE app_id = $1) AS sized ORDER BY name",
        app.id,
        READ_AT_ONCE_BYTES
    );
    let (mut values, mut left_out) = (app.manifest.0.kv.clone(), Vec::new());
    for (key, value) in set.all::<(String, Option<Json<Value>>)>(db).await? {
        values.remove(&key);
        match value {
            Some(Json(value)) => _ = values.insert(key, value),
            None => left_out.push(key),
        }
    }
    Ok(Listing { values, left_out })
}

/// Null returns the key to what the manifest says of it.
pub async fn set(edit: &mut Edit<'_>, app: &AppRow, key: &str, value: Value) -> Result<()> {
    check("value", key, &value)?;
    let old = sql!("DELETE FROM app_values WHERE app_id = $1 AND name = $2", app.id, key);
    old.run(&mut edit.tx).await?;
    if value.is_null() {
        return Ok(());
    }
    let others = sql!("SELECT COUNT(*) FROM app_values WHERE app_id = $1", app.id);
    if others.one::<(i64,)>(&mut edit.tx).await?.0 >= MAX_KEYS {
        let message = format!("An app keeps {MAX_KEYS} values. Set some to null, or use a file.");
        return Err(ErrorCode::TooLarge.because(message).into());
    }
    let statement = sql!(
        "INSERT INTO app_values VALUES ($1, $2, $3, $4)",
        app.id,
        key,
        Json(edit.scrubber.value(value)),
        edit.thread.running_app().is_some()
    );
    statement.run(&mut edit.tx).await.map(drop)
}

/// A value that a run set is the app's memory, and stays. One that was set in the chat gives way
/// when the manifest changes that key.
pub(super) async fn follow(edit: &mut Edit<'_>, app: &AppRow, new: &Manifest) -> Result<()> {
    let changed = new.kv.iter().filter(|(key, value)| app.manifest.0.kv.get(*key) != Some(value));
    for key in Vec::from_iter(changed.map(|(key, _)| key)) {
        sql!("DELETE FROM app_values WHERE app_id = $1 AND name = $2 AND by_run = 0", app.id, key)
            .run(&mut edit.tx)
            .await?;
    }
    Ok(())
}

pub(super) fn check(field: &str, key: &str, value: &Value) -> Result<()> {
    if fields::name("key", key).is_ok_and(|name| name == key) {
        let problem = format!("is over {} KiB. Keep it in a file.", MAX_VALUE_BYTES >> 10);
        let fits = value.to_string().len() <= MAX_VALUE_BYTES;
        return if fits { Ok(()) } else { Err(ApiError::invalid(field, problem).into()) };
    }
    let problem = "needs a key that is one short line, with no space around it.";
    Err(ApiError::invalid(field, problem).into())
}
