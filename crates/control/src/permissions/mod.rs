//! Permission requests. The CLIs always ask; the thread's mode and rules are applied here, so a
//! change to either holds at once. A request closes exactly once, whoever races for it.

pub mod rules;

mod confirm;
mod kinds;

use std::time::Duration;

use ongoing_link::protocol::Item;
use ongoing_types::*;
use serde_json::Value;

pub(crate) use confirm::{Closings, confirm};

use crate::{
    Caller, Control, Result,
    apps::AppRow,
    fields,
    servers::Notice,
    store::{Connection, Json},
    threads::{Edit, ThreadRow, inbox},
    tokens::new_id,
};

/// More than any CLI asks at once, so that a runner cannot flood a person.
const MAX_OPEN: u32 = 100;

/// A CLI's question.
pub(crate) struct Ask {
    pub key: String,
    pub call_id: Option<String>,
    pub tool: String,
    pub input: Value,
    pub action: Action,
}

#[derive(sqlx::FromRow)]
struct Open {
    runner_key: String,
    request: Json<PermissionRequest>,
}

pub async fn list(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
) -> Result<Page<PermissionRequest>> {
    let mut db = control.store.read().await?;
    ThreadRow::find(&mut db, caller, id).await?;
    Ok(open_in(&mut db, id).await?.into_iter().map(|open| open.request.0).collect())
}

pub(crate) async fn ask(edit: &mut Edit<'_>, ask: Ask) -> Result<()> {
    if edit.thread.permission_mode == PermissionMode::Skip
        || AppRow::running(edit).await?.is_some_and(|app| app.granted)
        || kinds::allow(&rules::in_force(edit).await?, &ask.tool, &ask.action)
    {
        return tell_agent(edit, ask.key, Behavior::Allow, None).await;
    }
    raise(edit, ask).await
}

async fn raise(edit: &mut Edit<'_>, ask: Ask) -> Result<()> {
    let Ask { key, call_id, tool, input, action } = ask;
    if edit.thread.open_permissions >= MAX_OPEN {
        return tell_agent(
            edit,
            key,
            Behavior::Deny,
            Some(format!("{MAX_OPEN} requests are open already. Wait for their answers.")),
        )
        .await;
    }

    let expires_at = edit.now + Duration::from_secs(edit.thread.permission_timeout_seconds.into());
    let rule = kinds::rule_for(&tool, &action);
    let request =
        PermissionRequest { request_id: new_id(), call_id, tool, input, action, rule, expires_at };
    let statement = sql!(
        "INSERT INTO permissions (id, thread_id, runner_key, request, expires_at) VALUES ($1, $2, $3, $4, $5)",
        request.request_id,
        edit.thread.id,
        key,
        Json(edit.scrubber.value(request.clone())),
        expires_at,
    );
    statement.run(&mut edit.tx).await?;
    edit.thread.open_permissions += 1;
    let event = edit.log(Actor::Agent, EventBody::PermissionRequest(request));
    crate::push::announce(edit, &event).await?;
    edit.set_alarm(expires_at);
    Ok(())
}

pub(crate) async fn respond(
    edit: &mut Edit<'_>,
    caller: &Caller,
    response: PermissionResponse,
) -> Result<Event> {
    let PermissionResponse { request_id, behavior, remember, reason } = response;
    fields::at_most("payload.reason", reason.as_deref().unwrap_or_default(), limits::REASON_CHARS)?;
    let open = open_in(&mut edit.tx, &edit.thread.id).await?.into_iter();
    let (this, others): (Vec<_>, Vec<_>) =
        open.partition(|open| open.request.0.request_id == request_id);
    let Some(this) = this.into_iter().find(|open| open.request.0.expires_at > edit.now) else {
        return Err(why_not_open(edit, &request_id).await?.into());
    };

    if let Some(scope) = remember {
        let rule = this.request.0.rule.as_ref().filter(|_| behavior == Behavior::Allow);
        let problem = "needs `behavior: allow`, and a request that has a `rule`.";
        rules::remember(
            edit,
            scope,
            rule.ok_or_else(|| ApiError::invalid("payload.remember", problem))?,
        )
        .await?;
    }
    let reason = reason.filter(|reason| !reason.trim().is_empty());
    let event = answer(edit, this, caller.actor(), behavior, remember, reason).await?;

    let rules = rules::in_force(edit).await?;
    for open in others {
        if kinds::allow(&rules, &open.request.0.tool, &open.request.0.action) {
            answer(edit, open, caller.actor(), Behavior::Allow, None, None).await?;
        }
    }
    Ok(event)
}

