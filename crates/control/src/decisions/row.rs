//! A decision as it is stored.

use std::time::Duration;

use ongoing_types::{
    ApiError, Decision, DecisionId, DecisionStatus, OrgId, StreamMessage, ThreadId,
};

use super::subject::Subject;
use crate::{
    Result,
    store::{Connection, Json},
    threads::{Edit, ThreadRow},
};

/// Wider than any time in milliseconds.
const BAND: i64 = 1 << 48;
/// Every open decision's sort key is below this, and every closed one's above.
pub const FIRST_CLOSED_KEY: i64 = 3 * BAND;

/// One number for the whole order, so that one index serves it: a band for each priority, in which
/// the nearest expiry is first, and then the closed decisions, the latest first.
pub fn sort_key(decision: &Decision) -> i64 {
    match decision.closed_at {
        None => decision.question.priority as i64 * BAND + decision.expires_at.0,
        Some(closed_at) => FIRST_CLOSED_KEY + BAND - closed_at.0,
    }
}

pub async fn find(db: &mut Connection, thread: &ThreadRow, id: &DecisionId) -> Result<Decision> {
    let query =
        sql!("SELECT decision FROM decisions WHERE id = $1 AND thread_id = $2", id, thread.id);
    let found = query.optional(db).await?.map(|row| of(thread, row));
    Ok(found.ok_or_else(|| ApiError::not_found("decision"))?)
}

pub async fn by_key(
    db: &mut Connection,
    thread: &ThreadRow,
    key: &str,
) -> Result<Option<Decision>> {
    let query = sql!(
        "SELECT decision FROM decisions WHERE thread_id = $1 AND request_key = $2",
        thread.id,
        key
    );
    Ok(query.optional(db).await?.map(|row| of(thread, row)))
}

pub async fn open_in(db: &mut Connection, thread: &ThreadRow) -> Result<Vec<Decision>> {
    if thread.open_decisions == 0 {
        return Ok(Vec::new());
    }
    let query = sql!(
        "SELECT decision FROM decisions WHERE thread_id = $1 AND status = 'open' ORDER BY sort_key",
        thread.id
    );
    Ok(query.all(db).await?.into_iter().map(|row| of(thread, row)).collect())
}

pub async fn insert(edit: &mut Edit<'_>, key: &str, decision: &Decision) -> Result<()> {
    let statement = "INSERT INTO decisions (id, status, sort_key, expires_at, decision, thread_id, org_id, owner_id, request_key)
                     VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)";
    let ThreadRow { id, org_id, owner_id, .. } = &edit.thread;
    let statement =
        with_changeable(statement, decision).bind(id).bind(org_id).bind(owner_id).bind(&key);
    statement.run(&mut edit.tx).await?;
    announce(edit, decision);
    Ok(())
}

/// Only an open decision changes.
pub async fn update(edit: &mut Edit<'_>, decision: &Decision) -> Result<()> {
    let statement =
        "UPDATE decisions SET status = $2, sort_key = $3, expires_at = $4, decision = $5
                     WHERE id = $1 AND status = 'open' RETURNING 1";
    with_changeable(statement, decision).one::<(i64,)>(&mut edit.tx).await?;
    announce(edit, decision);
    Ok(())
}

pub async fn subject(edit: &mut Edit<'_>, id: &DecisionId) -> Result<Option<Subject>> {
    let query = sql!("SELECT subject FROM decisions WHERE id = $1 AND subject IS NOT NULL", id);
    Ok(query.optional(&mut edit.tx).await?.map(|(Json(subject),)| subject))
}

pub async fn set_subject(edit: &mut Edit<'_>, id: &DecisionId, subject: &Subject) -> Result<()> {
    let statement = sql!("UPDATE decisions SET subject = $2 WHERE id = $1", id, Json(subject));
    statement.run(&mut edit.tx).await.map(drop)
}

pub async fn set_refused(edit: &mut Edit<'_>, id: &DecisionId) -> Result<()> {
    sql!("UPDATE decisions SET refused = 1 WHERE id = $1", id).run(&mut edit.tx).await.map(drop)
}

/// The decisions with a subject that are open, and then those that a person refused `lately`.
pub async fn with_subjects(
    edit: &mut Edit<'_>,
    lately: Duration,
) -> Result<Vec<(Decision, Subject)>> {
    let query = sql!(
        "SELECT decision, subject FROM decisions WHERE thread_id = $1 AND subject IS NOT NULL
         AND (status = 'open' OR (refused = 1 AND sort_key < $2)) ORDER BY sort_key",
        edit.thread.id,
        FIRST_CLOSED_KEY + BAND - (edit.now - lately).0,
    );
    let rows = query.all(&mut edit.tx).await?.into_iter();
    Ok(rows.map(|(decision, Json(subject))| (of(&edit.thread, (decision,)), subject)).collect())
}

pub async fn threads_with_open_subjects(db: &mut Connection, org: &OrgId) -> Result<Vec<ThreadId>> {
    let query = sql!(
        "SELECT DISTINCT thread_id FROM decisions
         WHERE org_id = $1 AND sort_key < $2 AND subject IS NOT NULL",
        org,
        FIRST_CLOSED_KEY
    );
    Ok(query.all(db).await?.into_iter().map(|(id,)| id).collect())
}

fn with_changeable(statement: &'static str, decision: &Decision) -> crate::store::Sql {
    let expires_at = (decision.status == DecisionStatus::Open).then_some(decision.expires_at);
    sql!(
        statement,
        decision.id,
        decision.status.as_str(),
        sort_key(decision),
        expires_at,
        Json(decision)
    )
}

fn announce(edit: &mut Edit<'_>, decision: &Decision) {
    edit.set_alarm(decision.expires_at);
    edit.announce(StreamMessage::Decision { decision: Box::new(decision.clone()) });
}

/// With the thread's present title.
fn of(thread: &ThreadRow, (Json(decision),): (Json<Decision>,)) -> Decision {
    Decision { thread: thread.as_asking(), ..decision }
}
