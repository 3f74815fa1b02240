//! The one queue of everything that is for the agent. An item stays until the runner has consumed
//! it, so it is handed over again after any lost link, restart or dead sandbox.

use ongoing_link::protocol::Item;
use ongoing_types::{Actor, EventBody, InputId, RunId, ThreadId, UndeliveredStatus};

use super::{Edit, ThreadRow, neighbours};
use crate::{
    Result,
    store::{Connection, Flag, Json},
};

#[derive(sqlx::FromRow)]
pub struct Entry {
    pub id: InputId,
    pub seq: i64,
    pub item: Json<Item>,
    #[sqlx(try_from = "Flag")]
    pub insistent: bool,
    pub losses: i64,
    note: Option<String>,
    run_id: Option<RunId>,
}

impl Entry {
    pub fn into_item(self, thread: &ThreadRow) -> Item {
        let mut item = self.item.0;
        if let Item::Message { resent, text, .. } = &mut item {
            // A conversation that starts afresh needs the platform's news in any case.
            *resent = self.losses > 0 && !(self.insistent && thread.conversation.is_none());
            text.extend(self.note.map(|note| format!("\n\n[A note from the platform] {note}")));
        }
        item
    }

    /// A message goes only to the conversation that it is for: a run's, or else the chat's. During
    /// a rewind, that is about to change, and for a message that is newer than the row it may have.
    pub fn is_due_in(&self, thread: &ThreadRow) -> bool {
        let is_known = self.seq as u64 <= thread.last_seq && !thread.timeline.0.is_rewinding();
        !self.is_message() || (is_known && self.run_id.as_ref() == thread.run_id())
    }

    pub fn is_message(&self) -> bool {
        matches!(self.item.0, Item::Message { .. })
    }
}

/// Oldest first.
pub async fn entries(db: &mut Connection, thread: &ThreadId) -> Result<Vec<Entry>> {
    sql!("SELECT * FROM inbox WHERE thread_id = $1 ORDER BY seq", thread).all(db).await
}

pub async fn add(edit: &mut Edit<'_>, id: &InputId, item: Item) -> Result<()> {
    insert(edit, id, item, false, None).await
}

/// Gives the agent the platform's news as a message, and wakes it for that.
pub async fn tell(edit: &mut Edit<'_>, id: &InputId, text: String) -> Result<()> {
    tell_in(edit, id, text, None).await
}

/// Like `tell`, but for the run that holds the thread, if one does.
pub async fn tell_current(edit: &mut Edit<'_>, id: &InputId, text: String) -> Result<()> {
    tell_in(edit, id, text, edit.thread.run_id().cloned()).await
}

async fn tell_in(
    edit: &mut Edit<'_>,
    id: &InputId,
    text: String,
    run: Option<RunId>,
) -> Result<()> {
    let tuning = edit.thread.tuning();
    insert(edit, id, Item::Message { text, images: Vec::new(), tuning, resent: false }, true, run)
        .await?;
    edit.wake()
}

async fn insert(
    edit: &mut Edit<'_>,
    id: &InputId,
    item: Item,
    insistent: bool,
    run: Option<RunId>,
) -> Result<()> {
    let is_message = matches!(item, Item::Message { .. });
    // That of the message's own event, ahead of any notice.
    let seq = edit.thread.last_seq;
    let mut notes = Vec::new();
    if is_message {
        notes.extend(neighbours::warn(edit).await?);
    }
    if is_message && edit.thread.run_id().is_none() {
        notes.extend(edit.thread.runs.0.take_news());
    }
    let note = (!notes.is_empty()).then(|| notes.join(" "));
    edit.thread.waiting_messages += usize::from(is_message);
    if is_message {
        crate::logins::hold_if_signed_out(edit).await?;
    }
    edit.rouse = true;
    let statement = sql!(
        "INSERT INTO inbox (thread_id, id, seq, item, insistent, note, run_id)
         VALUES ($1, $2, $3, $4, $5, $6, $7)",
        edit.thread.id,
        id,
        seq,
        Json(edit.scrubber.value(item)),
        insistent,
        note,
        run,
    );
    statement.run(&mut edit.tx).await.map(drop)
}

