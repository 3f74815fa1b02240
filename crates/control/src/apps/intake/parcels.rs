//! What an app has accepted, on its way into the workspace. A parcel is stored before the sender
//! gets its answer, and goes only once the runner has synced it. A crash between the two repeats it.

use std::{collections::HashSet, time::Duration};

use axum::body::Body;
use ongoing_types::{AppId, ErrorCode, ThreadId, Timestamp, WorkspacePath};
use parking_lot::Mutex;

use crate::{
    Control, Result,
    alarm::Alarm,
    apps::AppRow,
    checkpoints::recording::note_outsider,
    servers::Notice,
    store::Connection,
    threads::{Edit, ThreadRow},
    workspace::Runner,
};

const BATCH: u32 = 100;
/// After so many, a run that waits for the parcel fails instead. The parcel is tried for ever.
const ATTEMPTS_AWAITED: i64 = 3;
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_mins(30);

#[derive(Default)]
pub struct Courier {
    pub alarm: Alarm,
    /// The threads to which a delivery is under way.
    serving: Mutex<HashSet<ThreadId>>,
}

pub enum Content {
    /// Appended to its file.
    Line(String),
    /// The size of a whole file, in the blob that has the parcel's id.
    File(u64),
}

pub enum Backlog {
    Empty,
    Moving,
    /// With the cause.
    Stuck(String),
}

#[derive(sqlx::FromRow)]
struct Parcel {
    id: String,
    path: String,
    line: Option<String>,
    attempts: i64,
}

pub async fn add(
    edit: &mut Edit<'_>,
    app: &AppRow,
    id: &str,
    path: &WorkspacePath,
    content: Content,
) -> Result<()> {
    require_room(edit, &app.id).await?;
    let (bytes, line) = match content {
        Content::Line(line) => (line.len() as u64, Some(line)),
        Content::File(bytes) => (bytes, None),
    };
    let statement = sql!(
        "INSERT INTO parcels (id, thread_id, app_id, number, path, line, bytes, due_at) VALUES
         ($1, $2, $3, (SELECT COALESCE(MAX(number), 0) + 1 FROM parcels WHERE thread_id = $2), $4, $5, $6, $7)",
        id,
        app.thread_id,
        app.id,
        path.as_str(),
        line,
        bytes,
        edit.now
    );
    statement.run(&mut edit.tx).await?;
    app.keep_thread(edit);
    call_courier(edit);
    Ok(())
}

pub async fn require_room(edit: &mut Edit<'_>, app: &AppId) -> Result<()> {
    let limits = &edit.control.options.limits;
    let query = sql!(
        "SELECT COUNT(*), CAST(COALESCE(SUM(bytes), 0) AS BIGINT) FROM parcels WHERE app_id = $1",
        app
    );
    let (count, bytes): (i64, i64) = query.one(&mut edit.tx).await?;
    if count < limits.waiting_ingests.into() && bytes < i64::from(limits.waiting_mib) << 20 {
        return Ok(());
    }
    let refusal = ErrorCode::IngestBacklog.because(format!(
        "Too much of what the app has received is not in its workspace yet: {} calls or {} MiB may \
         wait. Try again in a minute.",
        limits.waiting_ingests, limits.waiting_mib
    ));
    Err(refusal.retry_after(60).into())
}

/// For a run that is about to wait for the app's parcels.
pub async fn try_again(edit: &mut Edit<'_>, app: &AppId) -> Result<()> {
    let statement = sql!(
        "UPDATE parcels SET attempts = 0, due_at = $2 WHERE app_id = $1 AND attempts > 0",
        app,
        edit.now
    );
    if statement.run(&mut edit.tx).await? > 0 {
        call_courier(edit);
    }
    Ok(())
}

pub async fn backlog(db: &mut Connection, app: &AppId) -> Result<Backlog> {
    let query = sql!(
        "SELECT attempts, failure FROM parcels WHERE app_id = $1 ORDER BY attempts DESC LIMIT 1",
        app
    );
    Ok(match query.optional::<(i64, Option<String>)>(db).await? {
        None => Backlog::Empty,
        Some((ATTEMPTS_AWAITED.., Some(failure))) => Backlog::Stuck(failure),
        Some(_) => Backlog::Moving,
    })
}

pub async fn any_for(db: &mut Connection, thread: &ThreadId) -> Result<bool> {
    sql!("SELECT 1 FROM parcels WHERE thread_id = $1 LIMIT 1", thread).exists(db).await
}

pub async fn deliver_forever(control: Control) {
    control.apps.courier.alarm.keep(&control.options.clock, || dispatch(&control)).await;
}

