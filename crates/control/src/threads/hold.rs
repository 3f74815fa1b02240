//! Work that waits, for a sign-in or for a usage limit to reset. It is messages in the inbox like
//! any other, which no sandbox is given while the thread's `hold` is set.

use std::{mem::take, time::Duration};

use ongoing_link::login::LoginTrouble;
use ongoing_types::*;

use super::{
    Edit,
    inbox::{self, Entry},
};
use crate::{Result, logins};

const CONTINUATION: &str = "continue";
const SIGN_IN: Hold = Hold { reason: HoldReason::SignIn, until: None };

/// A cause of a turn's failure that passes.
pub enum Setback {
    Login(LoginTrouble),
    /// It resets after this long.
    UsageLimit(Duration),
}

impl Setback {
    pub fn of(login: Option<LoginTrouble>, seconds_to_reset: Option<u64>) -> Option<Self> {
        login.map(Self::Login).or(seconds_to_reset.map(Duration::from_secs).map(Self::UsageLimit))
    }
}

impl Entry {
    /// Whether it has the agent take up a turn that a hold cut short.
    pub fn is_continuation(&self) -> bool {
        self.id.as_str().starts_with(InputId::with_suffix(CONTINUATION).as_str())
    }
}

impl Edit<'_> {
    /// Ends the agent's turn. After a setback its work is held, to go on later.
    pub async fn complete_or_hold(
        &mut self,
        status: TurnStatus,
        usage: Usage,
        mut error: Option<String>,
        setback: Option<Setback>,
    ) -> Result<()> {
        // A retry that got nowhere is not followed by another.
        let may_retry = !take(&mut self.thread.is_retrying) || usage.output_tokens > 0;
        let is_failure = status == TurnStatus::Failed && self.thread.turn_id.is_some();
        let name = self.thread.agent.subscription();
        let setback = setback.filter(|setback| match setback {
            Setback::UsageLimit(_) => is_failure && may_retry,
            // A sandbox on its way out may have another login than the thread's, or none.
            Setback::Login(_) => {
                is_failure
                    && self.thread.subscription().is_some()
                    && self.thread.sleep_after_seq.is_none()
            }
        });
        match setback {
            Some(Setback::UsageLimit(wait)) => {
                let (until, is_news) = (self.now + wait, self.thread.continues_at().is_none());
                self.hold_for_limit(until).await?;
                self.complete_turn(Actor::Agent, status, usage, error).await?;
                if is_news {
                    self.notice(limit_notice(until));
                }
                return Ok(());
            }
            Some(Setback::Login(LoginTrouble::Contested)) if may_retry => {
                error = Some(format!(
                    "Another thread has just refreshed the {name} login. The work goes on."
                ));
                self.hold_turn(SIGN_IN).await?;
                self.complete_turn(Actor::Agent, status, usage, error).await?;
                self.thread.is_retrying = true;
                return self.lift_hold();
            }
            Some(Setback::Login(_)) => {
                error = Some(format!("{name} no longer accepts the login."));
                logins::mark_lapsed(self).await?;
                self.doubt_delivery().await?;
                self.hold_for_sign_in();
                self.hold_turn(SIGN_IN).await?;
            }
            None => {}
        }
        self.complete_turn(Actor::Agent, status, usage, error).await
    }

    /// Holds the messages that wait, and those to come. The thread says so once.
    pub fn hold_for_sign_in(&mut self) {
        if self.thread.hold.0.replace(SIGN_IN) != Some(SIGN_IN) {
            let name = self.thread.agent.subscription();
            let message = format!("Sign in to {name}. The work waits, and runs once you have.");
            self.log(Actor::Platform, EventBody::AuthRequired { message });
            (self.thread.unread, self.thread.quiet_since) = (true, self.now);
        }
    }

    /// Stops a sandbox whose login is taken away. Its work waits for the next sign-in.
    pub async fn sign_out(&mut self) -> Result<()> {
        // Whoever has asked for sleep already does not want the work to go on.
        if self.thread.sleep_after_seq.is_some() && !self.thread.wake_again {
            return Ok(());
        }
        if self.thread.turn_id.is_some() || self.thread.waiting_messages > 0 {
            self.doubt_delivery().await?;
            self.hold_for_sign_in();
        }
        if self.thread.turn_id.is_some() {
            self.hold_turn(SIGN_IN).await?;
        }
        self.fall_asleep(Some("Its owner signed out of the subscription."))
    }

    /// Gets the thread a sandbox with other mounts, to which the messages that wait then go.
    pub(super) async fn replace_sandbox(&mut self) -> Result<()> {
        if self.thread.is_awake() {
            self.doubt_delivery().await?;
            self.fall_asleep(Some("It gets a new sandbox for its new provider."))?;
            self.wake_with_messages()?;
        }
        Ok(())
    }

    /// The one way out of a hold. What still waits then goes to the agent.
    pub fn lift_hold(&mut self) -> Result<()> {
        if self.thread.hold.0.take().is_none() || self.thread.waiting_messages == 0 {
            return Ok(());
        }
        self.wake_with_messages()
    }

    pub(super) fn continue_past_limit(&mut self) -> Result<()> {
        self.thread.is_retrying = true;
        self.notice("The usage limit has reset, so the work continues.");
        self.lift_hold()
    }

    /// Calls off the work that is held. The platform's news is never called off, so it goes on
    /// waiting.
    pub(super) async fn cancel_held(&mut self) -> Result<()> {
        self.thread.is_retrying = false;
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

    /// For a thread that is shut, or whose work another has taken over: nothing that waits is to run later.
    pub(super) async fn drop_held(&mut self) -> Result<()> {
        self.cancel_held().await?;
        if self.thread.is_held() {
            inbox::give_up(self, UndeliveredStatus::Cancelled, Entry::is_message).await?;
        }
        self.lift_hold()
    }

    async fn hold_for_limit(&mut self, until: Timestamp) -> Result<()> {
        self.doubt_delivery().await?;
        self.hold_turn(Hold { reason: HoldReason::UsageLimit, until: Some(until) }).await?;
        // Sleep would cost an ephemeral thread its files, and any thread its background tasks.
        if self.thread.project_id.is_some() && !self.thread.background {
            self.fall_asleep(None)?;
        }
        Ok(())
    }

    /// Has the turn that runs, and is about to end, go on after the hold.
    async fn hold_turn(&mut self, hold: Hold) -> Result<()> {
        (self.thread.hold.0, self.thread.quiet_since) = (Some(hold), self.now);
        let entries = inbox::entries(&mut self.tx, &self.thread.id).await?;
        if entries.iter().any(|entry| entry.is_continuation() && entry.is_due_in(&self.thread)) {
            return Ok(());
        }
        let cause = match hold.reason {
            HoldReason::SignIn => "the login had to be renewed",
            HoldReason::UsageLimit => "a usage limit was reached",
        };
        let text = format!(
            "A note from the platform: your last turn was cut short because {cause}. Carry on with \
             what you were asked, and do not repeat what is done already."
        );
        let id = InputId::with_suffix(&format!("{CONTINUATION}{}", self.thread.last_seq));
        inbox::tell_current(self, &id, text).await
    }

    /// The runner has the messages that wait, and may yet give them to the CLI.
    async fn doubt_delivery(&mut self) -> Result<()> {
        match self.thread.state {
            ThreadState::Live => inbox::count_loss(self, i64::MAX).await,
            _ => Ok(()),
        }
    }

    /// A sandbox that is on its way out does not take the waiting messages with it.
    fn wake_with_messages(&mut self) -> Result<()> {
        self.thread.sleep_after_seq = self.thread.sleep_after_seq.and(Some(0));
        self.wake()
    }
}

fn limit_notice(until: Timestamp) -> String {
    format!(
        "The work continues by itself when the usage limit resets, {}.",
        crate::fields::moment(until)
    )
}
