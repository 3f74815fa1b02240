//! What each change of a thread's state entails.

use ongoing_types::{Actor, EventBody, ThreadState, TurnStatus, UndeliveredStatus, Usage};

use super::{Edit, Trigger, inbox};
use crate::{Result, apps, checkpoints, decisions, events::outputs, permissions};

impl Edit<'_> {
    pub fn transition(&mut self, trigger: Trigger, reason: Option<String>) -> Result<()> {
        let state = trigger.after(self.thread.state)?;
        if state != self.thread.state {
            self.enter(state, reason);
        }
        Ok(())
    }

    /// Also says something new about the state that the thread is already in.
    pub fn enter(&mut self, state: ThreadState, reason: Option<String>) {
        self.thread.state = state;
        self.thread.state_reason = self.scrubber.value(reason.clone());
        self.thread.awaits_region = false;
        self.thread.quiet_since = self.now;
        self.log(Actor::Platform, EventBody::State { state, reason });
    }

    /// Makes sure that the thread has a sandbox, or gets one.
    pub fn wake(&mut self) -> Result<()> {
        self.transition(Trigger::Wake, None)?;
        self.thread.wake_again = self.thread.sleep_after_seq.is_some();
        self.thread.quiet_since = self.now;
        self.rouse = true;
        Ok(())
    }

    /// Asks the driver to remove the sandbox. The thread is `idle` only once it has.
    pub fn fall_asleep(&mut self, reason: Option<&str>) -> Result<()> {
        Trigger::Slept.after(self.thread.state)?;
        self.stop_awaiting_start();
        if self.thread.is_awake() {
            self.thread.sleep_after_seq = Some(self.thread.last_seq as i64);
            self.thread.wake_again = false;
            self.thread.state_reason = reason.map(str::to_owned);
            self.rouse = true;
        }
        Ok(())
    }

    /// The sandbox was removed on request.
    pub async fn slept(&mut self) -> Result<()> {
        let asked_at = self.thread.sleep_after_seq.unwrap_or(i64::MAX);
        let (reason, wake_again) = (self.thread.state_reason.take(), self.thread.wake_again);
        // A CLI that is being stopped may still take a message without saying so.
        let status = match self.thread.state == ThreadState::Live {
            true => {
                inbox::count_loss(self, asked_at).await.map(|()| UndeliveredStatus::Unconfirmed)?
            }
            false => UndeliveredStatus::Cancelled,
        };
        self.forget_sandbox(TurnStatus::Interrupted, None).await?;
        if !self.thread.is_held() {
            inbox::give_up(self, status, |entry| entry.seq <= asked_at && !entry.insistent).await?;
        }
        self.transition(Trigger::Slept, reason)?;
        if wake_again || self.thread.has_messages_due() { self.wake() } else { Ok(()) }
    }

    /// The sandbox died, or never came up.
    pub async fn died(&mut self, cause: String) -> Result<()> {
        if self.thread.sleep_after_seq.is_some() {
            return self.slept().await;
        }
        let was_live = self.thread.state == ThreadState::Live;
        if was_live && self.thread.turn_id.is_none() {
            self.log(Actor::Platform, EventBody::Error { message: cause.clone() });
        }
        // A CLI that resumes may have saved a message although its `Ready` never arrived.
        if was_live || (self.thread.runner_boot.is_some() && self.thread.conversation.is_some()) {
            inbox::count_loss(self, i64::MAX).await?;
        }
        self.forget_sandbox(TurnStatus::Failed, Some(cause.clone())).await?;
        self.transition(Trigger::Died, Some(cause))?;
        self.thread.unread |= !was_live;
        if was_live {
            // A message gets one more sandbox, and no third: it may be what kills them.
            inbox::give_up(self, UndeliveredStatus::Unconfirmed, |entry| entry.losses > 1).await?;
            if self.thread.has_messages_due() {
                self.wake()?;
            }
        }
        Ok(())
    }

    /// Gets the thread a new sandbox in place of one that it never came to use.
    pub async fn start_over(&mut self) -> Result<()> {
        if self.thread.sleep_after_seq.is_some() {
            return self.slept().await;
        }
        self.forget_sandbox(TurnStatus::Interrupted, None).await?;
        if self.thread.state != ThreadState::Starting {
            self.enter(ThreadState::Starting, None);
        }
        Ok(())
    }

    pub async fn end(&mut self, reason: Option<&str>) -> Result<()> {
        self.forget_sandbox(TurnStatus::Interrupted, None).await?;
        inbox::give_up(self, UndeliveredStatus::Cancelled, |_| true).await?;
        self.lift_hold()?;
        decisions::cancel_all(self).await?;
        apps::retire_all(self).await?;
        self.rouse = true;
        self.transition(Trigger::End, reason.map(str::to_owned))
    }

    /// Acts on whichever of the thread's own deadlines has passed.
    pub async fn meet_deadline(mut self) -> Result<()> {
        if self.thread.due_at().is_none_or(|due| due > self.now) {
            return Ok(());
        }
        if self.thread.spare {
            return self.discard().await;
        }
        if self.thread.timeline.0.due_at().is_some_and(|due| due <= self.now) {
            checkpoints::try_again(&mut self);
        } else if self.thread.runs.0.due_at.is_some_and(|due| due <= self.now) {
            // Committing advances the runs.
        } else if self.thread.continues_at().is_some_and(|reset| reset <= self.now) {
            self.continue_past_limit()?;
        } else if let Some(time) = self.control.last_activity(&self.thread.id)
            && time > self.thread.quiet_since
        {
            self.thread.quiet_since = time;
            self.thread.active_at = self.thread.active_at.max(time);
        } else if self.thread.ends_at().is_some_and(|end| end <= self.now) {
            if !apps::keep_scheduled(&mut self).await? {
                self.end(Some("It had no activity for as long as its time to live.")).await?;
            }
        } else if self.thread.warns_at().is_some_and(|warning| warning <= self.now) {
            apps::warn_of_end(&mut self).await?;
        } else if self.control.is_in_use(&self.thread.id) {
            self.thread.quiet_since = self.now;
        } else {
            self.fall_asleep(Some("It was idle. A message wakes it."))?;
        }
        self.commit().await.map(drop)
    }

    /// Deletes the thread instead of saving it.
    pub async fn discard(mut self) -> Result<()> {
        super::erase(self.control, &mut self.tx, &self.thread).await?;
        self.tx.commit().await
    }

    /// Ends the turn, if one runs.
    pub async fn complete_turn(
        &mut self,
        actor: Actor,
        status: TurnStatus,
        usage: Usage,
        error: Option<String>,
    ) -> Result<()> {
        let Some(turn_id) = self.thread.turn_id.clone() else { return Ok(()) };
        // A sub-agent in the background may still be waiting for an answer.
        if !self.thread.background {
            permissions::withdraw(self, None).await?;
        }
        if let Some(run) = &mut self.thread.runs.0.current {
            run.last_turn = Some((status, self.scrubber.value(error.clone())));
        }
        let cut_short = actor == Actor::Platform;
        let changed_files = checkpoints::recording::turn_ended(self, cut_short).await?;
        let event = self
            .log(actor, EventBody::TurnCompleted { turn_id, status, usage, error, changed_files });
        crate::push::announce(self, &event).await?;
        let (thread, outcome) = (self.thread.id.clone(), status.as_str());
        self.tx.after_commit(move || {
            tracing::info!(%thread, status = outcome, "A turn ended");
            metrics::counter!(crate::metrics::TURNS, "status" => outcome).increment(1);
        });
        self.thread.turn_id = None;
        self.thread.usage.0 += usage;
        self.thread.active_at = self.now;
        self.thread.unread = true;
        self.thread.last_turn_failed = status == TurnStatus::Failed;
        Ok(())
    }

    /// Closes everything that lived only in the sandbox.
    async fn forget_sandbox(&mut self, status: TurnStatus, error: Option<String>) -> Result<()> {
        permissions::withdraw(self, None).await?;
        self.complete_turn(Actor::Platform, status, Usage::default(), error).await?;
        checkpoints::recording::terminal_changed(self, false).await?;
        checkpoints::recording::background_changed(self, false).await?;
        inbox::keep_only_messages(self).await?;
        outputs::abandon(self).await?;
        let thread = &mut self.thread;
        thread.lease_epoch += 1;
        (thread.sleep_after_seq, thread.wake_again) = (None, false);
        (thread.runner_boot, thread.last_report) = (None, 0);
        thread.runs.0.reporting = None;
        // An ephemeral thread has no home in which the CLI could have kept it.
        thread.conversation.take_if(|_| thread.project_id.is_none());
        Ok(())
    }
}