/// Takes an item out. With a status, the log says that the agent did not get this message.
pub async fn remove(
    edit: &mut Edit<'_>,
    id: &InputId,
    undelivered: Option<UndeliveredStatus>,
) -> Result<()> {
    let statement = sql!(
        "DELETE FROM inbox WHERE thread_id = $1 AND id = $2 RETURNING item, run_id, seq",
        edit.thread.id,
        id
    );
    let removed: Option<(_, Option<RunId>, i64)> = statement.optional(&mut edit.tx).await?;
    if let Some((Json(Item::Message { text, .. }), run, seq)) = removed {
        edit.thread.waiting_messages -= 1;
        if undelivered.is_none() {
            crate::checkpoints::recording::took_input(&mut edit.thread, seq as u64);
        }
        // A run's result says what became of it, and nobody should resend its prompt.
        if let Some(status) = undelivered.filter(|_| run.is_none()) {
            edit.log(
                Actor::Platform,
                EventBody::Undelivered { input_id: id.clone(), text, status },
            );
        }
    }
    Ok(())
}

pub async fn give_up(
    edit: &mut Edit<'_>,
    status: UndeliveredStatus,
    which: impl Fn(&Entry) -> bool,
) -> Result<()> {
    for entry in entries(&mut edit.tx, &edit.thread.id).await? {
        if which(&entry) {
            remove(edit, &entry.id, Some(status)).await?;
        }
    }
    Ok(())
}

/// Interrupts and answers mean nothing to another sandbox than the one they were for.
pub async fn keep_only_messages(edit: &mut Edit<'_>) -> Result<()> {
    give_up(edit, UndeliveredStatus::Cancelled, |entry| !entry.is_message()).await
}

/// For the items of the current conversation that were added up to this `seq`. No sandbox has
/// those of a thread that is on hold or being rewound.
pub async fn count_loss(edit: &mut Edit<'_>, until: i64) -> Result<()> {
    if edit.thread.is_held() || edit.thread.timeline.0.is_rewinding() {
        return Ok(());
    }
    let statement = sql!(
        "UPDATE inbox SET losses = losses + 1 WHERE thread_id = $1 AND seq <= $2
         AND COALESCE(run_id, '') = COALESCE($3, '')",
        edit.thread.id,
        until,
        edit.thread.run_id()
    );
    statement.run(&mut edit.tx).await.map(drop)
}

/// Whether a message for this run waits.
pub async fn holds_run(edit: &mut Edit<'_>, run: &RunId) -> Result<bool> {
    let entries = entries(&mut edit.tx, &edit.thread.id).await?;
    Ok(entries.iter().any(|entry| entry.run_id.as_ref() == Some(run)))
}

/// Removes what is left of a run that is over.
pub async fn drop_run(edit: &mut Edit<'_>, run: &RunId) -> Result<()> {
    give_up(edit, UndeliveredStatus::Cancelled, |entry| entry.run_id.as_ref() == Some(run)).await?;
    if edit.thread.waiting_messages == 0 { edit.lift_hold() } else { Ok(()) }
}

/// Adds the runs' results to the first message that has waited for them, if one has.
pub async fn pass_on_news(edit: &mut Edit<'_>) -> Result<()> {
    let entries = entries(&mut edit.tx, &edit.thread.id).await?;
    let Some(Entry { id, note, .. }) = entries.into_iter().find(Entry::is_message) else {
        return Ok(());
    };
    let note = Vec::from_iter(note.into_iter().chain(edit.thread.runs.0.take_news())).join(" ");
    let statement = sql!(
        "UPDATE inbox SET note = $3 WHERE thread_id = $1 AND id = $2",
        edit.thread.id,
        id,
        note
    );
    statement.run(&mut edit.tx).await.map(drop)
}
