//! The log of requests to models.

use std::time::Duration;

use ongoing_types::{ModelRequest, ModelRequestQuery, OrgId, Page, RequestId};

use super::ledger;
use crate::{
    Caller, Control, Result, fields,
    store::{Connection, Json, ROWS_PER_STATEMENT},
};

const DEFAULT_LIMIT: u32 = 100;
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const MAX_KEPT_PER_ORG: i64 = 1_000_000;

pub async fn list(
    control: &Control,
    caller: &Caller,
    query: ModelRequestQuery,
) -> Result<Page<ModelRequest>> {
    let limit = fields::page_size(query.limit, DEFAULT_LIMIT)?;
    let mut sql = sql!("SELECT seq, request FROM model_requests WHERE org_id = $1", caller.org());
    for (condition, id) in [
        (" AND thread_id = ", query.thread_id.map(|id| id.to_string())),
        (" AND app_id = ", query.app_id.map(|id| id.to_string())),
        (" AND provider_id = ", query.provider_id.map(|id| id.to_string())),
    ] {
        if let Some(id) = id {
            sql = sql.push_with(condition, &id);
        }
    }
    if let Some(failed) = query.failed {
        sql = sql.push(if failed { " AND failed = 1" } else { " AND failed = 0" });
    }
    if let Some((seq, _)) = fields::cursor::<RequestId>(query.cursor)? {
        sql = sql.push_with(" AND seq < ", &seq);
    }
    sql = sql.push_with(" ORDER BY seq DESC LIMIT ", &(limit + 1));

    ledger::flush(control).await?;
    let rows: Vec<(i64, Json<ModelRequest>)> = sql.all(&mut *control.store.read().await?).await?;
    let page = fields::page(rows, limit, |(seq, last)| (*seq, last.0.id.to_string()));
    let items = page.items.into_iter().map(|(_, Json(request))| request).collect();
    Ok(Page { items, next_cursor: page.next_cursor })
}

pub(super) async fn append(
    db: &mut Connection,
    org: &OrgId,
    requests: &[&ModelRequest],
) -> Result<()> {
    let last = sql!("SELECT MAX(seq) FROM model_requests WHERE org_id = $1", org);
    let mut seq = last.one::<(Option<i64>,)>(db).await?.0.unwrap_or(0);
    for requests in requests.chunks(ROWS_PER_STATEMENT) {
        let statement =
            sql!("INSERT INTO model_requests").values(requests, |sql, start, request| {
                seq += 1;
                sql.push_with(start, org)
                    .push_with(", ", &seq)
                    .push_with(", ", &request.ts)
                    .push_with(", ", &request.thread_id)
                    .push_with(", ", &request.app_id)
                    .push_with(", ", &request.provider_id)
                    .push_with(", ", &request.error.is_some())
                    .push_with(", ", &Json(request))
            });
        statement.run(db).await?;
    }
    let surplus = seq - MAX_KEPT_PER_ORG;
    sql!("DELETE FROM model_requests WHERE org_id = $1 AND seq <= $2", org, surplus)
        .run(db)
        .await?;
    Ok(())
}

pub(super) async fn is_logged(db: &mut Connection, request: &ModelRequest) -> Result<bool> {
    let query = "SELECT 1 FROM model_requests WHERE ended_at = $1 AND request = $2";
    sql!(query, request.ts, Json(request)).exists(db).await
}

/// A few at a time, so that other writes get their turn.
pub(super) async fn forget_old(control: &Control) -> Result<()> {
    let oldest = control.now().0 - KEPT_FOR.as_millis() as i64;
    let some = || {
        sql!(
            "DELETE FROM model_requests WHERE (org_id, seq) IN
             (SELECT org_id, seq FROM model_requests WHERE ended_at < $1 LIMIT 2000)",
            oldest
        )
    };
    while control.store.execute(some()).await? > 0 {}
    Ok(())
}
