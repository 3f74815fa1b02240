//! Listing and searching threads.

use ongoing_types::{Page, Thread, ThreadId, ThreadQuery, limits};

use super::ThreadRow;
use crate::{Caller, Control, Result, fields};

const DEFAULT_LIMIT: u32 = 50;
const MAX_WORDS: usize = 8;

pub async fn list(control: &Control, caller: &Caller, query: ThreadQuery) -> Result<Page<Thread>> {
    let limit = fields::page_size(query.limit, DEFAULT_LIMIT)?;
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
    if let Some((active_at, id)) = fields::cursor::<ThreadId>(query.cursor)? {
        sql = sql.push_with(" AND (active_at, id) < (", &active_at).push_with(", ", &id).push(")");
    }
    sql = sql.push_with(" ORDER BY active_at DESC, id DESC LIMIT ", &(limit + 1));

    let rows: Vec<ThreadRow> = sql.all(&mut *control.store.read().await?).await?;
    Ok(fields::page(rows.iter().map(ThreadRow::view).collect(), limit, |last| {
        (last.active_at.0, last.id.to_string())
    }))
}
