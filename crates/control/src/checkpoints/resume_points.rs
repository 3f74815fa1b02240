//! Where each turn ended in the CLI's own conversation, so that a rewind or a fork can go on there.

use ongoing_types::{ThreadId, TurnId};

use crate::{Result, store::Connection, threads::Edit};

/// For the turn that is ending.
pub async fn keep(edit: &mut Edit<'_>, point: &str) -> Result<()> {
    let Edit { thread, tx, .. } = edit;
    // A run's conversation may hold an untrusted payload, and nothing is to go on from it.
    if let (Some(turn), Some(conversation), None) =
        (&thread.turn_id, &thread.conversation, thread.run_id())
    {
        let statement = "INSERT INTO resume_points VALUES ($1, $2, $3, $4)";
        sql!(statement, thread.id, turn, conversation, point).run(tx).await?;
    }
    Ok(())
}

/// The conversation's name, and the point.
pub async fn find(
    db: &mut Connection,
    thread: &ThreadId,
    turn: &TurnId,
) -> Result<Option<(String, String)>> {
    let query = "SELECT conversation, resume_point FROM resume_points WHERE thread_id = $1 AND turn_id = $2";
    sql!(query, thread, turn).optional(db).await
}
