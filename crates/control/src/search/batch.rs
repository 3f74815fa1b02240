//! One step of indexing. It reads and splits outside the transaction, and is small enough not to
//! keep the writer from anyone for long.

use std::collections::VecDeque;

use ongoing_types::{MatchKind, OrgId, ThreadId};

use super::{Said, terms};
use crate::{
    Control, Error, Result,
    store::{Connection, FullText, Sql, Tx},
};

const THREADS: usize = 100;
const EVENTS: i64 = 1_000;
/// Of messages. The one that goes beyond it is the last.
const BYTES: i64 = 64 * 1024;

/// Indexes the first threads of the queue, and takes out those that are then up to date.
pub async fn index_first(control: &Control, queue: &mut VecDeque<ThreadId>) -> Result<()> {
    let ids = Vec::from_iter(queue.drain(..queue.len().min(THREADS)).map(|id| (id,)));
    if ids.is_empty() {
        return Ok(());
    }
    let (index, mut db) = (control.store.full_text, control.store.read().await?);
    let stretches = plan(index, &mut db, &ids).await?;
    let events: Vec<(String,)> = messages(index, &stretches, "event").all(&mut db).await?;
    drop(db);

    let split = move || (entries(&stretches, &events), stretches);
    let (entries, stretches) = tokio::task::spawn_blocking(split).await.map_err(Error::internal)?;
    let mut tx = control.store.write().await?;
    tx.spare_memos();
    if control.store.is_shared() && is_overtaken(index, &mut tx, &stretches).await? {
        queue.extend(ids.into_iter().map(|(id,)| id));
        // Which waits until readers see what it has seen.
        return tx.commit().await;
    }
    store(index, &mut tx, &stretches, &entries).await?;
    tx.commit().await?;
    for unfinished in stretches.into_iter().rev().filter(|it| it.until < it.last_seq) {
        queue.push_front(unfinished.id);
    }
    Ok(())
}

/// The part of a thread's log that this step covers.
#[derive(sqlx::FromRow)]
struct Stretch {
    id: ThreadId,
    org_id: OrgId,
    title: String,
    indexed_title: Option<String>,
    last_seq: i64,
    after: i64,
    #[sqlx(skip)]
    until: i64,
}

struct Entry {
    kind: MatchKind,
    thread: ThreadId,
    seq: u64,
    terms: String,
}

async fn plan(index: FullText, db: &mut Connection, ids: &[(ThreadId,)]) -> Result<Vec<Stretch>> {
    let query = index.given(ids).push(
        "SELECT id, org_id, threads.title, indexed.title AS indexed_title, last_seq,
                COALESCE(seq, 0) AS after
         FROM given CROSS JOIN threads LEFT JOIN search_progress AS indexed ON thread_id = id
         WHERE id = value ->> 0 AND spare = 0 ORDER BY active_at",
    );
    let mut stretches: Vec<Stretch> = query.all(db).await?;
    let mut events_left = EVENTS;
    for stretch in &mut stretches {
        let count = (stretch.last_seq - stretch.after).clamp(0, events_left);
        (stretch.until, events_left) = (stretch.after + count, events_left - count);
    }

    let sizes = messages(index, &stretches, "thread_id, seq, CAST(octet_length(event) AS BIGINT)");
    let sizes: Vec<(ThreadId, i64, i64)> = sizes.push(" ORDER BY seq").all(db).await?;
    let mut bytes_left = BYTES;
    for stretch in &mut stretches {
        for (_, seq, bytes) in sizes.iter().filter(|(thread, ..)| *thread == stretch.id) {
            if bytes_left <= 0 {
                stretch.until = seq - 1;
                break;
            }
            bytes_left -= bytes;
        }
    }
    Ok(stretches)
}

