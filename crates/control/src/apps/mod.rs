//! Apps: jobs that a thread repeats without being asked. The agent registers one from a manifest,
//! triggers queue its runs, and a person steers it from its card.

pub mod intake;
pub mod limits;
pub mod publishing;
pub mod runs;
pub mod secrets;
pub mod site;
pub mod tokens;

pub(crate) mod kv;
pub(crate) mod mail;
pub(crate) mod receipts;
pub(crate) mod registration;

mod hosts;
mod manifest;
mod row;
mod schedule;
mod scheduler;

use ongoing_types::{App, AppId, AppQuery, AppState, Page, ThreadId, ThreadState};

pub(crate) use hosts::AppHosts;
pub(crate) use row::AppRow;

use crate::{
    Caller, Control, Result,
    alarm::Alarm,
    decisions::subject,
    fields, network,
    store::Connection,
    threads::{self, Edit, ThreadRow},
};

const PAGE_ITEMS: u32 = 50;

#[derive(Default)]
pub(crate) struct State {
    pub schedules: Alarm,
    pub courier: intake::parcels::Courier,
    publishers: publishing::Turns,
    /// Webhooks' schemas, by their text.
    schemas: crate::store::Memo<String, manifest::payload_schema::Schema>,
}

pub async fn list(control: &Control, caller: &Caller, thread: &ThreadId) -> Result<Page<App>> {
    let mut db = control.store.read().await?;
    ThreadRow::find(&mut db, caller, thread).await?;
    let apps = AppRow::of_thread(&mut db, thread).await?;
    Ok(views(control, &mut db, apps).await?.into_iter().collect())
}

pub async fn across_threads(
    control: &Control,
    caller: &Caller,
    query: AppQuery,
) -> Result<Page<App>> {
    let size = fields::page_size(query.limit, PAGE_ITEMS)?;
    // `CROSS JOIN` makes SQLite start from the apps, of which there are far fewer.
    let mut sql = sql!(
        "SELECT apps.* FROM apps CROSS JOIN threads WHERE threads.id = thread_id AND org_id = $1",
        caller.org()
    );
    if let Some((created_at, id)) = fields::cursor::<AppId>(query.cursor)? {
        sql = sql.push_with(" AND (apps.created_at, apps.id) < (", &created_at);
        sql = sql.push_with(", ", &id).push(")");
    }
    let mut db = control.store.read().await?;
    let sql = sql.push_with(" ORDER BY apps.created_at DESC, apps.id DESC LIMIT ", &(size + 1));
    let apps = sql.all(&mut db).await?;
    let apps = views(control, &mut db, apps).await?;
    Ok(fields::page(apps, size, |last| (last.created_at.0, last.id.to_string())))
}

pub async fn get(control: &Control, caller: &Caller, thread: &ThreadId, id: &AppId) -> Result<App> {
    let mut db = control.store.read().await?;
    AppRow::find(&mut db, caller, thread, id).await?.view(control, &mut db).await
}

pub async fn pause(
    control: &Control,
    caller: &Caller,
    thread: &ThreadId,
    id: &AppId,
) -> Result<App> {
    let (mut edit, mut app) = open_to_stop(control, caller, thread, id).await?;
    app.pause(&mut edit, None).await?;
    answer(edit, caller, &app).await
}

pub async fn resume(
    control: &Control,
    caller: &Caller,
    thread: &ThreadId,
    id: &AppId,
) -> Result<App> {
    let (mut edit, mut app) = open(control, caller, thread, id).await?;
    app.granted = true;
    app.resume(&mut edit).await?;
    answer(edit, caller, &app).await
}

pub async fn withdraw(
    control: &Control,
    caller: &Caller,
    thread: &ThreadId,
    id: &AppId,
) -> Result<()> {
    let (mut edit, mut app) = open_to_stop(control, caller, thread, id).await?;
    app.withdraw(&mut edit, "Its grant was withdrawn.").await?;
    edit.answer(caller, |_| ()).await
}

pub async fn delete(
    control: &Control,
    caller: &Caller,
    thread: &ThreadId,
    id: &AppId,
) -> Result<()> {
    let (mut edit, app) = open_to_stop(control, caller, thread, id).await?;
    app.delete(&mut edit).await?;
    edit.answer(caller, |_| ()).await
}

/// For a thread in which nothing may run unattended any more.
pub(crate) async fn withdraw_all(edit: &mut Edit<'_>, reason: &str) -> Result<()> {
    for mut app in AppRow::of_thread(&mut edit.tx, &edit.thread.id).await? {
        runs::skip_queued(edit, &app.id, None, reason).await?;
        app.withdraw(edit, reason).await?;
    }
    Ok(())
}

/// For a thread whose time to live is up. Says whether an app's schedule keeps it: neither a run that
/// failed nor a server that was down is a reason to miss the next slot.
pub(crate) async fn keep_scheduled(edit: &mut Edit<'_>) -> Result<bool> {
    let mut apps = AppRow::of_thread(&mut edit.tx, &edit.thread.id).await?;
    apps.retain(|app| app.state == AppState::Active && app.next_run_at.is_some());
    apps.iter().for_each(|app| app.keep_thread(edit));
    Ok(!apps.is_empty())
}

