//! Limits how fast passwords can be guessed, and how much mail one address can be sent.

use std::{net::IpAddr, time::Duration};

use ongoing_types::{ErrorCode, Timestamp};

use crate::{
    Control, Result,
    store::{Sql, Tx},
    tokens,
};

const WINDOW: Duration = Duration::from_secs(5 * 60);
/// Generous, because behind a reverse proxy everyone may share one address.
const PER_ADDRESS: i64 = 200;

/// Each kind is counted apart, so that using up one locks nobody out of another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Attempt {
    Password,
    Reset,
    Invitation,
    /// To a sign-in provider.
    Visit,
}

impl Attempt {
    /// Counts it before it is made, so that many at once gain nothing.
    pub async fn count(
        self,
        control: &Control,
        email: Option<&str>,
        address: Option<IpAddr>,
    ) -> Result<()> {
        let (mut tx, now) = (control.store.write().await?, control.now());
        tx.spare_memos();
        if let Some(address) = address {
            self.add(&mut tx, self.subject("address", &address.to_string()), PER_ADDRESS, now)
                .await?;
        }
        let verdict = match email {
            Some(email) => self.count_in(&mut tx, email, now).await,
            None => Ok(()),
        };
        // What an account refuses still counts for the address.
        let committed = tx.commit().await;
        verdict.and(committed)
    }

    pub async fn count_in(self, tx: &mut Tx, email: &str, now: Timestamp) -> Result<()> {
        let limit = if self == Self::Password { 10 } else { 3 };
        self.add(tx, self.subject("account", email), limit, now).await
    }

    /// The statement that lets an account start afresh.
    pub fn forgive(self, email: &str) -> Sql {
        sql!("DELETE FROM attempts WHERE subject = $1", self.subject("account", email))
    }

    async fn add(self, tx: &mut Tx, subject: String, limit: i64, now: Timestamp) -> Result<()> {
        sql!("DELETE FROM attempts WHERE ends_at <= $1", now).run(tx).await?;
        let count = sql!(
            "INSERT INTO attempts VALUES ($1, 1, $2)
             ON CONFLICT (subject) DO UPDATE SET made = attempts.made + 1 RETURNING made, ends_at",
            subject,
            now + WINDOW
        );
        let (made, ends_at): (i64, Timestamp) = count.one(tx).await?;
        if made <= limit {
            return Ok(());
        }
        let what = match self {
            Self::Password => "wrong passwords",
            Self::Reset | Self::Invitation => "mails were asked for",
            Self::Visit => "sign-ins",
        };
        let seconds = ends_at.since(now).as_secs() + 1;
        let refusal = ErrorCode::RateLimited
            .because(format!("Too many {what}. Try again in {seconds} seconds."));
        Err(refusal.retry_after(seconds).into())
    }

    /// A digest, since what was typed as an email address may be anything, a password included.
    fn subject(self, kind: &str, name: &str) -> String {
        tokens::hash(format!("{self:?} {kind} {}", name.trim().to_lowercase()))
    }
}