fn messages(index: FullText, stretches: &[Stretch], columns: &'static str) -> Sql {
    let ranges = Vec::from_iter(stretches.iter().map(|it| (&it.id, it.after, it.until)));
    (index.given(&ranges).push("SELECT ").push(columns))
        .push(
            " FROM given CROSS JOIN events WHERE thread_id = value ->> 0
              AND seq > CAST(value ->> 1 AS BIGINT) AND seq <= CAST(value ->> 2 AS BIGINT)",
        )
        .push(Said::LIKELY)
}

/// The oldest first.
fn entries(stretches: &[Stretch], events: &[(String,)]) -> Vec<Entry> {
    let entry = |kind, of: &Stretch, seq, text: &str| Entry {
        kind,
        thread: of.id.clone(),
        seq,
        terms: terms::of_entry(&of.org_id, text),
    };
    let retitled = stretches.iter().filter(|it| it.indexed_title.as_ref() != Some(&it.title));
    let titles = retitled.map(|stretch| entry(MatchKind::Title, stretch, 0, &stretch.title));

    let mut said = Vec::from_iter(events.iter().filter_map(|(json,)| Said::in_event(json)));
    said.sort_by_key(|said| (said.ts, said.seq));
    let messages = said.iter().filter_map(|said| {
        let stretch = stretches.iter().find(|stretch| stretch.id == said.thread_id)?;
        Some(entry(MatchKind::Message, stretch, said.seq, &said.text))
    });
    titles.chain(messages).collect()
}

/// Whether another server has indexed some of them since the plan was made.
async fn is_overtaken(index: FullText, tx: &mut Tx, stretches: &[Stretch]) -> Result<bool> {
    let planned = Vec::from_iter(stretches.iter().map(|it| (&it.id, it.after, &it.indexed_title)));
    let query = index.given(&planned).push(
        "SELECT 1 FROM given CROSS JOIN search_progress WHERE thread_id = value ->> 0
         AND (seq <> CAST(value ->> 1 AS BIGINT) OR title IS DISTINCT FROM value ->> 2)",
    );
    query.exists(tx).await
}

/// Each statement joins `threads`, and so leaves out one that was deleted since the read.
async fn store(
    index: FullText,
    tx: &mut Tx,
    stretches: &[Stretch],
    entries: &[Entry],
) -> Result<()> {
    let progress = Vec::from_iter(stretches.iter().map(|it| (&it.id, it.until, &it.title)));
    let statement = index.given(&progress).push(
        "INSERT INTO search_progress SELECT id, CAST(value ->> 1 AS BIGINT), value ->> 2
         FROM given CROSS JOIN threads WHERE id = value ->> 0
         ON CONFLICT (thread_id) DO UPDATE SET seq = excluded.seq, title = excluded.title",
    );
    statement.run(tx).await?;
    if entries.is_empty() {
        return Ok(());
    }

    let (last,): (i64,) = sql!("SELECT COALESCE(MAX(id), 0) FROM search_entries").one(tx).await?;
    let numbered = || (last + 1..).zip(entries);
    let places = Vec::from_iter(numbered().map(|(id, entry)| (&entry.thread, entry.seq, id)));
    for statement in [
        // A title replaces the one before.
        "DELETE FROM search_entries WHERE id IN (SELECT id FROM given CROSS JOIN search_entries
         WHERE thread_id = value ->> 0 AND seq = CAST(value ->> 1 AS BIGINT))",
        "INSERT INTO search_entries
         SELECT CAST(value ->> 2 AS BIGINT), id, CAST(value ->> 1 AS BIGINT)
         FROM given CROSS JOIN threads WHERE id = value ->> 0",
    ] {
        index.given(&places).push(statement).run(tx).await?;
    }
    for kind in MatchKind::ALL {
        let of_kind = numbered().filter(|(_, entry)| entry.kind == *kind);
        let terms = Vec::from_iter(of_kind.map(|(id, entry)| (id, entry.terms.as_str())));
        index.insert(*kind, &terms).run(tx).await?;
    }
    Ok(())
}
