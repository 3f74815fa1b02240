//! Listing and searching threads.

use ongoing_types::{Page, Thread, ThreadId, ThreadQuery, Timestamp, limits};

use super::ThreadRow;
use crate::{Caller, Control, Result, fields};

const DEFAULT_LIMIT: u32 = 50;
const MAX_WORDS: usize = 8;

pub async fn list(control: &Control, caller: &Caller, query: ThreadQuery) -> Result<Page<Thread>> {
    let limit =
        fields::within("limit", query.limit.unwrap_or(DEFAULT_LIMIT), limits::PAGE_ITEMS)? as usize;
    let mut sql = sql!("SELECT * FROM threads WHERE spare = 0");
    // The caller's own threads are all in their organization.
    sql = match query.mine {
        Some(true) => sql.push_with(" AND owner_id = ", caller.id()),
        _ => sql.push_with(" AND org_id = ", caller.org()),
    };
    if let Some(project) = &query.project_id {
        sql = sql.push_with(" AND project_id = ", project);
    }
    let search = fields::shorten(&query.q.unwrap_or_default(), limits::NAME_CHARS).to_lowercase();
    for word in search.split_whitespace().take(MAX_WORDS) {
        let pattern =
            format!("%{}%", word.replace('!', "!!").replace('%', "!%").replace('_', "!_"));
        sql = sql.push_with(" AND title_key LIKE ", &pattern).push(" ESCAPE '!'");
    }
    if let Some(cursor) = &query.cursor {
        let (active_at, id) = parse_cursor(cursor).ok_or_else(fields::bad_cursor)?;
        sql = sql.push_with(" AND (active_at, id) < (", &active_at).push_with(", ", &id).push(")");
    }
    sql = sql.push_with(" ORDER BY active_at DESC, id DESC LIMIT ", &(limit + 1));

    let rows: Vec<ThreadRow> = sql.all(&mut *control.store.read().await?).await?;
    let last = rows.get(limit).map(|_| &rows[limit - 1]);
    Ok(Page {
        items: rows.iter().take(limit).map(ThreadRow::view).collect(),
        next_cursor: last.map(|last| format!("{}-{}", last.active_at.0, last.id)),
    })
}

fn parse_cursor(cursor: &str) -> Option<(Timestamp, ThreadId)> {
    let (active_at, id) = cursor.split_once('-')?;
    Some((Timestamp(active_at.parse().ok()?), id.parse().ok()?))
}
