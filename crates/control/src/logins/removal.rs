//! Signing out. The row loses its owner at once, so that no sandbox mounts the volume again. The
//! vendor is told, and the volume removed, as soon as that can be done.

use std::time::Duration;

use futures::future::try_join_all;
use ongoing_link::login::LoginTask;
use ongoing_sandbox::Volume;
use ongoing_types::{Agent, LoginId, Timestamp, UserId};
use tokio::time::timeout;

use super::{LoginRow, threads};
use crate::{Control, Result, driver::Booth, servers::Notice, store::Tx};

const REVOCATION_TIMEOUT: Duration = Duration::from_secs(30);
/// A volume can go only when the sandboxes that mount it have.
const RETRY_AFTER: Duration = Duration::from_secs(3);

/// For a person who leaves, or whose account somebody else may have entered.
pub async fn give_up_all(control: &Control, mut tx: Tx, user: &UserId) -> Result<Tx> {
    for &agent in Agent::ALL {
        tx = give_up(control, tx, user, agent).await?;
    }
    Ok(tx)
}

pub async fn give_up(control: &Control, mut tx: Tx, user: &UserId, agent: Agent) -> Result<Tx> {
    let statement = sql!(
        "UPDATE logins SET user_id = NULL, account = 'null' WHERE user_id = $1 AND agent = $2 RETURNING id",
        user,
        agent
    );
    for (login,) in statement.all::<(LoginId,)>(&mut tx).await? {
        sql!("DELETE FROM login_attempts WHERE login_id = $1", login).run(&mut tx).await?;
    }
    tx.notify(Notice::LoginChanged);
    threads::stop_all(control, tx, user, agent).await
}

pub async fn remove_given_up(control: Control) {
    control.logins.removals.keep(&control.options.clock, || remove_what_can_be(&control)).await;
}

async fn remove_what_can_be(control: &Control) -> Result<Option<Timestamp>> {
    let query = sql!("SELECT * FROM logins WHERE user_id IS NULL");
    let given_up: Vec<LoginRow> = query.all(&mut *control.store.read().await?).await?;
    let removed = try_join_all(given_up.iter().map(|login| remove(control, login))).await?;
    Ok(removed.contains(&false).then(|| control.now() + RETRY_AFTER))
}

/// Says whether there is nothing more to try.
async fn remove(control: &Control, login: &LoginRow) -> Result<bool> {
    let Ok(region) = control.region(Some(&login.region_id)) else { return Ok(true) };
    let is_removed = region.reach().is_ok()
        && (login.signed_in_at.is_none() || revoke(control, login).await.is_ok())
        && region.remove_volume(&Volume::Login(login.id.clone())).await.is_ok();
    if is_removed {
        control.store.execute(sql!("DELETE FROM logins WHERE id = $1", login.id)).await?;
    }
    Ok(is_removed)
}

/// The CLI gets one try, since a vendor that is out of reach must not keep the login on the disk.
async fn revoke(control: &Control, login: &LoginRow) -> Result<()> {
    let mut booth = Booth::open(control, login).await?;
    booth.send(LoginTask::SignOut(login.agent));
    _ = timeout(REVOCATION_TIMEOUT, booth.next()).await;
    let statement = sql!("UPDATE logins SET signed_in_at = NULL WHERE id = $1", login.id);
    control.store.execute(statement).await.map(drop)
}