/// For a switch to `skip`.
pub(crate) async fn allow_open(edit: &mut Edit<'_>, caller: &Caller) -> Result<()> {
    for open in open_in(&mut edit.tx, &edit.thread.id).await? {
        answer(edit, open, caller.actor(), Behavior::Allow, None, None).await?;
    }
    Ok(())
}

/// Denies the requests whose time is up.
pub(crate) async fn expire(edit: &mut Edit<'_>) -> Result<()> {
    for open in open_in(&mut edit.tx, &edit.thread.id).await? {
        if open.request.0.expires_at <= edit.now {
            let reason = Some("Nobody answered in time.".to_owned());
            answer(edit, open, Actor::Platform, Behavior::Deny, None, reason).await?;
        }
    }
    Ok(())
}

/// Closes the request with this key, or all of them, because the CLI no longer waits.
pub(crate) async fn withdraw(edit: &mut Edit<'_>, key: Option<&str>) -> Result<()> {
    if edit.thread.open_permissions == 0 {
        return Ok(());
    }
    for open in open_in(&mut edit.tx, &edit.thread.id).await? {
        if key.is_none_or(|key| key == open.runner_key) {
            let reason = Some("The agent stopped waiting for an answer.".to_owned());
            let request_id = open.request.0.request_id;
            let response =
                PermissionResponse { request_id, behavior: Behavior::Deny, remember: None, reason };
            close(edit, Actor::Platform, response).await?;
        }
    }
    Ok(())
}

async fn answer(
    edit: &mut Edit<'_>,
    open: Open,
    actor: Actor,
    behavior: Behavior,
    remember: Option<RuleScope>,
    reason: Option<String>,
) -> Result<Event> {
    tell_agent(edit, open.runner_key, behavior, reason.clone()).await?;
    close(
        edit,
        actor,
        PermissionResponse { request_id: open.request.0.request_id, behavior, remember, reason },
    )
    .await
}

async fn tell_agent(
    edit: &mut Edit<'_>,
    key: String,
    behavior: Behavior,
    reason: Option<String>,
) -> Result<()> {
    inbox::add(edit, &new_id(), Item::Permission { key, behavior, reason }).await
}

async fn close(edit: &mut Edit<'_>, actor: Actor, response: PermissionResponse) -> Result<Event> {
    // The log keeps the request, which may be a long diff.
    let statement = sql!(
        "UPDATE permissions SET outcome = $1, expires_at = NULL, request = '', reason = $3 WHERE id = $2",
        response.behavior.as_str(),
        response.request_id,
        edit.scrubber.value(response.reason.clone()),
    );
    statement.run(&mut edit.tx).await?;
    edit.tx.notify(Notice::RequestClosed);
    edit.thread.open_permissions -= 1;
    Ok(edit.log(actor, EventBody::PermissionResponse(response)))
}

async fn open_in(db: &mut Connection, thread: &ThreadId) -> Result<Vec<Open>> {
    let query = sql!(
        "SELECT * FROM permissions WHERE thread_id = $1 AND expires_at IS NOT NULL ORDER BY expires_at",
        thread,
    );
    query.all(db).await
}

async fn why_not_open(edit: &mut Edit<'_>, id: &PermissionId) -> Result<ApiError> {
    let query = sql!(
        "SELECT outcome FROM permissions WHERE id = $1 AND thread_id = $2",
        id,
        edit.thread.id
    );
    let outcome = match query.optional(&mut edit.tx).await? {
        None => return Ok(ApiError::not_found("permission request").at("payload.requestId")),
        Some((Some(Behavior::Allow),)) => "allowed",
        Some(_) => "denied",
    };
    Ok(ErrorCode::PermissionClosed
        .because(format!("This request is already closed: it was {outcome}.")))
}
