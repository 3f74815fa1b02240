//! One-time links: the first-run link, which has no user, and links that sign a user in.

use std::time::Duration;

use ongoing_types::{Timestamp, UserId};

use crate::{Result, store::Connection, tokens};

const VALID_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);

pub async fn issue(db: &mut Connection, user: Option<&UserId>, now: Timestamp) -> Result<String> {
    let token = tokens::new_secret();
    sql!("INSERT INTO links VALUES ($1, $2, $3)", tokens::hash(&token), user, now + VALID_FOR)
        .run(db)
        .await?;
    Ok(token)
}

/// Uses a link up, and gives its user. `None` if it is unknown, used or expired.
pub async fn redeem(
    db: &mut Connection,
    token: &str,
    now: Timestamp,
) -> Result<Option<Option<UserId>>> {
    let used = sql!(
        "DELETE FROM links WHERE token_hash = $1 AND expires_at > $2 RETURNING user_id",
        tokens::hash(token.trim()),
        now,
    );
    Ok(used.optional(db).await?.map(|(user,)| user))
}
