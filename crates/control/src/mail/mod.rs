//! Mail. It is queued in the transaction that causes it, and sent from there with retries.

pub mod settings;

mod letter;
mod markdown;
mod transport;

use std::time::Duration;

use ongoing_types::{ErrorCode, Timestamp};

pub(crate) use letter::{Block, Letter};

use crate::{Control, Result, servers::Notice, store::Tx, tokens};

const FIRST_RETRY: Duration = Duration::from_mins(1);
const LONGEST_RETRY: Duration = Duration::from_hours(1);
const GIVE_UP_AFTER: Duration = Duration::from_hours(72);

pub(crate) async fn enqueue(control: &Control, tx: &mut Tx, letter: Letter) -> Result<()> {
    let now = control.now();
    // It may hold a link that signs someone in.
    let id = tokens::random_text::<12>();
    let sealed = control.store.vault.seal_json(&id, &letter);
    sql!(
        "INSERT INTO mail_queue (id, letter, created_at, due_at) VALUES ($1, $2, $3, $3)",
        id,
        sealed,
        now
    )
    .run(tx)
    .await?;
    tx.notify(Notice::MailDue(now));
    Ok(())
}

/// Sends what is due, and returns when the next mail is.
pub(crate) async fn send_due(control: &Control) -> Result<Option<Timestamp>> {
    while let Some(Queued { id, letter, created_at, .. }) = claim(control).await? {
        let statement = match send_sealed(control, &id, &letter).await {
            Err(error) if control.now() < created_at + GIVE_UP_AFTER => {
                tracing::warn!("A mail will be tried again. {error}");
                sql!("UPDATE mail_queue SET last_error = $2 WHERE id = $1", id, error.to_string())
            }
            outcome => {
                let _ = outcome.inspect_err(|error| {
                    tracing::error!("A mail was given up after three days. {error}")
                });
                sql!("DELETE FROM mail_queue WHERE id = $1", id)
            }
        };
        control.store.execute(statement).await?;
    }
    Ok(sql!("SELECT MIN(due_at) FROM mail_queue")
        .one::<(_,)>(&mut *control.store.read().await?)
        .await?
        .0)
}

async fn send_sealed(control: &Control, id: &str, sealed: &str) -> Result<bool> {
    let letter = control.store.vault.unseal_json(id, sealed);
    let message = "A queued mail cannot be read, because secret.key has changed.";
    transport::send(
        &control.store,
        id,
        &letter.ok_or_else(|| ErrorCode::MailFailed.because(message))?,
    )
    .await
}

#[derive(sqlx::FromRow)]
struct Queued {
    id: String,
    letter: String,
    created_at: Timestamp,
    #[sqlx(try_from = "i64")]
    attempts: u32,
}

/// Moves a mail's time on before it is sent. So no other process takes it, and a crash means a
/// retry, under the same Message-ID.
async fn claim(control: &Control) -> Result<Option<Queued>> {
    let mut tx = control.store.write().await?;
    let due =
        sql!("SELECT * FROM mail_queue WHERE due_at <= $1 ORDER BY due_at LIMIT 1", control.now());
    let Some(mail) = due.optional::<Queued>(&mut tx).await? else { return Ok(None) };
    let pause = (FIRST_RETRY * 2u32.pow(mail.attempts.min(10))).min(LONGEST_RETRY);
    let due_at = control.now() + pause.mul_f64(rand::random_range(1.0..1.2));
    sql!(
        "UPDATE mail_queue SET attempts = attempts + 1, due_at = $2 WHERE id = $1",
        mail.id,
        due_at
    )
    .run(&mut tx)
    .await?;
    tx.commit().await?;
    Ok(Some(mail))
}
