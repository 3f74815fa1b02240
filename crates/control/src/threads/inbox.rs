//! The one queue of everything that is for the agent. An item stays until the runner has consumed
//! it, so it is handed over again after any lost link, restart or dead sandbox.

use ongoing_link::protocol::Item;
use ongoing_types::{Actor, EventBody, InputId, ThreadId, UndeliveredStatus};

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

    pub fn is_message(&self) -> bool {
        matches!(self.item.0, Item::Message { .. })
    }
}

/// Oldest first.
pub async fn entries(db: &mut Connection, thread: &ThreadId) -> Result<Vec<Entry>> {
    sql!("SELECT * FROM inbox WHERE thread_id = $1 ORDER BY seq", thread).all(db).await
}

pub async fn add(edit: &mut Edit<'_>, id: &InputId, item: Item) -> Result<()> {
    insert(edit, id, item, false).await
}

/// Gives the agent the platform's news as a message, and wakes it for that.
pub async fn tell(edit: &mut Edit<'_>, id: &InputId, text: String) -> Result<()> {
    insert(
        edit,
        id,
        Item::Message { text, images: Vec::new(), tuning: edit.thread.tuning(), resent: false },
        true,
    )
    .await?;
    edit.wake()
}

async fn insert(edit: &mut Edit<'_>, id: &InputId, item: Item, insistent: bool) -> Result<()> {
    let is_message = matches!(item, Item::Message { .. });
    let note = if is_message { neighbours::warn(edit).await? } else { None };
    edit.thread.waiting_messages += usize::from(is_message);
    if is_message {
        crate::logins::hold_if_signed_out(edit).await?;
    }
    edit.rouse = true;
    let statement = sql!(
        "INSERT INTO inbox (thread_id, id, seq, item, insistent, note) VALUES ($1, $2, $3, $4, $5, $6)",
        edit.thread.id,
        id,
        edit.thread.last_seq,
        Json(edit.scrubber.value(item)),
        insistent,
        note,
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
        "DELETE FROM inbox WHERE thread_id = $1 AND id = $2 RETURNING item",
        edit.thread.id,
        id
    );
    if let Some((Json(Item::Message { text, .. }),)) = statement.optional(&mut edit.tx).await? {
        edit.thread.waiting_messages -= 1;
        if let Some(status) = undelivered {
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

/// For the items that were added up to this `seq`. No sandbox has those of a thread on hold.
pub async fn count_loss(edit: &mut Edit<'_>, until: i64) -> Result<()> {
    if edit.thread.is_held() {
        return Ok(());
    }
    let statement = sql!(
        "UPDATE inbox SET losses = losses + 1 WHERE thread_id = $1 AND seq <= $2",
        edit.thread.id,
        until
    );
    statement.run(&mut edit.tx).await.map(drop)
}
