//! Takes a thread's runs from the queue to their results.
//!
//! A run has the thread to itself, with a CLI and a conversation of its own. So its cost does not
//! grow with the app's age, an untrusted payload never reaches the chat's conversation, and a
//! person's message never has the run's grant or secrets.

use std::time::Duration;

use ongoing_link::protocol::Item;
use ongoing_types::*;
use url::Url;

use super::{
    MAX_FAILURES, Record, prompt,
    state::{Current, Outcome},
};
use crate::{
    Result,
    apps::{
        AppRow,
        intake::parcels::{self, Backlog},
        mail,
    },
    fields, network,
    threads::{Edit, inbox},
    tokens::new_id,
};

/// How long after the chat's last turn a run waits for its background tasks, which it then stops.
/// A server that the agent left running would otherwise keep the app from ever running again.
const BACKGROUND_GRACE: Duration = Duration::from_mins(5);
/// How long a run waits for a region that is out of reach, before it makes way for the next.
const REGION_PATIENCE: Duration = Duration::from_hours(1);
const MAX_SUMMARY_CHARS: usize = 2_000;
const MAX_URL_CHARS: usize = 2_000;
const MAX_UNTOLD: usize = 5;

/// Does whatever the thread's state calls for. Every transaction on a thread ends with this.
pub async fn advance(edit: &mut Edit<'_>) -> Result<()> {
    loop {
        if let Some(mut run) = edit.thread.runs.0.current.clone() {
            let outcome = review(edit, &mut run).await?;
            edit.thread.runs.0.current = Some(run.clone());
            let Some(outcome) = outcome else { return Ok(()) };
            finish(edit, run, outcome).await?;
        }
        if !edit.thread.runs.0.may_have_queued || !start_next(edit).await? {
            return Ok(());
        }
    }
}

/// Keeps the agent's report until its turn is over.
pub fn report(edit: &mut Edit<'_>, ok: bool, summary: &str, url: Option<String>) -> Result<()> {
    let summary = fields::shorten(&edit.scrubber.text(summary.trim()), MAX_SUMMARY_CHARS);
    if summary.is_empty() {
        return Err(ApiError::invalid("summary", "is empty. Say what the run did.").into());
    }
    let url = edit.scrubber.value(url).filter(|url| !url.is_empty());
    if let Some(url) = &url {
        fields::at_most("url", url, MAX_URL_CHARS)?;
        if !Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
            return Err(ApiError::invalid("url", "must start with http:// or https://.").into());
        }
    }
    let status = if ok { RunStatus::Ok } else { RunStatus::Failed };
    if let Some(run) = &mut edit.thread.runs.0.current {
        run.report = Some(Outcome { status, summary, url, was_stopped: false });
    }
    Ok(())
}

/// Stops the app's run, if it has one, without holding that against it.
pub async fn stop(edit: &mut Edit<'_>, app: &AppId, why: &str) -> Result<()> {
    let run = edit.thread.runs.0.current.as_mut();
    let Some(run) = run.filter(|run| run.app_id == *app && run.verdict.is_none()) else {
        return Ok(());
    };
    run.verdict = Some(Outcome::stopped(why));
    interrupt(edit).await
}

async fn interrupt(edit: &mut Edit<'_>) -> Result<()> {
    edit.thread.runs.0.due_at = None;
    match edit.thread.state == ThreadState::Live && edit.thread.is_busy() {
        true => inbox::add(edit, &new_id(), Item::Interrupt).await,
        false => Ok(()),
    }
}

