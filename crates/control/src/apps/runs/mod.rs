//! Runs: their records, and the queue in which they wait for their thread.

mod progress;
mod prompt;
mod state;

use ongoing_types::*;

pub(crate) use progress::{advance, report, stop};
pub(crate) use prompt::{of_payload, of_upload};
pub(crate) use state::Runs;

use super::{AppRow, intake::parcels, open, require_open};
use crate::{Caller, Control, Result, fields, store::Connection, threads::Edit, tokens::new_id};

/// So many in a row put an app in `error`.
pub(super) const MAX_FAILURES: u32 = 3;

/// A hundred days of the densest schedule.
const KEPT_RECORDS: i64 = 10_000;
const PAGE_ITEMS: u32 = 20;

/// Why a run is due.
pub(crate) struct Cause {
    pub trigger: TriggerType,
    pub name: Option<String>,
    /// What the agent is to be told of it.
    pub input: Option<String>,
    pub due_at: Timestamp,
}

#[derive(sqlx::FromRow)]
struct Record {
    id: RunId,
    app_id: AppId,
    number: i64,
    trigger_type: TriggerType,
    trigger_name: Option<String>,
    input: Option<String>,
    status: RunStatus,
    summary: Option<String>,
    url: Option<String>,
    due_at: Timestamp,
    started_at: Option<Timestamp>,
    finished_at: Option<Timestamp>,
    seq: Option<i64>,
}

pub async fn list(
    control: &Control,
    caller: &Caller,
    thread: &ThreadId,
    app: &AppId,
    query: RunQuery,
) -> Result<Page<AppRun>> {
    let mut db = control.store.read().await?;
    AppRow::find(&mut db, caller, thread, app).await?;
    let size = fields::page_size(query.limit, PAGE_ITEMS)?;
    let before = fields::cursor::<RunId>(query.cursor)?.map_or(i64::MAX, |(number, _)| number);
    let records = records(&mut db, app, before, size + 1).await?;
    let page = fields::page(records, size, |record| (record.number, record.id.to_string()));
    Ok(Page {
        items: page.items.into_iter().map(AppRun::from).collect(),
        next_cursor: page.next_cursor,
    })
}

pub async fn by_hand(
    control: &Control,
    caller: &Caller,
    thread: &ThreadId,
    app: &AppId,
) -> Result<Accepted> {
    let (mut edit, app) = open(control, caller, thread, app).await?;
    let cause = Cause::manual(edit.now);
    let run = admit(&mut edit, &app, cause).await?;
    edit.answer(caller, |_| Accepted { run_id: Some(run), ..Accepted::default() }).await
}

impl Cause {
    pub fn manual(now: Timestamp) -> Self {
        Self { trigger: TriggerType::Manual, name: None, input: None, due_at: now }
    }
}

/// Newest first.
pub(crate) async fn latest(db: &mut Connection, app: &AppId, count: usize) -> Result<Vec<AppRun>> {
    Ok(records(db, app, i64::MAX, count).await?.into_iter().map(AppRun::from).collect())
}

/// Only a person's own hand starts a run of an app that is not active.
pub(crate) fn require_active(app: &AppRow) -> Result<()> {
    if app.state == AppState::Active {
        return Ok(());
    }
    let reason = app.state_reason.as_deref().unwrap_or("It was paused.");
    let message = format!("The app starts no runs. {reason} A person can resume it on its card.");
    Err(ErrorCode::AppPaused.because(message).into())
}

/// Queues a run that somebody asks for, if the queue has room.
pub(crate) async fn admit(edit: &mut Edit<'_>, app: &AppRow, cause: Cause) -> Result<RunId> {
    require_room(edit, &app.id).await?;
    enqueue(edit, &app.id, cause).await
}