/// For a thread whose time to live will soon be up. Tells its owner, if that would stop any app.
pub(crate) async fn warn_of_end(edit: &mut Edit<'_>) -> Result<()> {
    let end = edit.thread.expires_at();
    edit.thread.warned_of_end = Some(end);
    let apps = AppRow::of_thread(&mut edit.tx, &edit.thread.id).await?;
    if apps.is_empty() || keep_scheduled(edit).await? {
        return Ok(());
    }
    let names = Vec::from_iter(apps.iter().map(|app| app.name.as_str())).join(", ");
    let warning = format!(
        "This thread has been quiet, and ends {}. That stops its apps for good: {names}. To keep \
         it, send it a message or give it a longer time to live.",
        fields::moment(end)
    );
    edit.notice(&warning);
    edit.thread.unread = true;
    mail::ending(edit, warning).await
}

/// The pages of a thread that has ended stay published.
pub(crate) async fn retire_all(edit: &mut Edit<'_>) -> Result<()> {
    const REASON: &str = "Its thread has ended.";
    for mut app in AppRow::of_thread(&mut edit.tx, &edit.thread.id).await? {
        app.next_run_at = None;
        runs::skip_queued(edit, &app.id, None, REASON).await?;
        app.halt(edit, AppState::Paused, Some(REASON)).await?;
    }
    Ok(())
}

pub(crate) fn start(control: &Control) {
    // On every server, since the transaction that fires a slot finds it either due or fired.
    let timers = control.clone();
    control.spawn(async move {
        timers.apps.schedules.keep(&timers.options.clock, || scheduler::fire_due(&timers)).await
    });
    control.spawn_alone("parcels", intake::parcels::deliver_forever);
}

/// Forgets what has had its time. A grant stays a day longer, so that it is refused as expired.
pub(crate) async fn tidy(control: &Control) -> Result<()> {
    let (now, mut tx) = (control.now(), control.store.write().await?);
    let yesterday = now - limits::DAY;
    sql!("DELETE FROM app_receipts WHERE expires_at <= $1", now).run(&mut tx).await?;
    sql!("DELETE FROM app_calls WHERE made_at <= $1", yesterday).run(&mut tx).await?;
    sql!("DELETE FROM upload_grants WHERE expires_at <= $1", yesterday).run(&mut tx).await?;
    control.sweep_blobs_after(&mut tx);
    tx.commit().await
}

impl AppRow {
    pub async fn pause(&mut self, edit: &mut Edit<'_>, reason: Option<&str>) -> Result<()> {
        match self.state {
            AppState::Active => self.halt(edit, AppState::Paused, reason).await,
            // The reason that it has is worth keeping.
            AppState::Paused | AppState::Error => self.save(edit).await,
        }
    }

    pub async fn resume(&mut self, edit: &mut Edit<'_>) -> Result<()> {
        require_open(&edit.thread)?;
        (self.state, self.state_reason, self.failures) = (AppState::Active, None, 0);
        edit.thread.runs.0.note_queued();
        self.keep_thread(edit);
        self.save(edit).await
    }

    pub async fn delete(self, edit: &mut Edit<'_>) -> Result<()> {
        runs::stop(edit, &self.id, "The app was deleted.").await?;
        sql!("DELETE FROM apps WHERE id = $1", self.id).run(&mut edit.tx).await?;
        edit.control.sweep_blobs_after(&mut edit.tx);
        subject::close_moot(edit.control, &mut edit.tx, &edit.thread.org_id);
        edit.announce_apps();
        Ok(())
    }

    async fn withdraw(&mut self, edit: &mut Edit<'_>, reason: &str) -> Result<()> {
        self.granted = false;
        runs::stop(edit, &self.id, reason).await?;
        network::changed(edit.control, &mut edit.tx, &edit.thread.org_id);
        self.halt(edit, AppState::Paused, Some(reason)).await
    }

    /// The runs that callers were promised stay queued until the app is resumed.
    async fn halt(
        &mut self,
        edit: &mut Edit<'_>,
        state: AppState,
        reason: Option<&str>,
    ) -> Result<()> {
        (self.state, self.state_reason) = (state, reason.map(str::to_owned));
        let slots = Some(ongoing_types::TriggerType::Cron);
        runs::skip_queued(edit, &self.id, slots, scheduler::PAUSED).await?;
        self.save(edit).await
    }
}

async fn open<'a>(
    control: &'a Control,
    caller: &Caller,
    thread: &ThreadId,
    id: &AppId,
) -> Result<(Edit<'a>, AppRow)> {
    with_app(Edit::by_participant(control, caller, thread).await?, id).await
}

/// An admin may stop anyone's app.
async fn open_to_stop<'a>(
    control: &'a Control,
    caller: &Caller,
    thread: &ThreadId,
    id: &AppId,
) -> Result<(Edit<'a>, AppRow)> {
    with_app(Edit::by_participant_or_admin(control, caller, thread).await?, id).await
}

async fn with_app<'a>(mut edit: Edit<'a>, id: &AppId) -> Result<(Edit<'a>, AppRow)> {
    let app = AppRow::in_thread(&mut edit.tx, &edit.thread.id, id).await?;
    Ok((edit, app))
}

async fn answer(mut edit: Edit<'_>, caller: &Caller, app: &AppRow) -> Result<App> {
    let view = app.view(edit.control, &mut edit.tx).await?;
    edit.answer(caller, |_| view).await
}

fn require_open(thread: &ThreadRow) -> Result<()> {
    if thread.state == ThreadState::Ended { Err(threads::ended().into()) } else { Ok(()) }
}

async fn views(control: &Control, db: &mut Connection, apps: Vec<AppRow>) -> Result<Vec<App>> {
    let mut views = Vec::new();
    for app in apps {
        views.push(app.view(control, db).await?);
    }
    Ok(views)
}
