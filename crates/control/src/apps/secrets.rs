//! An app's secrets. A person sets them, and only a run of that app can have one put in a file.

use ongoing_link::files::Release;
use ongoing_types::{ApiError, AppId, AppSecret, ErrorCode, NewSecret, Page, RunId, ThreadId};

use super::{AppRow, open, open_to_stop};
use crate::{
    Caller, Control, Result, secrets, servers::Cache, store::Connection, threads::ThreadRow,
    workspace::Runner,
};

pub async fn list(
    control: &Control,
    caller: &Caller,
    thread: &ThreadId,
    app: &AppId,
) -> Result<Page<AppSecret>> {
    let mut db = control.store.read().await?;
    let app = AppRow::find(&mut db, caller, thread, app).await?;
    Ok(of(&mut db, &app).await?.into_iter().collect())
}

pub async fn set(
    control: &Control,
    caller: &Caller,
    thread: &ThreadId,
    app: &AppId,
    key: &str,
    NewSecret { value }: NewSecret,
) -> Result<AppSecret> {
    let (mut edit, app) = open(control, caller, thread, app).await?;
    require_declared(&app, key)?;
    secrets::check(&value)?;
    control.secrets.learn(&edit.thread.org_id, key, &value);
    edit.tx.outdate(Cache::Secrets(edit.thread.org_id.clone()));
    let statement = sql!(
        "INSERT INTO app_secrets VALUES ($1, $2, $3)
         ON CONFLICT (app_id, name) DO UPDATE SET sealed_value = $3",
        app.id,
        key,
        control.store.vault.seal(app.id.as_str(), &value)
    );
    statement.run(&mut edit.tx).await?;
    edit.announce_apps();
    edit.answer(caller, |_| AppSecret { key: key.to_owned(), set: true }).await
}

pub async fn delete(
    control: &Control,
    caller: &Caller,
    thread: &ThreadId,
    app: &AppId,
    key: &str,
) -> Result<()> {
    let (mut edit, app) = open_to_stop(control, caller, thread, app).await?;
    let statement = sql!("DELETE FROM app_secrets WHERE app_id = $1 AND name = $2", app.id, key);
    if statement.run(&mut edit.tx).await? == 0 {
        require_declared(&app, key)?;
    }
    edit.announce_apps();
    edit.answer(caller, |_| ()).await
}

/// Has the runner keep a value in memory until the run ends, and returns the file's path.
pub(crate) async fn release(
    control: &Control,
    thread: &ThreadRow,
    run: RunId,
    app: &AppRow,
    key: String,
) -> Result<String> {
    require_declared(app, &key)?;
    let query =
        sql!("SELECT sealed_value FROM app_secrets WHERE app_id = $1 AND name = $2", app.id, key);
    let sealed: Option<(String,)> = query.optional(&mut *control.store.read().await?).await?;
    let value = sealed.and_then(|(sealed,)| control.store.vault.unseal(app.id.as_str(), &sealed));
    let value = value.ok_or_else(|| {
        ErrorCode::NotFound.because(format!(
            "{key} has no value yet. Report that the person has to set it on the app's card."
        ))
    })?;
    // The scrubber has to know it before the sandbox can print it.
    control.catch_up().await?;
    Runner::of(control, thread).await?.json("/secrets/release", &Release { run, key, value }).await
}

/// Those that the manifest declares. A value outlasts its declaration, unused, so that a manifest
/// which drops a key by mistake loses nothing.
pub(super) async fn of(db: &mut Connection, app: &AppRow) -> Result<Vec<AppSecret>> {
    let set: Vec<(String,)> =
        sql!("SELECT name FROM app_secrets WHERE app_id = $1", app.id).all(db).await?;
    let secret =
        |key: &String| AppSecret { key: key.clone(), set: set.iter().any(|(it,)| it == key) };
    Ok(app.manifest.0.secrets.iter().map(secret).collect())
}

fn require_declared(app: &AppRow, key: &str) -> Result<(), ApiError> {
    if app.manifest.0.secrets.iter().any(|declared| declared == key) {
        return Ok(());
    }
    let message = "There is no such secret in the app's manifest. It has to be among the `keys` of \
                   its [secrets] table first.";
    Err(ErrorCode::NotFound.because(message).at("key"))
}
