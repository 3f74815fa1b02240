//! Each server's one task that writes the index. Only the database knows how far each thread is
//! indexed, so what a crash left undone is found at the next start, or by another server's search.

use std::{
    collections::{HashSet, VecDeque},
    time::Duration,
};

use ongoing_types::{OrgId, ThreadId};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, oneshot},
    time::{sleep, timeout},
};

use super::batch;
use crate::{Control, Result, store::Sql};

/// Lets a message reach its model before the index asks for the writer.
const GATHER_FOR: Duration = Duration::from_secs(1);
const LONGEST_CATCH_UP: Duration = Duration::from_secs(3);
const RETRY_AFTER: Duration = Duration::from_secs(5);
const BEHIND: &str = "SELECT id FROM threads LEFT JOIN search_progress AS indexed ON thread_id = id
    WHERE spare = 0 AND (seq IS NULL OR seq < last_seq OR indexed.title <> threads.title)";

#[derive(Default)]
pub struct Indexer {
    waiting: Mutex<Waiting>,
    has_work: Notify,
    is_awaited: Notify,
}

#[derive(Default)]
struct Waiting {
    changed: HashSet<ThreadId>,
    searches: Vec<oneshot::Sender<bool>>,
}

impl Indexer {
    /// Tells it of a thread whose log or title has changed in a commit.
    pub fn note(&self, thread: &ThreadId) {
        self.waiting.lock().changed.insert(thread.clone());
        self.has_work.notify_one();
    }

    async fn rest(&self) {
        let gather = async {
            self.has_work.notified().await;
            sleep(GATHER_FOR).await;
        };
        tokio::select! {
            () = gather => {}
            () = self.is_awaited.notified() => {}
        }
    }
}

/// Waits until what was committed so far is indexed. Says whether the backlog of the start is too.
pub(super) async fn catch_up(control: &Control, org: &OrgId) -> Result<bool> {
    // This server was told only of its own commits.
    let of_others = match control.store.is_shared() {
        true => behind(control, sql!(BEHIND).push_with(" AND org_id = ", org)).await?,
        false => VecDeque::new(),
    };
    let (indexer, (search, answer)) = (&control.indexer, oneshot::channel());
    indexer.waiting.lock().changed.extend(of_others);
    indexer.waiting.lock().searches.push(search);
    indexer.is_awaited.notify_one();
    Ok(timeout(LONGEST_CATCH_UP, answer).await == Ok(Ok(true)))
}

pub fn start(control: &Control) {
    let own = control.clone();
    control.spawn(async move {
        // Starting over finds again whatever a failure left undone.
        while follow(&own).await.is_err() {
            sleep(RETRY_AFTER).await;
        }
    });
}

async fn behind(control: &Control, query: Sql) -> Result<VecDeque<ThreadId>> {
    let rows = query.push(" ORDER BY active_at").all(&mut *control.store.read().await?).await?;
    Ok(rows.into_iter().map(|(id,)| id).collect())
}

async fn follow(control: &Control) -> Result<()> {
    let mut backlog = behind(control, sql!(BEHIND)).await?;
    loop {
        // A long backlog takes turns with what is new.
        batch::index_first(control, &mut backlog).await?;
        let Waiting { changed, searches } = std::mem::take(&mut *control.indexer.waiting.lock());
        let mut changed = VecDeque::from_iter(changed);
        while !changed.is_empty() {
            batch::index_first(control, &mut changed).await?;
        }
        for search in searches {
            let _ = search.send(backlog.is_empty());
        }
        if backlog.is_empty() {
            backlog.shrink_to_fit();
            control.indexer.rest().await;
        }
    }
}
