//! Full-text search over titles and messages. The `indexer` follows the log in batches, so logging
//! an event costs nothing more, and a search has it catch up first.

mod batch;
mod indexer;
mod snippet;
mod terms;

use ongoing_types::*;

pub(crate) use indexer::{Indexer, start};

use crate::{Caller, Control, Error, Result, fields};

const DEFAULT_LIMIT: u32 = 20;
/// Each match's whole message is read for its snippet.
const MAX_LIMIT: usize = 50;

/// Titles come before messages, and within each the newest come first.
pub async fn find(control: &Control, caller: &Caller, query: SearchQuery) -> Result<SearchResults> {
    let limit = fields::page_size(query.limit, DEFAULT_LIMIT)?.min(MAX_LIMIT);
    let cursor = fields::cursor::<MatchKind>(query.cursor)?;
    let wanted = terms::of_query(&query.q);
    let indexing = !indexer::catch_up(control, caller.org()).await?;

    let mut rows = Vec::new();
    let is_past = |kind: &MatchKind| cursor.is_some_and(|(_, reached)| reached != *kind);
    for kind in MatchKind::ALL.iter().copied().skip_while(is_past) {
        if wanted.is_empty() || rows.len() > limit || query.kind.is_some_and(|only| only != kind) {
            continue;
        }
        let before = cursor.filter(|_| !is_past(&kind)).map_or(i64::MAX, |(id, _)| id);
        let (scope, missing) = (terms::scope(caller.org()), limit + 1 - rows.len());
        // SQLite takes a cross join's tables in the order given.
        let found =
            control.store.full_text.found(kind, &scope, &wanted, before, missing).push_with(
                "SELECT entry_id, entry.thread_id, title, agent, active_at, event
             FROM found CROSS JOIN search_entries AS entry CROSS JOIN threads
             LEFT JOIN events ON events.thread_id = entry.thread_id AND events.seq = entry.seq
             WHERE entry.id = entry_id AND threads.id = entry.thread_id AND org_id = ",
                caller.org(),
            );
        let found = found.push(" ORDER BY entry_id DESC");
        rows.extend(found.all::<Found>(&mut *control.store.read().await?).await?);
    }
    let Page { items, next_cursor } =
        fields::page(rows, limit, |last| (last.entry_id, last.kind().to_string()));
    let views = move || items.into_iter().map(|found| found.view(&wanted)).collect();
    let items = tokio::task::spawn_blocking(views).await.map_err(Error::internal)?;
    Ok(SearchResults { items, next_cursor, indexing })
}

#[derive(sqlx::FromRow)]
struct Found {
    entry_id: i64,
    thread_id: ThreadId,
    title: String,
    agent: Agent,
    active_at: Timestamp,
    event: Option<String>,
}

impl Found {
    fn kind(&self) -> MatchKind {
        if self.event.is_some() { MatchKind::Message } else { MatchKind::Title }
    }

    fn view(self, wanted: &[String]) -> SearchMatch {
        let said = self.event.as_deref().and_then(Said::in_event);
        let text = said.as_ref().map_or(&self.title, |said| &said.text);
        SearchMatch {
            kind: self.kind(),
            snippet: snippet::of(text, wanted),
            thread_id: self.thread_id,
            thread_title: self.title,
            seq: said.as_ref().map(|said| said.seq),
            ts: said.as_ref().map_or(self.active_at, |said| said.ts),
            author: said.map(|said| said.person.unwrap_or_else(|| self.agent.name().to_owned())),
        }
    }
}

/// A message of the conversation. What a sub-agent says to the agent is none.
struct Said {
    thread_id: ThreadId,
    seq: u64,
    ts: Timestamp,
    person: Option<String>,
    text: String,
}

impl Said {
    /// Passes over nearly all other events in SQL, without reading them as JSON.
    const LIKELY: &str =
        r#" AND (event LIKE '%"kind":"input.text"%' OR event LIKE '%"kind":"assistant.text"%')"#;

    fn in_event(json: &str) -> Option<Self> {
        let Event { thread_id, seq, ts, actor, body, .. } = serde_json::from_str(json).ok()?;
        let (EventBody::Message { text, .. } | EventBody::Text(Block { text, parent_id: None })) =
            body
        else {
            return None;
        };
        let person = if let Actor::User { name, .. } = actor { Some(name) } else { None };
        Some(Self { thread_id, seq: seq?, ts, person, text })
    }
}
