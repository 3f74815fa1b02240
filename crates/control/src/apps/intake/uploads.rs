//! The two steps of an upload: a grant for one file, and then the file.

use std::{collections::BTreeMap, time::Duration};

use axum::body::Bytes;
use futures::{Stream, StreamExt};
use ongoing_types::*;

use super::{
    FILE_PATH, Sender, api_url,
    parcels::{self, Content},
};
use crate::{
    Control, Result,
    apps::{
        limits::{self, Rate},
        runs::{self, Cause},
    },
    servers::claims::A_MOMENT,
    store::{Connection, Flag},
    threads::Edit,
    tokens::{hash, new_id, new_secret},
};

const GRANT_LASTS: Duration = Duration::from_hours(1);
/// Leaves room for the upload's id in front of it.
const MAX_NAME_BYTES: usize = 200;
/// How much of a file a run is shown at once.
const SHOWN_BYTES: usize = 32 * 1024;

#[derive(sqlx::FromRow)]
struct Grant {
    id: UploadId,
    token_id: TokenId,
    path: String,
    #[sqlx(try_from = "Flag")]
    used: bool,
    expires_at: Timestamp,
}

pub async fn grant(control: &Control, mut sender: Sender, new: NewUpload) -> Result<UploadGrant> {
    let name = file_name(&new.filename)?;
    let mut edit = sender.open(control).await?;
    let receipt = sender.receipt(control);
    if let Some(first) = receipt.recall(&mut edit.tx).await? {
        return edit.commit().await.map(|_| first);
    }
    require_room(&mut edit, &sender).await?;
    let rate = Rate::Trigger(sender.endpoint.mode);
    limits::count(control, &mut edit.tx, &sender.app.id, rate).await?;

    let (id, policy, expires_at) = (new_id::<UploadId>(), new_secret(), edit.now + GRANT_LASTS);
    let path = sender.path(edit.now, |_| format!("{id}_{name}"))?.to_string();
    let statement = sql!(
        "INSERT INTO upload_grants VALUES ($1, $2, $3, $4, 0, $5)",
        hash(&policy),
        id,
        sender.token,
        path,
        expires_at
    );
    statement.run(&mut edit.tx).await?;
    let grant = UploadGrant {
        upload_id: id,
        max_bytes: sender.max_bytes(control),
        url: api_url(control, FILE_PATH),
        // The key is plain, so that it survives whatever command it is pasted into.
        fields: BTreeMap::from([("key".into(), key_of(&path)), ("Policy".into(), policy)]),
        expires_at,
    };
    receipt.keep(&mut edit.tx, &grant).await?;
    edit.commit().await.map(|_| grant)
}

/// A file that is refused, or breaks off, leaves nothing and does not use the grant up.
pub async fn receive(
    control: &Control,
    key: &str,
    policy: &str,
    file: impl Stream<Item = Result<Bytes>> + Send,
) -> Result<Accepted> {
    let mut db = control.store.read().await?;
    let grant = valid(&mut db, key, policy, control.now()).await?;
    let mut sender = Sender::of(&mut db, grant.token_id).await?.ok_or_else(unknown)?;
    drop(db);
    // So that one grant cannot fill the disk many times at once.
    let claim = control.claim(format!("upload {}", grant.id), A_MOMENT).await?;
    let _claim = claim.ok_or_else(under_way)?;
    let (limit, started) = (sender.max_bytes(control), control.now());

    let (mut size, mut start) = (0, Vec::new());
    let parts = file.map(|part| {
        let part = part?;
        size += part.len() as u64;
        start.extend(part.iter().take(SHOWN_BYTES.saturating_sub(start.len())));
        if size <= limit { Ok(part) } else { Err(too_large(limit).into()) }
    });
    let blob = control.write_blob(parts).await?;

    let mut edit = sender.open(control).await?;
    valid(&mut edit.tx, key, policy, started).await?;
    require_room(&mut edit, &sender).await?;
    let used = sql!("UPDATE upload_grants SET used = 1 WHERE policy_hash = $1", hash(policy));
    used.run(&mut edit.tx).await?;
    let path = WorkspacePath::parse("key", &grant.path)?;
    parcels::add(&mut edit, &sender.app, blob.name(), &path, Content::File(size)).await?;
    blob.give_to_parcel(&mut edit.tx).await?;

    let mut accepted = Accepted { upload_id: Some(grant.id), ..Accepted::default() };
    if sender.endpoint.mode == TriggerMode::Run {
        let cause = Cause {
            trigger: TriggerType::Upload,
            name: Some(sender.endpoint.name.clone()),
            input: Some(runs::of_upload(&path, size, &start)),
            due_at: edit.now,
        };
        accepted.run_id = Some(runs::admit(&mut edit, &sender.app, cause).await?);
    }
    edit.commit().await.map(|_| accepted)
}

async fn require_room(edit: &mut Edit<'_>, Sender { app, endpoint, .. }: &Sender) -> Result<()> {
    if endpoint.mode == TriggerMode::Run {
        runs::require_active(app)?;
        runs::require_room(edit, &app.id).await?;
    }
    parcels::require_room(edit, &app.id).await
}

async fn valid(db: &mut Connection, key: &str, policy: &str, now: Timestamp) -> Result<Grant> {
    let query = sql!("SELECT * FROM upload_grants WHERE policy_hash = $1", hash(policy));
    let grant = query.optional::<Grant>(db).await?.filter(|grant| key_of(&grant.path) == key);
    match grant.ok_or_else(unknown)? {
        Grant { used: true, .. } => Err(used().into()),
        grant if grant.expires_at <= now => {
            let message = "These fields were good for an hour. Ask for new ones.";
            Err(ErrorCode::UploadExpired.because(message).into())
        }
        grant => Ok(grant),
    }
}

fn key_of(path: &str) -> String {
    path.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_./".contains(c), "_")
}

/// Some clients send a file's whole path.
fn file_name(given: &str) -> Result<&str, ApiError> {
    let name = given.rsplit(['/', '\\']).next().unwrap_or_default().trim();
    if matches!(name, "" | "." | "..")
        || name.len() > MAX_NAME_BYTES
        || name.contains(char::is_control)
    {
        let problem = format!("must be a file's name: one line of up to {MAX_NAME_BYTES} bytes.");
        return Err(ApiError::invalid("filename", problem));
    }
    Ok(name)
}

fn unknown() -> ApiError {
    ErrorCode::InvalidToken.because(
        "`key` and `Policy` are not those of an upload. Send every field of the first step's answer \
         unchanged, and then `file`.",
    )
}

fn used() -> ApiError {
    ErrorCode::UploadUsed.because("These fields have been used. Ask for new ones for each file.")
}

/// Not `used`, which tells a sender who tries again after a crash that the file is stored.
fn under_way() -> ApiError {
    ErrorCode::Conflict.because(
        "A file is on its way under these fields, or was a moment ago. Try again in a few seconds.",
    )
}

fn too_large(limit: u64) -> ApiError {
    let message = format!("The file is over the limit of {limit} bytes, so nothing was kept.");
    ErrorCode::FileTooLarge.because(message).at("file")
}
