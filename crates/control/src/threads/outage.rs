//! What a thread says and does while its region is out of reach. Any change of state ends the wait.

use ongoing_types::ThreadState;

use super::Edit;
use crate::Result;

impl Edit<'_> {
    /// No sandbox could start. The thread keeps its messages, and the region wakes it when it is back.
    pub async fn found_no_engine(&mut self, cause: &str) -> Result<()> {
        self.died(format!("{cause} This thread starts by itself once the engine is back.")).await?;
        self.thread.awaits_region = self.thread.state == ThreadState::SpawnFailed;
        Ok(())
    }

    /// Someone has stopped the thread, so it must not start by itself.
    pub fn stop_awaiting_start(&mut self) {
        if self.thread.awaits_start() {
            let reason = "It was stopped while its engine was out of reach. A message tries again.";
            self.enter(ThreadState::SpawnFailed, Some(reason.to_owned()));
        }
    }

    /// Its sandbox may run on, but cannot be heard.
    pub fn lost_reach(&mut self, cause: &str) {
        let reason = format!("{cause} This thread goes on by itself once the engine is back.");
        self.enter(self.thread.state, Some(reason));
        self.thread.awaits_region = true;
    }

    pub fn regained_reach(&mut self) {
        self.enter(self.thread.state, None);
    }
}