/// The run's outcome, if it is over.
async fn review(edit: &mut Edit<'_>, run: &mut Current) -> Result<Option<Outcome>> {
    keep_time(edit, run).await?;
    let (state, hold) = (edit.thread.state, edit.thread.hold.0);
    if edit.thread.turn_id.is_some() {
        return Ok(None);
    }
    if run.verdict.is_some() && (state != ThreadState::Live || hold.is_some()) {
        return Ok(run.verdict.take());
    }
    if let Some(hold) = hold {
        run.last_turn = None;
        return tell_of_wait(edit, &run.app_id, hold).await.map(|()| None);
    }
    if edit.thread.awaits_start() {
        let until = *run.waits_until.get_or_insert(edit.now + REGION_PATIENCE);
        edit.thread.runs.0.due_at = Some(until);
        let summary = "It never began, because its region was out of reach for an hour.";
        return Ok((until <= edit.now).then(|| Outcome::failed(summary)));
    }
    if state == ThreadState::SpawnFailed {
        return Ok(Some(Outcome::failed(edit.thread.state_reason.clone().unwrap_or_default())));
    }
    if inbox::holds_run(edit, &run.id).await? {
        return Ok(None);
    }
    if let Some(outcome) = run.verdict.take().or(run.report.take()) {
        return Ok(Some(outcome));
    }
    Ok(Some(match run.last_turn.take() {
        Some((TurnStatus::Completed, _)) if !run.was_reminded && state != ThreadState::Ended => {
            run.was_reminded = true;
            inbox::tell_current(edit, &new_id(), prompt::REMINDER.to_owned()).await?;
            return Ok(None);
        }
        Some((TurnStatus::Completed, _)) => Outcome::failed("The agent ended without a report."),
        Some((TurnStatus::Failed, error)) => {
            Outcome::failed(error.unwrap_or_else(|| "Its turn failed.".to_owned()))
        }
        None if state != ThreadState::Ended => {
            Outcome::failed("The agent never began it. The thread's log has the cause.")
        }
        Some((TurnStatus::Interrupted, _)) | None => Outcome::stopped("It was stopped."),
    }))
}

async fn tell_of_wait(edit: &mut Edit<'_>, app: &AppId, hold: Hold) -> Result<()> {
    if !std::mem::replace(&mut edit.thread.runs.0.owner_was_told, true)
        && let Some(app) = AppRow::load(&mut edit.tx, app).await?
    {
        mail::waits(edit, &app, hold.reason).await?;
    }
    Ok(())
}

/// The budget counts once the agent is up. Waiting for a sandbox, a sign-in or a limit is free.
async fn keep_time(edit: &mut Edit<'_>, run: &mut Current) -> Result<()> {
    let minutes = edit.control.options.limits.run_minutes;
    let (is_held, is_live) = (edit.thread.is_held(), edit.thread.state == ThreadState::Live);
    let deadline = &mut edit.thread.runs.0.due_at;
    run.waits_until.take_if(|_| is_live);
    if is_held || run.verdict.is_some() || run.waits_until.is_some() {
        *deadline = None;
    } else if deadline.is_some_and(|deadline| deadline <= edit.now) {
        let summary = format!("It was stopped after its budget of {minutes} minutes.");
        run.verdict = Some(Outcome { status: RunStatus::Timeout, ..Outcome::failed(summary) });
        interrupt(edit).await?;
    } else if is_live {
        deadline.get_or_insert(edit.now + Duration::from_mins(minutes.into()));
    }
    Ok(())
}

/// Says whether a run has left the queue.
async fn start_next(edit: &mut Edit<'_>) -> Result<bool> {
    edit.thread.runs.0.due_at = None;
    if (edit.thread.is_awake() && edit.thread.is_working()) || edit.thread.timeline.0.is_rewinding()
    {
        return Ok(false);
    }
    let next = sql!(
        "SELECT app_runs.* FROM app_runs JOIN apps ON apps.id = app_id
         WHERE app_runs.thread_id = $1 AND status = 'queued' AND (state = 'active' OR trigger_type = 'manual')
         ORDER BY due_at, number LIMIT 1",
        edit.thread.id
    );
    let Some(record) = next.optional::<Record>(&mut edit.tx).await? else {
        let runs = &mut edit.thread.runs.0;
        (runs.may_have_queued, runs.owner_was_told) = (false, false);
        return Ok(false);
    };
    // The chat's turn is not over, and its CLI may still have the person's messages.
    if let Some(hold) = edit.thread.hold.0 {
        return tell_of_wait(edit, &record.app_id, hold).await.map(|()| false);
    }
    let patience_ends = edit.thread.active_at + BACKGROUND_GRACE;
    if edit.thread.background && edit.now < patience_ends {
        edit.thread.runs.0.due_at = Some(patience_ends);
        return Ok(false);
    }
    let obstacle = match parcels::backlog(&mut edit.tx, &record.app_id).await? {
        Backlog::Moving => return Ok(false),
        Backlog::Stuck(why) => Some(format!("What the app received could not be saved. {why}")),
        Backlog::Empty => None,
    };
    start(edit, record, obstacle).await.map(|()| true)
}

