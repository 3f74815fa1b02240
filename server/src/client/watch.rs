//! Follows a thread until the work that a command waits for is over, and says how it went.

use std::time::Duration;

use anyhow::{Result, bail};
use futures::{StreamExt, stream::LocalBoxStream};
use ongoing_types::*;
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    time::sleep,
};

use super::{
    Status,
    api::{Api, thread_path},
    follow::{Received, follow},
    prompts::Prompts,
    terminal::note,
    threads,
    transcript::Transcript,
};

/// How long the thread gets to settle after it was interrupted.
const STOPPING: Duration = Duration::from_secs(20);

pub enum Until {
    /// The thread has settled, at a later event than this one.
    SettledAfter(u64),
    /// This event has been shown.
    Event(u64),
    RunResult(RunId),
    Forever,
}

pub struct Watch<'a> {
    api: &'a Api,
    thread: ThreadId,
    until: Until,
    events: LocalBoxStream<'a, Result<Received>>,
    seen: u64,
    /// Up to this event the log is history, whose questions may have been answered since.
    history: u64,
    transcript: Transcript,
    prompts: Prompts,
    has_failed: bool,
    /// The one that this command sent.
    message: Option<InputId>,
    /// An app's run may come before or after a message's turn, and is not its outcome.
    is_in_run: bool,
    /// A run has begun after the message's work, which is therefore over although the thread has not settled.
    is_overtaken: bool,
    /// Set while the work is over, which an answer to a decision may yet undo.
    status: Option<Status>,
    /// A decision has closed since the thread settled, which wakes the agent only if it is told.
    may_have_woken: bool,
    /// The thread as it was when it turned out not to have woken.
    at_rest: Option<Thread>,
    /// A thread says only once that it needs a sign-in, which may have been before this watch.
    may_need_sign_in: bool,
}

impl<'a> Watch<'a> {
    /// It shows the events after `since`, of which those up to `history` are logged already.
    pub fn new(api: &'a Api, thread: &ThreadId, since: u64, history: u64, until: Until) -> Self {
        Self {
            api,
            thread: thread.clone(),
            events: follow(api, thread, since),
            seen: since,
            history,
            transcript: Transcript::new(api.json),
            prompts: Prompts::new(!matches!(until, Until::Event(_))),
            may_need_sign_in: matches!(until, Until::SettledAfter(_) | Until::RunResult(_)),
            until,
            has_failed: false,
            message: None,
            is_in_run: false,
            is_overtaken: false,
            status: None,
            may_have_woken: false,
            at_rest: None,
        }
    }

    /// Until the work on a message that was just posted is over.
    pub fn of_message(api: &'a Api, sent: Event) -> Result<Self> {
        let (Some(seq), EventBody::Message { input_id, behind_run, .. }) = (sent.seq, sent.body)
        else {
            bail!("the message was not logged");
        };
        let watch = Self::new(api, &sent.thread_id, seq - 1, seq, Until::SettledAfter(seq));
        Ok(Self { message: Some(input_id), is_in_run: behind_run.is_some(), ..watch })
    }

    /// Only looks on. It may be dropped and called again.
    pub async fn finish(&mut self) -> Result<Status> {
        loop {
            if self.seen >= self.history {
                self.prompts.present();
                self.look_for_hold().await?;
            }
            if self.may_have_woken {
                let thread: Thread = self.api.get(&thread_path(&self.thread)).await?;
                self.at_rest = Some(thread).filter(|it| !threads::is_at_work(it));
                self.may_have_woken = false;
            }
            if self.is_overtaken {
                let thread: Thread = self.api.get(&thread_path(&self.thread)).await?;
                (self.status, self.is_overtaken) =
                    (Some(self.settled(thread.open_decisions)), false);
            }
            if let Some(thread) = self.at_rest.take_if(|it| self.seen >= it.last_seq) {
                self.status = self.status.or(Some(self.settled(thread.open_decisions)));
            }
            match (&self.until, self.status) {
                (&Until::Event(last), _) if self.seen >= last => return Ok(Status::Completed),
                (_, Some(Status::NeedsPerson)) if self.prompts.is_waiting() => {}
                (_, Some(status)) => return Ok(status),
                _ => {}
            }
            tokio::select! {
                Some(event) = self.events.next() => self.take(event?)?,
                line = self.prompts.typed() => self.prompts.answer(self.api, &self.thread, line).await,
            }
        }
    }

