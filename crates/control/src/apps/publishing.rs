//! Publishing an app's files. Each publication is a version in one blob, so one row's change
//! replaces them all at once.

use axum::body::Bytes;
use futures::stream;
use ongoing_types::*;
use tokio::sync::Semaphore;

use super::{
    AppRow, answer,
    manifest::Assets,
    open, open_to_stop,
    site::{File, Site},
};
use crate::{
    Caller, Control, Error, Result,
    store::Json,
    threads::{Edit, ThreadRow},
    tokens::hash,
    workspace::Runner,
};

const KEPT_VERSIONS: i64 = 10;

/// A publication is held in memory, so only a few are made at once.
pub(crate) struct Turns(Semaphore);

impl Default for Turns {
    fn default() -> Self {
        Self(Semaphore::new(4))
    }
}

pub async fn versions(
    control: &Control,
    caller: &Caller,
    thread: &ThreadId,
    app: &AppId,
) -> Result<Page<AppVersion>> {
    let mut db = control.store.read().await?;
    let app = AppRow::find(&mut db, caller, thread, app).await?;
    let query = sql!(
        "SELECT id, number, site, created_at FROM app_versions WHERE app_id = $1 ORDER BY number DESC",
        app.id
    );
    let version =
        |(id, number, Json(site), created_at): (VersionId, i64, Json<Site>, _)| AppVersion {
            current: app.version_id.as_ref() == Some(&id),
            id,
            number: number as u64,
            bytes: site.files.iter().map(|file| file.size).sum(),
            files: site.files.into_iter().map(|file| file.path).collect(),
            created_at,
        };
    Ok(query.all(&mut db).await?.into_iter().map(version).collect())
}

pub async fn restore(
    control: &Control,
    caller: &Caller,
    thread: &ThreadId,
    app: &AppId,
    version: &VersionId,
) -> Result<App> {
    let (mut edit, mut app) = open(control, caller, thread, app).await?;
    let query = sql!("SELECT 1 FROM app_versions WHERE id = $1 AND app_id = $2", version, app.id);
    if !query.exists(&mut edit.tx).await? {
        return Err(ApiError::not_found("version").into());
    }
    app.version_id = Some(version.clone());
    app.save(&mut edit).await?;
    answer(edit, caller, &app).await
}

pub async fn unpublish(
    control: &Control,
    caller: &Caller,
    thread: &ThreadId,
    app: &AppId,
) -> Result<App> {
    let (mut edit, mut app) = open_to_stop(control, caller, thread, app).await?;
    take_down(&mut edit, &mut app).await?;
    answer(edit, caller, &app).await
}

pub(crate) async fn take_down(edit: &mut Edit<'_>, app: &mut AppRow) -> Result<()> {
    app.version_id = None;
    forget_versions(edit, app, i64::MAX).await?;
    app.save(edit).await
}

/// Returns the page's address. If anything is refused, the earlier files stay.
pub(crate) async fn publish(control: &Control, thread: &ThreadRow, app: &AppRow) -> Result<String> {
    let assets = app.manifest.0.assets.as_ref().ok_or_else(|| {
        ErrorCode::InvalidManifest.because(
            "The app lists no files. Add an [assets] table to its manifest, and register it again.",
        )
    })?;
    let turn = control.apps.publishers.0.acquire().await.map_err(Error::internal)?;
    let (files, contents): (Vec<_>, Vec<_>) =
        collect(control, thread, assets).await?.into_iter().unzip();
    let blob = control.write_blob(stream::iter(contents.into_iter().map(Ok))).await?;
    drop(turn);

    let edit = Edit::by_platform(control, &thread.id).await?;
    let mut edit = edit.ok_or_else(|| ApiError::not_found("thread"))?;
    let mut app = AppRow::in_thread(&mut edit.tx, &thread.id, &app.id).await?;
    let site = Site { blob: blob.name().to_owned(), main: assets.main.clone(), files };
    let version: VersionId = crate::tokens::new_id();
    let statement = sql!(
        "INSERT INTO app_versions VALUES
         ($1, $2, (SELECT COALESCE(MAX(number), 0) + 1 FROM app_versions WHERE app_id = $2), $3, $4)
         RETURNING number",
        version,
        app.id,
        Json(site),
        edit.now
    );
    let (number,): (i64,) = statement.one(&mut edit.tx).await?;
    blob.give_to_version(&mut edit.tx, &version).await?;
    forget_versions(&mut edit, &app, number - KEPT_VERSIONS).await?;
    app.version_id = Some(version);
    app.save(&mut edit).await?;
    edit.commit().await.map(|_| app.url(control).unwrap_or_default())
}

async fn collect(
    control: &Control,
    thread: &ThreadRow,
    assets: &Assets,
) -> Result<Vec<(File, Bytes)>> {
    let (limits, scrubber) = (&control.options.limits, control.secrets.of(&thread.org_id));
    let (each, all) = (limits.published_file_mib, limits.published_mib);
    let runner = Runner::of(control, thread).await?;
    let (mut files, mut offset) = (Vec::new(), 0);
    for name in &assets.files {
        let path =
            WorkspacePath::parse("files", &format!("{}/{name}", assets.base_dir.absolute()))?;
        let bytes = runner.read_start(&path, ((each as usize) << 20) + 1).await?;
        let size = bytes.len() as u64;
        let refusal = if size > u64::from(each) << 20 {
            Some((ErrorCode::FileTooLarge, format!("is over {each} MiB. Make it smaller")))
        } else if offset + size > u64::from(all) << 20 {
            Some((ErrorCode::TooLarge, format!("takes the files over {all} MiB in all. Drop some")))
        } else {
            let secret = scrubber.first_in(&bytes);
            secret.map(|it| (ErrorCode::Forbidden, format!("holds a secret, {it}. Take it out")))
        };
        if let Some((code, problem)) = refusal {
            let message = format!("Nothing was published: {} {problem}.", path.absolute());
            return Err(code.because(message).into());
        }
        files.push((File { path: name.clone(), offset, size, hash: hash(&bytes) }, bytes));
        offset += size;
    }
    Ok(files)
}

async fn forget_versions(edit: &mut Edit<'_>, app: &AppRow, up_to: i64) -> Result<()> {
    edit.control.sweep_blobs_after(&mut edit.tx);
    let statement =
        sql!("DELETE FROM app_versions WHERE app_id = $1 AND number <= $2", app.id, up_to);
    statement.run(&mut edit.tx).await.map(drop)
}