/// With an obstacle, the run fails before the agent hears of it.
async fn start(edit: &mut Edit<'_>, record: Record, obstacle: Option<String>) -> Result<()> {
    let app = AppRow::in_thread(&mut edit.tx, &edit.thread.id, &record.app_id).await?;
    if edit.thread.background && obstacle.is_none() {
        edit.notice(format!(
            "The agent's background tasks were stopped for a run of {}.",
            app.name
        ));
    }
    let event = EventBody::AppRun {
        app_id: app.id.clone(),
        run_id: record.id.clone(),
        app_name: app.name.clone(),
        trigger: record.trigger_type,
        trigger_name: record.trigger_name.clone(),
        instruction: app.manifest.0.instruction.clone(),
    };
    let seq = edit.log(Actor::Platform, event).seq;
    let statement = sql!(
        "UPDATE app_runs SET status = 'running', input = NULL, started_at = $2, seq = $3 WHERE id = $1",
        record.id,
        edit.now,
        seq
    );
    statement.run(&mut edit.tx).await?;
    edit.announce_apps();

    let run = Current {
        id: record.id.clone(),
        app_id: app.id.clone(),
        app_name: app.name.clone(),
        parked_conversation: edit.thread.conversation.take(),
        last_turn: None,
        report: None,
        verdict: None,
        was_reminded: false,
        waits_until: None,
    };
    if let Some(obstacle) = obstacle {
        return finish(edit, run, Outcome::failed(obstacle)).await;
    }
    swap(edit, Some(run));
    let text = prompt::of_run(edit, &app, record).await?;
    inbox::tell_current(edit, &new_id(), text).await
}

async fn finish(edit: &mut Edit<'_>, run: Current, outcome: Outcome) -> Result<()> {
    let Current { id, app_id, app_name, parked_conversation, .. } = run;
    let Outcome { status, summary, url, was_stopped } = edit.scrubber.value(outcome);
    inbox::drop_run(edit, &id).await?;
    if edit.thread.runs.0.current.is_some() {
        swap(edit, None);
        network::changed(edit.control, &mut edit.tx, &edit.thread.org_id);
    }
    edit.thread.conversation = parked_conversation;
    edit.thread.runs.0.owner_was_told = false;

    let statement = sql!(
        "UPDATE app_runs SET status = $2, summary = $3, url = $4, finished_at = $5 WHERE id = $1",
        id,
        status,
        summary,
        url,
        edit.now
    );
    statement.run(&mut edit.tx).await?;
    if let Some(app) = AppRow::load(&mut edit.tx, &app_id).await?.filter(|_| !was_stopped) {
        judge(edit, app, &id, (status != RunStatus::Ok).then_some(&summary)).await?;
    }
    edit.announce_apps();

    let untold = &mut edit.thread.runs.0.untold;
    untold.push(format!("{app_name} at {}: {status}, {summary:?}.", edit.now));
    untold.drain(..untold.len().saturating_sub(MAX_UNTOLD));
    inbox::pass_on_news(edit).await?;
    let result = EventBody::AppRunResult { app_id, run_id: id, app_name, status, summary, url };
    let event = edit.log(Actor::Platform, result);
    if was_stopped { Ok(()) } else { crate::push::announce(edit, &event).await }
}

/// Has the driver replace the CLI, which ends all that the last one left running.
fn swap(edit: &mut Edit<'_>, run: Option<Current>) {
    let runs = &mut edit.thread.runs.0;
    (runs.current, runs.due_at) = (run, None);
    runs.swaps += 1;
    edit.thread.background = false;
    edit.rouse = true;
}

async fn judge(
    edit: &mut Edit<'_>,
    mut app: AppRow,
    run: &RunId,
    failure: Option<&String>,
) -> Result<()> {
    let Some(failure) = failure else {
        app.failures = 0;
        app.keep_thread(edit);
        return app.save(edit).await;
    };
    mail::failed(edit, &app, run, failure).await?;
    // An outage is not the app's fault, and must not leave it disabled.
    app.failures += u32::from(!edit.thread.awaits_region);
    if app.failures < MAX_FAILURES || app.state == AppState::Error {
        return app.save(edit).await;
    }
    mail::disabled(edit, &app).await?;
    let reason = format!("{MAX_FAILURES} runs in a row failed.");
    app.halt(edit, AppState::Error, Some(&reason)).await
}
