//! Work that waits, for a sign-in or for a usage limit to reset. It is messages in the inbox like
//! any other, which no sandbox is given while the thread's `hold` is set.

use ongoing_types::{Hold, HoldReason, Id, InputId, Timestamp, UndeliveredStatus};

use super::{
    Edit,
    inbox::{self, Entry},
};
use crate::Result;

const CONTINUATION: &str = "continue";

impl Entry {
    /// Whether it has the agent take up a turn that a hold cut short.
    pub fn is_continuation(&self) -> bool {
        self.id.as_str().starts_with(InputId::with_suffix(CONTINUATION).as_str())
    }
}

impl Edit<'_> {
    /// For the turn that is about to be completed as failed: has its work go on after the hold.
    pub async fn hold_turn(&mut self, hold: Hold) -> Result<()> {
        // The runner has the messages that wait, and may yet give them to the CLI.
        inbox::count_loss(self, i64::MAX).await?;
        self.thread.hold.0 = Some(hold);
        self.thread.quiet_since = self.now;
        if inbox::entries(&mut self.tx, &self.thread.id).await?.iter().any(Entry::is_continuation) {
            return Ok(());
        }
        let cause = match hold.reason {
            HoldReason::SignIn => "the person had to sign in again",
            HoldReason::UsageLimit => "a usage limit was reached",
        };
        let text = format!(
            "[A note from the platform] Your last turn was cut short because {cause}. Carry on with \
             what you were asked, and do not repeat what is done already."
        );
        let id = InputId::with_suffix(&format!("{CONTINUATION}{}", self.thread.last_seq));
        inbox::tell(self, &id, text).await
    }

    /// For the same turn, when the vendor has named the time at which its limit resets.
    pub async fn hold_for_limit(&mut self, until: Timestamp) -> Result<()> {
        let is_news = self.thread.continues_at() != Some(until);
        self.hold_turn(Hold { reason: HoldReason::UsageLimit, until: Some(until) }).await?;
        if is_news {
            let time = until.to_string();
            self.notice(format!(
                "A usage limit is reached. The work continues by itself when it resets, on {} at {} UTC.",
                &time[..10],
                &time[11..16],
            ));
        }
        // Sleep would cost an ephemeral thread its files, and any thread its background tasks.
        if self.thread.project_id.is_some() && !self.thread.background {
            self.fall_asleep(Some("It waits for a usage limit to reset."))?;
        }
        Ok(())
    }

    /// The one way out of a hold. What still waits then goes to the agent.
    pub fn lift_hold(&mut self) -> Result<()> {
        if self.thread.hold.0.take().is_none() || self.thread.waiting_messages == 0 {
            return Ok(());
        }
        // A sandbox that is on its way out must not take these messages with it.
        self.thread.sleep_after_seq = self.thread.sleep_after_seq.and(Some(0));
        self.wake()
    }

    pub(super) fn continue_past_limit(&mut self) -> Result<()> {
        self.thread.past_limit = true;
        self.notice("The usage limit has reset, so the work continues.");
        self.lift_hold()
    }

    /// Calls off the work that is held. The platform's news is never called off, so it goes on
    /// waiting.
    pub(super) async fn cancel_held(&mut self) -> Result<()> {
        if !self.thread.is_held() {
            return Ok(());
        }
        for entry in inbox::entries(&mut self.tx, &self.thread.id).await? {
            if entry.is_continuation() {
                inbox::remove(self, &entry.id, None).await?;
                self.notice("The work will not continue by itself.");
            } else if entry.is_message() && !entry.insistent {
                inbox::remove(self, &entry.id, Some(UndeliveredStatus::Cancelled)).await?;
            }
        }
        if self.thread.waiting_messages == 0 { self.lift_hold() } else { Ok(()) }
    }
}