fn call_courier(edit: &mut Edit<'_>) {
    edit.tx.notify(Notice::ParcelsDue(edit.now));
}

/// Gives each thread with parcels a task, so that one whose sandbox is slow holds up no other.
async fn dispatch(control: &Control) -> Result<Option<Timestamp>> {
    let (now, mut db) = (control.now(), control.store.read().await?);
    let due = sql!("SELECT DISTINCT thread_id FROM parcels WHERE due_at <= $1", now);
    for (thread,) in due.all::<(ThreadId,)>(&mut db).await? {
        if control.apps.courier.serving.lock().insert(thread.clone()) {
            control.spawn(serve(control.clone(), thread));
        }
    }
    let next = sql!("SELECT MIN(due_at) FROM parcels WHERE due_at > $1", now);
    Ok(next.one::<(_,)>(&mut db).await?.0)
}

async fn serve(control: Control, thread: ThreadId) {
    // Another server may take the job over once this one's term has ended.
    if !matches!(control.term().run(deliver_batch(&control, &thread)).await, Some(Ok(()))) {
        tokio::time::sleep(FIRST_RETRY).await;
    }
    control.apps.courier.serving.lock().remove(&thread);
    control.apps.courier.alarm.set(control.now());
}

async fn deliver_batch(control: &Control, id: &ThreadId) -> Result<()> {
    let mut db = control.store.read().await?;
    let Some(thread) = ThreadRow::load(&mut db, id).await? else { return Ok(()) };
    // An outage uses up no attempts, so the runs that need these parcels stay queued.
    if let Ok(region) = control.region(Some(&thread.region_id))
        && region.reach().is_err()
    {
        drop(db);
        region.within_reach().await;
        return Ok(());
    }
    let due = sql!(
        "SELECT * FROM parcels WHERE thread_id = $1 AND due_at <= $2 ORDER BY number LIMIT $3",
        id,
        control.now(),
        BATCH
    );
    let mut parcels: Vec<Parcel> = due.all(&mut db).await?;
    drop(db);
    if parcels.is_empty() {
        return Ok(());
    }
    parcels.sort_by(|one, other| one.path.cmp(&other.path));

    let runner = Runner::of(control, &thread).await;
    // Before and after, since a turn may end or begin meanwhile.
    note_outsider(control, &thread).await?;
    let mut outcomes = Vec::new();
    for same_file in parcels.chunk_by(|one, other| one.path == other.path) {
        let delivered =
            async { deliver(control, runner.as_ref().map_err(Clone::clone)?, same_file).await };
        outcomes.push((same_file, delivered.await));
    }

    note_outsider(control, &thread).await?;

    // An edit, so that a run which waits for these parcels starts.
    let Some(mut edit) = Edit::by_platform(control, id).await? else { return Ok(()) };
    for (same_file, outcome) in outcomes {
        settle(&mut edit, same_file, outcome).await?;
    }
    let is_heir = edit.thread.spare;
    if is_heir && !any_for(&mut edit.tx, id).await? {
        return edit.discard().await;
    }
    edit.commit().await.map(drop)
}

async fn deliver(control: &Control, runner: &Runner, same_file: &[Parcel]) -> Result<()> {
    let Parcel { id, path, line, .. } = &same_file[0];
    let lines = String::from_iter(same_file.iter().filter_map(|parcel| parcel.line.as_deref()));
    let (operation, body) = match line {
        Some(_) => ("/files/append", Body::from(lines)),
        None => match control.read_blob(id, None).await {
            // A backup can list a parcel that was delivered, and its blob swept, while it was taken.
            Err(error) if error.0.code == ErrorCode::NotFound => return Ok(()),
            blob => ("/files/write", blob?),
        },
    };
    runner.put(operation, path, body).await.map(drop)
}

async fn settle(edit: &mut Edit<'_>, same_file: &[Parcel], outcome: Result<()>) -> Result<()> {
    for Parcel { id, attempts, line, .. } in same_file {
        let statement = match &outcome {
            Ok(()) => sql!("DELETE FROM parcels WHERE id = $1", id),
            Err(failure) => sql!(
                "UPDATE parcels SET attempts = attempts + 1, failure = $2, due_at = $3 WHERE id = $1",
                id,
                failure.to_string(),
                edit.now + (FIRST_RETRY * (1 << attempts.min(&20))).min(LONGEST_RETRY)
            ),
        };
        statement.run(&mut edit.tx).await?;
        if line.is_none() {
            edit.control.sweep_blobs_after(&mut edit.tx);
        }
    }
    Ok(())
}
