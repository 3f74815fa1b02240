//! Takes finished requests without making them wait, and writes them in batches. Budgets count a
//! request at once, and other servers' once it is written. A crash loses the last moment's requests.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use ongoing_types::{AppId, ModelRequest, OrgId, ThreadId};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{
    caps::{BudgetRow, Cap},
    requests,
    totals::{self, Totals},
};
use crate::{Control, Error, Result, servers::Cache, store::Tx, traffic::Source};

const GATHER_FOR: Duration = Duration::from_millis(200);
/// Keeps each transaction short, since threads wait for the same writer.
const MAX_BATCH: usize = 256;
/// While the database is down, more are counted against budgets but not logged.
const MAX_UNWRITTEN: usize = 100_000;
const PRUNE_EVERY: Duration = Duration::from_secs(60 * 60);

#[derive(Default)]
pub struct Ledger {
    state: Mutex<State>,
    recorded: Notify,
    /// While this is held, each request is either in the database or unwritten.
    writing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    unwritten: Vec<(OrgId, ModelRequest)>,
    /// How many of the first of those were in a write that failed, and may be stored all the same.
    in_doubt: usize,
    /// By their subject.
    caps: HashMap<String, Vec<Cap>>,
    /// The subjects whose caps must be read before they are used, each with a count of its changes.
    outdated: HashMap<String, u64>,
}

impl Ledger {
    pub fn outdate(&self, subject: String) {
        *self.state.lock().outdated.entry(subject).or_default() += 1;
    }

    pub fn caps_spending_of(&self, source: &Source) -> bool {
        let state = self.state.lock();
        let subjects = subjects(&source.org, &source.thread, &source.app);
        subjects.filter_map(|subject| state.caps.get(subject)).flatten().any(Cap::is_on_spending)
    }

    pub fn record(&self, org: OrgId, request: ModelRequest) {
        let mut state = self.state.lock();
        for subject in subjects(&org, &request.thread_id, &request.app_id) {
            for cap in state.caps.get_mut(subject).into_iter().flatten() {
                cap.add(request.ts, Totals::of(&request));
            }
        }
        if state.unwritten.len() < MAX_UNWRITTEN {
            state.unwritten.push((org, request));
        }
        self.recorded.notify_one();
    }

    fn may_cap(&self, subject: &str) -> bool {
        let State { caps, outdated, .. } = &*self.state.lock();
        outdated.contains_key(subject) || caps.get(subject).is_some_and(|caps| !caps.is_empty())
    }
}

/// Refuses a source that has reached one of its budgets.
pub async fn admit(control: &Control, source: &Source) -> Result<()> {
    let (subjects, state) =
        (|| subjects(&source.org, &source.thread, &source.app), &control.ledger.state);
    for subject in subjects() {
        if state.lock().outdated.contains_key(subject) {
            read_caps(control, subject.to_owned()).await?;
        }
    }
    let state = state.lock();
    let mut caps = subjects().filter_map(|subject| state.caps.get(subject)).flatten();
    Ok(caps.try_for_each(|cap| cap.admit(control.now()))?)
}

pub async fn start(control: &Control) -> Result<()> {
    let query = sql!("SELECT DISTINCT subject FROM budgets");
    let subjects: Vec<(String,)> = query.all(&mut *control.store.read().await?).await?;
    for (subject,) in subjects {
        control.ledger.outdate(subject);
    }

    let (writer, pruner) = (control.clone(), control.clone());
    control.spawn(async move {
        loop {
            writer.ledger.recorded.notified().await;
            tokio::time::sleep(GATHER_FOR).await;
            if flush(&writer).await.is_err() {
                writer.ledger.recorded.notify_one();
            }
        }
    });
    control.spawn(async move {
        loop {
            _ = requests::forget_old(&pruner).await;
            pruner.sleep(PRUNE_EVERY).await;
        }
    });
    Ok(())
}

