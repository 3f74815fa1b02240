//! The installation's SMTP server, which its owner sets.

use lettre::message::Mailbox;
use ongoing_types::{ApiError, ErrorCode, MailDetails, MailStatus, SmtpSettings, TestMail};

use super::{
    Block, Letter,
    transport::{self, outbox_folder},
};
use crate::{Caller, Control, Result, fields, idempotency, servers::Notice, store::Store, tokens};

const NAME: &str = "smtp";
const MANAGE: &str = "set up mail";

pub async fn status(control: &Control, caller: &Caller) -> Result<MailStatus> {
    let smtp = load(&control.store).await.unwrap_or_default();
    let query =
        sql!("SELECT last_error FROM mail_queue WHERE last_error IS NOT NULL ORDER BY due_at");
    let mut failed: Vec<(String,)> = query.all(&mut *control.store.read().await?).await?;
    Ok(MailStatus {
        delivers: smtp.is_some(),
        details: caller.me.is_owner.then(|| MailDetails {
            smtp: smtp.map(|smtp| SmtpSettings { password: None, ..smtp }),
            outbox_folder: outbox_folder(&control.store).display().to_string(),
            waiting: failed.len() as u32,
            last_error: failed.pop().map(|(error,)| error),
        }),
    })
}

pub async fn set(control: &Control, caller: &Caller, mut smtp: SmtpSettings) -> Result<MailStatus> {
    caller.require_owner(MANAGE)?;
    smtp.host = fields::name("host", &smtp.host)?;
    if url::Host::parse(&smtp.host).is_err() {
        return Err(ApiError::invalid(
            "host",
            "must be a name like smtp.example.com, without a port.",
        )
        .into());
    }
    fields::within("port", smtp.port, 1..=u16::MAX)?;
    smtp.from = fields::name("from", &smtp.from)?;
    if smtp.from.parse::<Mailbox>().is_err() {
        return Err(ApiError::invalid(
            "from",
            "must be an address like Ongoing <ongoing@example.com>.",
        )
        .into());
    }
    smtp.username.take_if(|username| username.is_empty());
    let stored = load(&control.store).await.unwrap_or_default();
    let same_account =
        stored.filter(|stored| (&stored.host, &stored.username) == (&smtp.host, &smtp.username));
    smtp.password = smtp.password.or(same_account.and_then(|stored| stored.password));

    let sealed = control.store.vault.seal_json(NAME, &smtp);
    let (mut tx, now) = (control.store.write().await?, control.now());
    Store::put(NAME, &sealed).run(&mut tx).await?;
    // What has failed so far need not wait for its next attempt.
    sql!("UPDATE mail_queue SET due_at = $1 WHERE last_error IS NOT NULL", now)
        .run(&mut tx)
        .await?;
    tx.notify(Notice::MailDue(now));
    tx.commit().await?;
    status(control, caller).await
}

pub async fn remove(control: &Control, caller: &Caller) -> Result<()> {
    caller.require_owner(MANAGE)?;
    control.store.execute(sql!("DELETE FROM installation WHERE name = $1", NAME)).await.map(drop)
}

/// Sent at once rather than queued, so that the person sees why it fails.
pub async fn send_test(control: &Control, caller: &Caller) -> Result<TestMail> {
    caller.require_owner(MANAGE)?;
    let to = caller.me.email.clone();
    let blocks =
        vec![Block::Paragraph(format!("Mail from Ongoing at {} works.", control.options.origin))];
    let letter = Letter { to: to.clone(), subject: "A test mail from Ongoing".to_owned(), blocks };
    let sent = TestMail {
        to,
        delivered: transport::send(&control.store, &tokens::random_text::<12>(), &letter).await?,
    };
    idempotency::commit(control, caller, control.store.write().await?, sent).await
}

/// Whether the SMTP server, if there is one, answers and takes the credentials.
pub async fn check(store: &Store) -> Option<Result<()>> {
    Some(match load(store).await.transpose()? {
        Ok(smtp) => transport::probe(&smtp).await,
        Err(error) => Err(error),
    })
}

/// Whether mail reaches people, rather than the outbox folder.
pub(crate) async fn delivers(store: &Store) -> Result<bool> {
    Ok(store.get(NAME).await?.is_some())
}

pub(super) async fn load(store: &Store) -> Result<Option<SmtpSettings>> {
    let Some(sealed) = store.get(NAME).await? else { return Ok(None) };
    let smtp = store.vault.unseal_json(NAME, &sealed);
    let message = "The mail settings cannot be read, because secret.key has changed. Enter them again in Settings → Mail.";
    Ok(Some(smtp.ok_or_else(|| ErrorCode::MailFailed.because(message))?))
}
