//! The hosts that a thread has tried to reach. They are counted in memory and stored in batches.

use std::{collections::HashMap, time::Duration};

use ongoing_types::{HostContact, Page, ThreadId, Timestamp};
use parking_lot::Mutex;

use crate::{
    Caller, Control, Result,
    threads::{Edit, ThreadRow},
};

const STORE_AFTER: Duration = Duration::from_millis(500);
/// Further hosts are counted together, as `OTHERS`.
const MAX_HOSTS: usize = 500;
const OTHERS: &str = "(other hosts)";
const MAX_NOTICES: usize = 50;

pub enum Contact<'a> {
    Allowed,
    /// `announce` is false if a decision already shows the host in the thread.
    Refused {
        reason: &'a str,
        announce: bool,
    },
}

#[derive(Default)]
pub struct Tallies {
    pending: Mutex<HashMap<ThreadId, HashMap<String, Tally>>>,
    /// Held while a batch is on its way to the store, so that a list never overtakes it.
    storing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Tally {
    allowed: u64,
    refused: u64,
    /// Of the latest connection.
    refusal: Option<String>,
    notice: Option<String>,
}

/// The latest first.
pub async fn list(control: &Control, caller: &Caller, id: &ThreadId) -> Result<Page<HostContact>> {
    ThreadRow::find(&mut *control.store.read().await?, caller, id).await?;
    store(control, id).await?;
    let query = sql!(
        "SELECT host, allowed, refused, refusal, last_at FROM thread_hosts WHERE thread_id = $1
         ORDER BY last_at DESC, host",
        id
    );
    let contact = |(host, allowed, refused, refusal, last_at): (_, i64, i64, _, Timestamp)| {
        HostContact { host, allowed: allowed as u64, refused: refused as u64, refusal, last_at }
    };
    Ok(query.all(&mut *control.store.read().await?).await?.into_iter().map(contact).collect())
}

pub(super) fn record(control: &Control, thread: &ThreadId, host: &str, contact: Contact<'_>) {
    let mut tallies = control.network.tallies.pending.lock();
    let hosts = tallies.entry(thread.clone()).or_insert_with(|| {
        let (later, thread) = (control.clone(), thread.clone());
        control.spawn(async move {
            tokio::time::sleep(STORE_AFTER).await;
            while store(&later, &thread).await.is_err() {
                tokio::time::sleep(STORE_AFTER).await;
            }
        });
        HashMap::new()
    });
    let host = if hosts.len() < MAX_HOSTS || hosts.contains_key(host) { host } else { OTHERS };
    let tally = hosts.entry(host.to_owned()).or_default();
    match contact {
        Contact::Allowed => (tally.allowed, tally.refusal) = (tally.allowed + 1, None),
        Contact::Refused { reason, announce } => {
            (tally.refused, tally.refusal) = (tally.refused + 1, Some(reason.to_owned()));
            if announce {
                tally.notice = Some(format!("A connection was refused: {reason}"));
            }
        }
    }
}

async fn store(control: &Control, thread: &ThreadId) -> Result<()> {
    let Tallies { pending, storing } = &control.network.tallies;
    let _storing = storing.lock().await;
    if !pending.lock().contains_key(thread) {
        return Ok(());
    }
    let edit = Edit::by_platform(control, thread).await?;
    let tallies = pending.lock().remove(thread).unwrap_or_default();
    let Some(mut edit) = edit else { return Ok(()) };
    let known = sql!("SELECT host, noticed FROM thread_hosts WHERE thread_id = $1", thread);
    let mut noticed: HashMap<String, i64> = known.all(&mut edit.tx).await?.into_iter().collect();
    let before = edit.thread.last_seq;

    for (mut host, tally) in tallies {
        if noticed.len() >= MAX_HOSTS && !noticed.contains_key(&host) {
            host = OTHERS.to_owned();
        }
        let has_room = noticed.values().filter(|&&it| it != 0).count() < MAX_NOTICES;
        let was_noticed = noticed.entry(host.clone()).or_default();
        if let Some(notice) = tally.notice.filter(|_| has_room && *was_noticed == 0) {
            *was_noticed = 1;
            edit.notice(notice);
        }
        let statement = sql!(
            "INSERT INTO thread_hosts VALUES ($1, $2, $3, $4, $5, $6, $7)
             ON CONFLICT (thread_id, host) DO UPDATE
             SET allowed = thread_hosts.allowed + $3, refused = thread_hosts.refused + $4,
                 refusal = $5, noticed = $6, last_at = $7",
            thread,
            host,
            tally.allowed,
            tally.refused,
            tally.refusal,
            *was_noticed,
            edit.now,
        );
        statement.run(&mut edit.tx).await?;
    }
    // Counts alone are no change to the thread.
    match edit.thread.last_seq == before {
        true => edit.tx.commit().await,
        false => edit.commit().await.map(drop),
    }
}
