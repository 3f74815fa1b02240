//! Claims: the right of one task, on whichever server, to do one thing for a while. They go with
//! their server.

use std::{collections::HashSet, time::Duration};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::Lease;
use crate::{Control, Result};

/// Long enough for another server to give up a claim whose work it has just finished.
pub const A_MOMENT: Duration = Duration::from_secs(1);
const ASK_EVERY: Duration = Duration::from_millis(100);

/// Those of this server.
#[derive(Default)]
pub struct Claims(Mutex<HashSet<String>>);

/// Dropping it gives it up.
pub struct Claim {
    control: Control,
    name: String,
    lease: Option<Lease>,
}

impl Control {
    /// `None` if a task of this server has it, or another server for longer than `patience`. Not to
    /// be called inside a transaction.
    pub(crate) async fn claim(&self, name: String, patience: Duration) -> Result<Option<Claim>> {
        if !self.claims.0.lock().insert(name.clone()) {
            return Ok(None);
        }
        let mut claim = Claim { control: self.clone(), name, lease: None };
        let deadline = Instant::now() + patience;
        loop {
            claim.lease = self.lease(&claim.name).await?.ok();
            if claim.lease.is_some() {
                return Ok(Some(claim));
            } else if Instant::now() >= deadline {
                return Ok(None);
            }
            sleep(ASK_EVERY).await;
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.control.claims.0.lock().remove(&self.name);
    }
}
