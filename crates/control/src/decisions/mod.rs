//! Decisions. One closes exactly once, in the transaction that puts the news in the agent's inbox.

pub mod waiting;

pub(crate) mod digest;
pub(crate) mod request;
pub(crate) mod subject;

mod answer;
mod row;
mod waiters;
mod wording;

use std::time::Duration;

use ongoing_types::*;

pub(crate) use wording::outcome;

use crate::{
    Caller, Control, Result, fields,
    threads::{Edit, ThreadRow, inbox},
    tokens::new_id,
};
use request::{Request, TTL_MINUTES};

const MAX_OPEN: u32 = 100;

pub async fn get(
    control: &Control,
    caller: &Caller,
    thread: &ThreadId,
    id: &DecisionId,
) -> Result<Decision> {
    let mut db = control.store.read().await?;
    let thread = ThreadRow::find(&mut db, caller, thread).await?;
    row::find(&mut db, &thread, id).await
}

pub async fn answer(
    control: &Control,
    caller: &Caller,
    thread: &ThreadId,
    id: &DecisionId,
    answer: DecisionAnswer,
) -> Result<Decision> {
    let (mut edit, mut decision) = open_for(control, caller, thread, id).await?;
    decision.answer = Some(edit.scrubber.value(answer::check(&decision.question, answer)?));
    let decision =
        close_and_tell(&mut edit, decision, DecisionStatus::Answered, caller.actor()).await?;
    edit.answer(caller, |_| decision).await
}

pub async fn cancel(
    control: &Control,
    caller: &Caller,
    thread: &ThreadId,
    id: &DecisionId,
) -> Result<Decision> {
    let (mut edit, decision) = open_for(control, caller, thread, id).await?;
    let decision =
        close_and_tell(&mut edit, decision, DecisionStatus::Cancelled, caller.actor()).await?;
    edit.answer(caller, |_| decision).await
}

pub async fn extend(
    control: &Control,
    caller: &Caller,
    thread: &ThreadId,
    id: &DecisionId,
    by: DecisionExtension,
) -> Result<Decision> {
    let (mut edit, mut decision) = open_for(control, caller, thread, id).await?;
    let by =
        fields::within("minutes", by.minutes.unwrap_or(request::DEFAULT_TTL_MINUTES), TTL_MINUTES)?;
    decision.expires_at =
        (decision.expires_at + minutes(by)).min(edit.now + minutes(*TTL_MINUTES.end()));
    row::update(&mut edit, &decision).await?;
    edit.log(caller.actor(), EventBody::DecisionExtended(Box::new(decision.clone())));
    edit.answer(caller, |_| decision).await
}

/// Opens a decision, unless the thread has one under this key. In an unattended thread it comes
/// back expired, and the one who asked learns so from this answer rather than from a message.
pub(crate) async fn open(
    edit: &mut Edit<'_>,
    asked_by: Actor,
    key: &str,
    request: Request,
) -> Result<Decision> {
    if let Some(earlier) = row::by_key(&mut edit.tx, &edit.thread, key).await? {
        return Ok(earlier);
    }
    if edit.thread.open_decisions >= MAX_OPEN {
        let message = format!(
            "{MAX_OPEN} decisions are open in this thread. Cancel one, or wait for answers."
        );
        return Err(ErrorCode::RateLimited.because(message).into());
    }
    let decision = Decision {
        id: new_id(),
        thread: edit.thread.as_asking(),
        asked_by: asked_by.clone(),
        question: edit.scrubber.value(request.question),
        status: DecisionStatus::Open,
        created_at: edit.now,
        expires_at: edit.now
            + minutes(if edit.thread.unattended { 0 } else { request.ttl_minutes }),
        closed_at: None,
        closed_by: None,
        answer: None,
    };
    row::insert(edit, key, &decision).await?;
    edit.thread.open_decisions += 1;
    edit.thread.has_decisions = true;
    let event = edit.log(asked_by, EventBody::DecisionRequested(Box::new(decision.clone())));
    crate::push::announce(edit, &event).await?;
    if edit.thread.unattended {
        return close(edit, decision, DecisionStatus::Expired, Actor::Platform).await;
    }
    digest::open_window(edit).await?;
    Ok(decision)
}

/// What the agent is told when it has asked.
pub(crate) fn receipt(decision: &Decision) -> String {
    match decision.status {
        DecisionStatus::Open => wording::parked(decision),
        // The request has come again after a lost link.
        DecisionStatus::Answered => wording::overtaken(decision),
        _ => wording::outcome(decision),
    }
}