/// Writes the requests that have ended so far.
pub async fn flush(control: &Control) -> Result<()> {
    alone(control, |control| async move {
        let mut taken = std::mem::take(&mut control.ledger.state.lock().unwritten);
        for start in (0..taken.len()).step_by(MAX_BATCH) {
            let batch = &taken[start..taken.len().min(start + MAX_BATCH)];
            if let Err(error) = write(&control, batch).await {
                let mut state = control.ledger.state.lock();
                state.in_doubt = batch.len();
                state.unwritten.splice(..0, taken.drain(start..));
                return Err(error);
            }
        }
        Ok(())
    })
    .await
}

/// For a transaction that changes a subject's budgets.
pub(super) fn changed(control: &Control, tx: &mut Tx, subject: String) {
    tx.outdate(Cache::Budgets(subject.clone()));
    let control = control.clone();
    tx.after_commit(move || control.ledger.outdate(subject));
}

/// Puts a subject's budgets in force as they are stored now.
async fn read_caps(control: &Control, subject: String) -> Result<()> {
    alone(control, |control| async move {
        let changes = control.ledger.state.lock().outdated.get(&subject).copied();
        if changes.is_none() {
            return Ok(());
        }
        let (db, mut caps) = (&mut *control.store.read().await?, Vec::new());
        let query = sql!("SELECT * FROM budgets WHERE subject = $1", subject);
        for budget in query.all::<BudgetRow>(db).await? {
            caps.push(Cap::load(db, budget, control.now()).await?);
        }
        let mut state = control.ledger.state.lock();
        for (org, request) in &state.unwritten {
            if subjects(org, &request.thread_id, &request.app_id).any(|it| it == subject) {
                caps.iter_mut().for_each(|cap| cap.add(request.ts, Totals::of(request)));
            }
        }
        if state.outdated.get(&subject).copied() == changes {
            state.outdated.remove(&subject);
        }
        state.caps.insert(subject, caps);
        Ok(())
    })
    .await
}

/// In a task of its own, so that a caller who leaves cannot stop it halfway.
async fn alone<F: Future<Output = Result<()>> + Send + 'static>(
    control: &Control,
    work: impl FnOnce(Control) -> F,
) -> Result<()> {
    let (control, work) = (control.clone(), work(control.clone()));
    let task = tokio::spawn(async move {
        let _held = control.ledger.writing.lock().await;
        settle(&control).await?;
        work.await
    });
    task.await.map_err(Error::internal)?
}

/// Forgets the requests in doubt if their commit went through, and only its answer was lost.
async fn settle(control: &Control) -> Result<()> {
    let first = match &*control.ledger.state.lock() {
        State { in_doubt: 0, .. } => return Ok(()),
        State { unwritten, .. } => unwritten[0].1.clone(),
    };
    // A reader could be ahead of a commit that is still under way. The writers' lock waits for it.
    let is_stored = requests::is_logged(&mut *control.store.write().await?, &first).await?;
    let mut state = control.ledger.state.lock();
    let in_doubt = std::mem::take(&mut state.in_doubt);
    if is_stored {
        state.unwritten.drain(..in_doubt);
    }
    Ok(())
}

async fn write(control: &Control, batch: &[(OrgId, ModelRequest)]) -> Result<()> {
    let mut by_org: HashMap<_, Vec<_>> = HashMap::new();
    batch.iter().for_each(|(org, request)| by_org.entry(org).or_default().push(request));
    let mut tx = control.store.write().await?;
    for (org, requests) in by_org {
        requests::append(&mut tx, org, &requests).await?;
        totals::add(&mut tx, org, &requests).await?;
    }
    let used =
        batch.iter().flat_map(|(org, request)| subjects(org, &request.thread_id, &request.app_id));
    for subject in HashSet::<_>::from_iter(used) {
        if control.ledger.may_cap(subject) {
            tx.outdate(Cache::Budgets(subject.to_owned()));
        }
    }
    tx.spare_memos();
    tx.commit().await
}

fn subjects<'a>(
    org: &'a OrgId,
    thread: &'a Option<ThreadId>,
    app: &'a Option<AppId>,
) -> impl Iterator<Item = &'a str> {
    let (thread, app) = (thread.as_ref().map(|id| id.as_str()), app.as_ref().map(|id| id.as_str()));
    [Some(org.as_str()), thread, app].into_iter().flatten()
}
