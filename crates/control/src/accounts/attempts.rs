//! Limits how fast passwords can be guessed.

use std::{collections::HashMap, net::IpAddr, time::Duration};

use ongoing_types::{ApiError, ErrorCode, Timestamp};
use parking_lot::Mutex;

use crate::{Result, tokens};

const WINDOW: Duration = Duration::from_secs(5 * 60);
const PER_ACCOUNT: u32 = 10;
/// Generous, because behind a reverse proxy everyone shares one address.
const PER_ADDRESS: u32 = 200;

#[derive(Default)]
pub struct Attempts {
    windows: Mutex<HashMap<Subject, Window>>,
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
    pub fn count(&self, email: &str, address: Option<IpAddr>, now: Timestamp) -> Result<()> {
        let mut windows = self.windows.lock();
        windows.retain(|_, window| window.ends_at > now);
        let address = address.map(|address| (Subject::Address(address), PER_ADDRESS));
        for (subject, limit) in address.into_iter().chain([(account(email), PER_ACCOUNT)]) {
            let window =
                windows.entry(subject).or_insert(Window { ends_at: now + WINDOW, attempts: 0 });
            if window.attempts >= limit {
                let seconds = window.ends_at.since(now).as_secs() + 1;
                let message = format!("Too many wrong passwords. Try again in {seconds} seconds.");
                let refusal = ErrorCode::RateLimited.because(message);
                return Err(ApiError { retry_after_seconds: Some(seconds), ..refusal }.into());
            }
            window.attempts += 1;
        }
        Ok(())
    }

    pub fn forgive(&self, email: &str) {
        self.windows.lock().remove(&account(email));
    }
}

fn account(email: &str) -> Subject {
    Subject::Account(tokens::hash(email.trim().to_lowercase()))
}