pub(crate) async fn find(edit: &mut Edit<'_>, id: &DecisionId) -> Result<Decision> {
    row::find(&mut edit.tx, &edit.thread, id).await
}

/// The agent takes its question back, and so needs no message about it.
pub(crate) async fn withdraw(edit: &mut Edit<'_>, id: &DecisionId) -> Result<Decision> {
    match find(edit, id).await? {
        decision if decision.asked_by != Actor::Agent => Err(ErrorCode::Forbidden
            .because(format!("{} is the platform's question, not yours.", decision.id))
            .into()),
        decision if decision.status == DecisionStatus::Open => {
            close(edit, decision, DecisionStatus::Cancelled, Actor::Agent).await
        }
        // A request may come twice after a lost link.
        decision if decision.closed_by == Some(Actor::Agent) => Ok(decision),
        decision => Err(closed(decision).into()),
    }
}

/// Expires the decisions whose time is up, or all of them in an unattended thread.
pub(crate) async fn expire(edit: &mut Edit<'_>) -> Result<()> {
    for decision in row::open_in(&mut edit.tx, &edit.thread).await? {
        if decision.expires_at <= edit.now || edit.thread.unattended {
            close_and_tell(edit, decision, DecisionStatus::Expired, Actor::Platform).await?;
        }
    }
    Ok(())
}

/// For a thread that ends, where there is no agent left to tell.
pub(crate) async fn cancel_all(edit: &mut Edit<'_>) -> Result<()> {
    cancel_since(edit, None).await
}

/// Of those that are open, the ones that were asked at this time or later.
pub(crate) async fn cancel_since(edit: &mut Edit<'_>, time: Option<Timestamp>) -> Result<()> {
    let open = row::open_in(&mut edit.tx, &edit.thread).await?;
    for decision in open.into_iter().filter(|decision| Some(decision.created_at) >= time) {
        close(edit, decision, DecisionStatus::Cancelled, Actor::Platform).await?;
    }
    Ok(())
}

/// The id under which a decision's outcome waits in the inbox.
pub(crate) fn input_id(decision: &DecisionId) -> InputId {
    InputId::with_suffix(decision.as_str().rsplit('_').next().unwrap_or_default())
}

async fn open_for<'a>(
    control: &'a Control,
    caller: &Caller,
    thread: &ThreadId,
    id: &DecisionId,
) -> Result<(Edit<'a>, Decision)> {
    let mut edit = Edit::by_participant(control, caller, thread).await?;
    let decision = find(&mut edit, id).await?;
    if decision.status != DecisionStatus::Open {
        return Err(closed(decision).into());
    }
    // The deadline decides, not whether the timer has got to it yet.
    if decision.expires_at <= edit.now {
        let expired =
            close_and_tell(&mut edit, decision, DecisionStatus::Expired, Actor::Platform).await?;
        edit.commit().await?;
        return Err(closed(expired).into());
    }
    Ok((edit, decision))
}

async fn close_and_tell(
    edit: &mut Edit<'_>,
    decision: Decision,
    status: DecisionStatus,
    by: Actor,
) -> Result<Decision> {
    if let Some(subject) = row::subject(edit, &decision.id).await? {
        return subject::conclude(edit, &subject, decision, status, by).await;
    }
    let decision = close(edit, decision, status, by).await?;
    inbox::tell(edit, &input_id(&decision.id), wording::outcome(&decision)).await?;
    Ok(decision)
}

async fn close(
    edit: &mut Edit<'_>,
    decision: Decision,
    status: DecisionStatus,
    by: Actor,
) -> Result<Decision> {
    let decision =
        Decision { status, closed_at: Some(edit.now), closed_by: Some(by.clone()), ..decision };
    row::update(edit, &decision).await?;
    waiters::release(edit, &decision.id, false).await?;
    edit.thread.open_decisions -= 1;
    edit.thread.active_at = edit.now;
    edit.log(by, EventBody::DecisionClosed(Box::new(decision.clone())));
    Ok(decision)
}

fn closed(decision: Decision) -> ApiError {
    let how = match (decision.status, &decision.closed_by) {
        (DecisionStatus::Expired, _) => {
            "nobody answered in time, so its default was taken".to_owned()
        }
        (status, Some(Actor::User { name, .. })) => format!("it was {status} by {name}"),
        (status, _) => format!("it was {status}"),
    };
    let error =
        ErrorCode::DecisionClosed.because(format!("This decision is already closed: {how}."));
    ApiError { decision: Some(Box::new(decision)), ..error }
}

fn minutes(count: u32) -> Duration {
    Duration::from_mins(count.into())
}
