//! A person's own subscription. The CLI signs in and keeps the login, on a volume of its own. The
//! server knows only that there is one.

use ongoing_types::UserId;

use crate::{Control, Result};

/// Gives up every login of a person who leaves. Not to be called inside a transaction.
pub async fn remove_all_of(control: &Control, user: &UserId) -> Result<()> {
    let statement = sql!("UPDATE logins SET user_id = NULL WHERE user_id = $1", user);
    control.store.execute(statement).await.map(drop)
}
