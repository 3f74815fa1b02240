//! What becomes of a removed member's work.

use ongoing_types::{Member, StreamMessage, UserId, limits};

use super::{erase, put_to_rest};
use crate::{Caller, Control, Result, fields, store::Tx};

pub async fn stop_all_of(control: &Control, mut tx: Tx, user: &UserId) -> Result<Tx> {
    let spares = sql!("SELECT * FROM threads WHERE owner_id = $1 AND spare = 1", user);
    for spare in spares.all(&mut tx).await? {
        erase(control, &mut tx, &spare).await?;
    }
    let theirs = sql!("SELECT * FROM threads WHERE owner_id = $1", user);
    put_to_rest(control, tx, theirs, "Its owner was removed from the organization.").await
}

pub async fn pass_on(control: &Control, tx: &mut Tx, from: &Member, to: &Caller) -> Result<()> {
    // It would be the second project of its name in the admin's list.
    let name = format!("From {}", fields::shorten(&from.name, limits::NAME_CHARS / 2));
    let statement = sql!(
        "UPDATE projects SET name = $1 WHERE owner_id = $2 AND is_default = 1 AND name = $3",
        name,
        from.id,
        crate::projects::DEFAULT_NAME
    );
    statement.run(tx).await?;
    for statement in [
        "UPDATE projects SET owner_id = $2, is_default = 0 WHERE owner_id = $1",
        "UPDATE threads SET owner_id = $2, revision = revision + 1 WHERE owner_id = $1 AND spare = 0",
        r#"UPDATE decisions SET owner_id = $2,
           decision = REPLACE(decision, '"ownerId":"' || $1, '"ownerId":"' || $2) WHERE owner_id = $1"#,
    ] {
        sql!(statement, from.id, to.id()).run(tx).await?;
    }
    control.announce(tx, to.org(), StreamMessage::Ready);
    Ok(())
}
