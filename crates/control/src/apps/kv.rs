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

pub async fn all(db: &mut Connection, app: &AppRow) -> Result<BTreeMap<String, Value>> {
    let set = sql!("SELECT name, value FROM app_values WHERE app_id = $1", app.id).all(db).await?;
    let mut values = app.manifest.0.kv.clone();
    values.extend(set.into_iter().map(|(key, Json(value))| (key, value)));
    Ok(values)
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
