//! The one task that writes the index. Only the database knows how far each thread is indexed, so
//! what a crash left undone, or was stored before there was an index, is found at the next start.

use std::{
    collections::{HashSet, VecDeque},
    time::Duration,
};

use ongoing_types::ThreadId;
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, oneshot},
    time::{sleep, timeout},
};

use super::batch;
use crate::{Control, Result};

/// Lets a message reach its model before the index asks for the writer.
const GATHER_FOR: Duration = Duration::from_secs(1);
const LONGEST_CATCH_UP: Duration = Duration::from_secs(3);
const RETRY_AFTER: Duration = Duration::from_secs(5);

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

    /// Waits until what was noted so far is indexed. Says whether everything else is too.
    pub(super) async fn catch_up(&self) -> bool {
        let (search, answer) = oneshot::channel();
        self.waiting.lock().searches.push(search);
        self.is_awaited.notify_one();
        timeout(LONGEST_CATCH_UP, answer).await == Ok(Ok(true))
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

pub fn start(control: &Control) {
    let own = control.clone();
    control.spawn(async move {
        // Starting over finds again whatever a failure left undone.
        while follow(&own).await.is_err() {
            sleep(RETRY_AFTER).await;
        }
    });
}

async fn follow(control: &Control) -> Result<()> {
    let behind = sql!(
        "SELECT id FROM threads LEFT JOIN search_progress AS indexed ON thread_id = id
         WHERE spare = 0 AND (seq IS NULL OR seq < last_seq OR indexed.title <> threads.title)
         ORDER BY active_at"
    );
    let behind: Vec<(ThreadId,)> = behind.all(&mut *control.store.read().await?).await?;
    let mut backlog = VecDeque::from_iter(behind.into_iter().map(|(id,)| id));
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
