//! The audit log. Every operation that is not a GET is recorded by the layer that serves it, so a
//! new one needs nothing of its own. Only signing in and `ongoing user add`, which have no caller,
//! record themselves.

mod call;
mod queue;
mod redaction;

use std::{net::IpAddr, time::Duration};

use ongoing_types::{AuditEntry, AuditField, AuditOutcome, AuditQuery, Me, Page, Timestamp};

pub use call::{Call, Recording};
pub use queue::flush;
pub(crate) use queue::{Queue, insert, insert_apart};

use crate::{
    Caller, Control, Result, fields,
    store::{Connection, Json},
};

const KEPT_FOR: Duration = Duration::from_hours(400 * 24);
const DEFAULT_LIMIT: u32 = 50;
const READ: &str = "read the audit log";

/// The newest first.
pub async fn list(
    control: &Control,
    caller: &Caller,
    query: AuditQuery,
) -> Result<Page<AuditEntry>> {
    caller.require_admin(READ)?;
    let limit = fields::page_size(query.limit, DEFAULT_LIMIT)?;
    let mut sql = sql!("SELECT seq, entry FROM audit_entries WHERE org_id = $1", caller.org());
    for (condition, value) in [
        (" AND user_id = ", query.user_id.map(|it| it.to_string())),
        (" AND area = ", query.area),
        (" AND action = ", query.action),
        (" AND outcome = ", query.outcome.map(|it| it.to_string())),
        (" AND thread_id = ", query.thread_id.map(|it| it.to_string())),
        (" AND target_id = ", query.target_id),
    ] {
        sql = value.iter().fold(sql, |sql, value| sql.push_with(condition, value));
    }
    if query.outcome.is_some_and(|outcome| outcome != AuditOutcome::Done) {
        // These few have an index of their own.
        sql = sql.push(" AND outcome <> 'done'");
    }
    for (condition, time) in
        [(" AND created_at >= ", query.since), (" AND created_at < ", query.before)]
    {
        sql = time.iter().fold(sql, |sql, time| sql.push_with(condition, time));
    }
    if let Some((created_at, seq)) = fields::cursor::<i64>(query.cursor)? {
        sql = sql
            .push_with(" AND (created_at, seq) < (", &created_at)
            .push_with(", ", &seq)
            .push(")");
    }
    sql = sql.push_with(" ORDER BY created_at DESC, seq DESC LIMIT ", &(limit + 1));

    let rows: Vec<(i64, Json<AuditEntry>)> = sql.all(&mut *control.store.read().await?).await?;
    let Page { items, next_cursor } =
        fields::page(rows, limit, |(seq, Json(last))| (last.created_at.0, seq.to_string()));
    Ok(Page { items: items.into_iter().map(|(_, Json(entry))| entry).collect(), next_cursor })
}

pub async fn areas(control: &Control, caller: &Caller) -> Result<Page<String>> {
    caller.require_admin(READ)?;
    // It leaps from one area to the next in their index, where DISTINCT would read every entry.
    let query = sql!(
        "WITH RECURSIVE areas (name) AS (
             SELECT MIN(area) FROM audit_entries WHERE org_id = $1 UNION ALL
             SELECT (SELECT MIN(area) FROM audit_entries WHERE org_id = $1 AND area > name)
             FROM areas WHERE name IS NOT NULL
         ) SELECT name FROM areas WHERE name IS NOT NULL ORDER BY name",
        caller.org()
    );
    Ok(query
        .all(&mut *control.store.read().await?)
        .await?
        .into_iter()
        .map(|(area,)| area)
        .collect())
}

/// An entry that says only who did what.
pub(crate) fn entry(
    user: Option<&Me>,
    address: Option<IpAddr>,
    area: &str,
    action: &str,
    now: Timestamp,
) -> AuditEntry {
    AuditEntry {
        created_at: now,
        user_id: user.map(|user| user.id.clone()),
        user_name: user.map_or("The operator", |user| &user.name).to_owned(),
        user_email: user.map(|user| user.email.clone()),
        key_id: None,
        address: address.map(|address| address.to_string()),
        area: area.to_owned(),
        action: action.to_owned(),
        outcome: AuditOutcome::Done,
        thread_id: None,
        target_id: None,
        target_name: None,
        fields: Vec::new(),
    }
}

pub(crate) fn field(name: &str, value: impl ToString) -> AuditField {
    AuditField { name: name.to_owned(), value: Some(value.to_string()) }
}

pub(crate) async fn prune(db: &mut Connection, now: Timestamp) -> Result<()> {
    sql!("DELETE FROM audit_entries WHERE created_at < $1", now - KEPT_FOR).run(db).await.map(drop)
}
