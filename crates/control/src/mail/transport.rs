//! Hands one mail to the SMTP server, or writes it to the outbox folder when there is none.

use std::{error::Error, path::PathBuf, time::Duration};

use lettre::{
    AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor,
    message::{Mailbox, MultiPart},
};
use ongoing_types::{ErrorCode, SmtpSecurity, SmtpSettings};

use super::Letter;
use crate::{Result, store::Store};

const TIMEOUT: Duration = Duration::from_secs(30);
const OUTBOX_SENDER: &str = "Ongoing <ongoing@localhost>";

type Smtp = AsyncSmtpTransport<Tokio1Executor>;
type Failure = Box<dyn Error + Send + Sync>;

pub fn outbox_folder(store: &Store) -> PathBuf {
    store.data_dir.join("outbox")
}

/// Says whether the mail went to a server.
pub async fn send(store: &Store, id: &str, letter: &Letter) -> Result<bool> {
    if let Some(smtp) = super::settings::load(store).await? {
        let relay = async |server: Smtp| Ok(server.send(message(&smtp.from, id, letter)?).await?);
        return with_server(&smtp, relay).await.map(|_| true);
    }
    let folder = outbox_folder(store);
    let write = async {
        tokio::fs::create_dir_all(&folder).await?;
        let mail = message(OUTBOX_SENDER, id, letter)?.formatted();
        Ok(tokio::fs::write(folder.join(format!("{id}.eml")), mail).await?)
    };
    write.await.map(|()| false).map_err(|why: Failure| {
        ErrorCode::MailFailed
            .because(format!("The mail could not be written to {}: {why}.", folder.display()))
            .into()
    })
}

/// Whether the server answers and takes the credentials.
pub async fn probe(smtp: &SmtpSettings) -> Result<()> {
    with_server(smtp, async |server: Smtp| Ok(server.test_connection().await?)).await.map(drop)
}

async fn with_server<T, F>(smtp: &SmtpSettings, talk: impl FnOnce(Smtp) -> F) -> Result<T>
where
    F: Future<Output = Result<T, Failure>>,
{
    let SmtpSettings { host, port, security, username, password, .. } = smtp;
    let talked = async {
        let mut server = match security {
            SmtpSecurity::StartTls => Smtp::starttls_relay(host)?,
            SmtpSecurity::Tls => Smtp::relay(host)?,
            SmtpSecurity::None => Smtp::builder_dangerous(host),
        };
        if let Some(username) = username {
            server =
                server.credentials((username.clone(), password.clone().unwrap_or_default()).into());
        }
        tokio::time::timeout(TIMEOUT, talk(server.port(*port).build()))
            .await
            .map_err(|_| "it did not answer")?
    };
    talked.await.map_err(|why: Failure| {
        let message =
            format!("The mail server {host}:{port} failed: {why}. Check Settings → Mail.");
        ErrorCode::MailFailed.because(message).into()
    })
}

fn message(from: &str, id: &str, letter: &Letter) -> Result<Message, Failure> {
    let from: Mailbox = from.parse()?;
    let message = Message::builder()
        .message_id(Some(format!("<{id}@{}>", from.email.domain())))
        .from(from)
        .to(letter.to.parse()?)
        .subject(&letter.subject)
        .multipart(MultiPart::alternative_plain_html(letter.text(), letter.html()))?;
    Ok(message)
}