    /// For work that this command started: a signal or the time limit interrupts it.
    pub async fn supervise(
        mut self,
        signals: &mut Signals,
        limit: Option<Duration>,
    ) -> Result<Status> {
        let status = tokio::select! {
            status = self.finish() => return status,
            status = signals.next() => status,
            () = sleep(limit.unwrap_or(Duration::MAX)) => Status::TimedOut,
        };
        let why = if status == Status::TimedOut { "The time is up" } else { "Stopping" };
        let what =
            if self.is_in_run { "withdrawing the message" } else { "interrupting the agent" };
        note(format!("\n{why}: {what}. Ctrl-C leaves at once."));
        self.prompts.stop_asking();
        let stop = async {
            if self.status.is_none() {
                threads::interrupt(self.api, &self.thread, self.message.clone()).await?;
            }
            self.finish().await
        };
        tokio::select! {
            stopped = stop => match stopped {
                Ok(_) => return Ok(status),
                Err(error) => note(format!("error: {error:#}")),
            },
            _ = signals.next() => {}
            () = sleep(STOPPING) => {}
        }
        note(format!("The agent may still be at work: see `ongoing tail {}`.", self.thread));
        Ok(status)
    }

    /// While the log has more to show, it may yet tell of the hold itself.
    async fn look_for_hold(&mut self) -> Result<()> {
        if !self.may_need_sign_in {
            return Ok(());
        }
        let thread: Thread = self.api.get(&thread_path(&self.thread)).await?;
        self.may_need_sign_in = thread.hold.is_some_and(|hold| hold.reason == HoldReason::SignIn);
        if self.may_need_sign_in && self.seen >= thread.last_seq {
            note("The work waits until the thread's owner signs in to their subscription.");
            self.wait_for_sign_in();
        }
        Ok(())
    }

    fn wait_for_sign_in(&mut self) {
        self.may_need_sign_in = false;
        if !self.prompts.is_attended() {
            self.status = Some(Status::NeedsPerson);
        }
    }

    fn take(&mut self, event: Received) -> Result<()> {
        if self.api.json
            || !(self.is_beside_run() && event.body.as_ref().is_some_and(is_the_agents_work))
        {
            self.transcript.show(&event)?;
        }
        self.seen = event.seq.unwrap_or(self.seen);
        if let Some(body) = &event.body {
            self.prompts.track(body);
            self.judge(body);
        }
        Ok(())
    }

    /// Whether what the agent does now is an app's work rather than the message's.
    fn is_beside_run(&self) -> bool {
        self.is_in_run && self.message.is_some()
    }

    fn settled(&self, open_decisions: u32) -> Status {
        match open_decisions {
            _ if self.has_failed => Status::Failed,
            0 => Status::Completed,
            _ => Status::NeedsPerson,
        }
    }

    fn judge(&mut self, event: &EventBody) {
        let awaits_settling = match self.until {
            Until::SettledAfter(start) if self.seen > start => true,
            Until::RunResult(_) => false,
            _ => return,
        };
        match event {
            EventBody::AppRun { .. } => {
                (self.is_in_run, self.is_overtaken) = (true, self.message.is_some())
            }
            EventBody::TurnCompleted { status, .. } if !self.is_in_run => {
                self.has_failed = *status != TurnStatus::Completed
            }
            EventBody::Undelivered { input_id, .. }
                if self.is_beside_run() && self.message.as_ref() == Some(input_id) =>
            {
                self.status = Some(Status::Failed)
            }
            EventBody::Undelivered { .. } => self.has_failed = true,
            EventBody::TurnStarted { .. } if !self.is_beside_run() => self.status = None,
            EventBody::DecisionClosed(_) => self.may_have_woken = self.status.take().is_some(),
            EventBody::State { state: ThreadState::SpawnFailed | ThreadState::Ended, .. } => {
                self.status = Some(Status::Failed)
            }
            EventBody::AuthRequired { .. } => self.wait_for_sign_in(),
            EventBody::Settled { open_decisions } if awaits_settling => {
                self.status = Some(self.settled(*open_decisions))
            }
            EventBody::AppRunResult { run_id, status, .. } => {
                self.is_in_run = false;
                if matches!(&self.until, Until::RunResult(awaited) if awaited == run_id) {
                    let is_ok = *status == RunStatus::Ok;
                    self.status = Some(if is_ok { Status::Completed } else { Status::Failed });
                }
            }
            _ => {}
        }
    }
}

fn is_the_agents_work(event: &EventBody) -> bool {
    use EventBody::*;
    matches!(
        event,
        Delta(_) | Text(_) | ToolCall(_) | ToolResult(_) | Plan { .. } | TurnCompleted { .. }
    )
}

/// From when it is made, these two signals no longer end the process by themselves.
pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
}

impl Signals {
    pub fn catch() -> Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
        })
    }

    pub async fn next(&mut self) -> Status {
        tokio::select! {
            _ = self.interrupt.recv() => Status::Interrupted,
            _ = self.terminate.recv() => Status::Terminated,
        }
    }
}