pub(super) async fn require_room(edit: &mut Edit<'_>, app: &AppId) -> Result<()> {
    require_open(&edit.thread)?;
    let most = edit.control.options.limits.queued_runs;
    if queued(edit, app).await?.len() < most as usize {
        return Ok(());
    }
    let message = format!("{most} runs of the app wait already. Try again when it has caught up.");
    Err(ErrorCode::RunBacklog.because(message).retry_after(60).into())
}

pub(super) async fn enqueue(edit: &mut Edit<'_>, app: &AppId, cause: Cause) -> Result<RunId> {
    edit.thread.runs.0.note_queued();
    parcels::try_again(edit, app).await?;
    record(edit, app, cause, RunStatus::Queued, None).await
}

pub(super) async fn record(
    edit: &mut Edit<'_>,
    app: &AppId,
    cause: Cause,
    status: RunStatus,
    summary: Option<&str>,
) -> Result<RunId> {
    let id: RunId = new_id();
    let statement = sql!(
        "INSERT INTO app_runs (id, app_id, thread_id, number, trigger_type, trigger_name, input, status, summary, due_at)
         VALUES ($1, $2, $3, (SELECT COALESCE(MAX(number), 0) + 1 FROM app_runs WHERE app_id = $2), $4, $5, $6, $7, $8, $9)
         RETURNING number",
        id,
        app,
        edit.thread.id,
        cause.trigger,
        cause.name,
        edit.scrubber.value(cause.input),
        status,
        summary,
        cause.due_at
    );
    let (number,): (i64,) = statement.one(&mut edit.tx).await?;
    let forgotten = sql!(
        "DELETE FROM app_runs WHERE app_id = $1 AND number <= $2 AND status NOT IN ('queued', 'running')",
        app,
        number - KEPT_RECORDS
    );
    forgotten.run(&mut edit.tx).await?;
    edit.announce_apps();
    Ok(id)
}

/// Whether a slot finds the app running, or an earlier slot still waiting.
pub(super) async fn is_behind(edit: &mut Edit<'_>, app: &AppId) -> Result<bool> {
    Ok(edit.thread.running_app() == Some(app)
        || queued(edit, app).await?.contains(&(TriggerType::Cron,)))
}

/// Those of one type of trigger, or all.
pub(super) async fn skip_queued(
    edit: &mut Edit<'_>,
    app: &AppId,
    trigger: Option<TriggerType>,
    why: &str,
) -> Result<()> {
    let statement = sql!(
        "UPDATE app_runs SET status = 'skipped', summary = $3, input = NULL
         WHERE thread_id = $1 AND status = 'queued' AND app_id || '' = $2
         AND trigger_type = COALESCE($4, trigger_type)",
        edit.thread.id,
        app,
        why,
        trigger
    );
    statement.run(&mut edit.tx).await.map(drop)
}

async fn queued(edit: &mut Edit<'_>, app: &AppId) -> Result<Vec<(TriggerType,)>> {
    // `|| ''` keeps the planner on the small index of queued runs.
    let query = sql!(
        "SELECT trigger_type FROM app_runs WHERE thread_id = $1 AND status = 'queued' AND app_id || '' = $2",
        edit.thread.id,
        app
    );
    query.all(&mut edit.tx).await
}

async fn records(
    db: &mut Connection,
    app: &AppId,
    before: i64,
    count: usize,
) -> Result<Vec<Record>> {
    let query = sql!(
        "SELECT * FROM app_runs WHERE app_id = $1 AND number < $2 ORDER BY number DESC LIMIT $3",
        app,
        before,
        count
    );
    query.all(db).await
}

impl From<Record> for AppRun {
    fn from(record: Record) -> Self {
        Self {
            id: record.id,
            app_id: record.app_id,
            trigger: record.trigger_type,
            trigger_name: record.trigger_name,
            status: record.status,
            summary: record.summary,
            url: record.url,
            due_at: record.due_at,
            started_at: record.started_at,
            finished_at: record.finished_at,
            seq: record.seq.map(|seq| seq as u64),
        }
    }
}
