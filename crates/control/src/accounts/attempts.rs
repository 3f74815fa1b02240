//! Limits how fast passwords can be guessed, and how much mail one address can be sent.

use std::{collections::HashMap, net::IpAddr, time::Duration};

use ongoing_types::{ApiError, ErrorCode, Timestamp};
use parking_lot::Mutex;

use crate::{Result, tokens};

const WINDOW: Duration = Duration::from_secs(5 * 60);
/// Generous, because behind a reverse proxy everyone may share one address.
const PER_ADDRESS: u32 = 200;

#[derive(Default)]
pub struct Attempts {
    windows: Mutex<HashMap<(Attempt, Subject), Window>>,
}

/// Each kind is counted apart, so that using up one locks nobody out of another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Attempt {
    Password,
    Reset,
    Invitation,
    /// To a sign-in provider.
    Visit,
}

#[derive(PartialEq, Eq, Hash)]
enum Subject {
    Account(String),
    Address(IpAddr),
}

struct Window {
    ends_at: Timestamp,
    attempts: u32,
}

impl Attempts {
    /// Counts an attempt before it is made, so that many at once gain nothing.
    pub fn count(
        &self,
        attempt: Attempt,
        email: &str,
        address: Option<IpAddr>,
        now: Timestamp,
    ) -> Result<()> {
        address.map(|address| self.count_address(attempt, address, now)).transpose()?;
        let limit = if attempt == Attempt::Password { 10 } else { 3 };
        self.add(attempt, account(email), limit, now)
    }

    pub fn count_address(&self, attempt: Attempt, address: IpAddr, now: Timestamp) -> Result<()> {
        self.add(attempt, Subject::Address(address), PER_ADDRESS, now)
    }

    pub fn forgive(&self, email: &str) {
        self.windows.lock().remove(&(Attempt::Password, account(email)));
    }

    fn add(&self, attempt: Attempt, subject: Subject, limit: u32, now: Timestamp) -> Result<()> {
        let mut windows = self.windows.lock();
        windows.retain(|_, window| window.ends_at > now);
        let window = windows
            .entry((attempt, subject))
            .or_insert(Window { ends_at: now + WINDOW, attempts: 0 });
        if window.attempts < limit {
            window.attempts += 1;
            return Ok(());
        }
        let what = match attempt {
            Attempt::Password => "wrong passwords",
            Attempt::Reset | Attempt::Invitation => "mails were asked for",
            Attempt::Visit => "sign-ins",
        };
        let seconds = window.ends_at.since(now).as_secs() + 1;
        let refusal = ErrorCode::RateLimited
            .because(format!("Too many {what}. Try again in {seconds} seconds."));
        Err(ApiError { retry_after_seconds: Some(seconds), ..refusal }.into())
    }
}

fn account(email: &str) -> Subject {
    Subject::Account(tokens::hash(email.trim().to_lowercase()))
}
