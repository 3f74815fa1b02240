//! The traffic on one link: the inbox goes out, and reports come in.

use std::{collections::HashSet, io, pin::pin, sync::Arc, time::Duration};

use ongoing_link::{
    Link,
    protocol::{Conversation, FromRunner, Item, Report, ToRunner},
};
use ongoing_types::{Actor, Agent, Delta, Event, EventBody, InputId, RunId, ThreadState};
use tokio::time::{Instant, sleep_until, timeout};

use super::{
    launch::launch,
    outage,
    relay::Relay,
    reports::{self, Sequel},
    session::{Halt, Sandbox, Session},
};
use crate::{
    events::Channel,
    servers::Notice,
    threads::{ThreadRow, inbox},
    workspace::{Gauge, Runner},
};

const START_TIMEOUT: Duration = Duration::from_secs(120);
/// Longer than the runner gives a CLI to obey an interrupt, so it catches only a stuck runner.
const INTERRUPT_TIMEOUT: Duration = Duration::from_secs(20);
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(10);
/// The most reports in one transaction.
const MAX_BATCH: usize = 128;
/// Far more inbox items than a runner that works ever leaves lying.
const MAX_UNCONSUMED: usize = 1_000;

type Received = Option<io::Result<FromRunner>>;

pub struct Exchange<'s, 'a> {
    session: &'s mut Session<'a>,
    link: Link,
    relay: Relay,
    channel: Arc<Channel>,
    gauge: Gauge,
    /// The CLI that this link has asked for, with the run and the count of rewinds that it is for. A
    /// new link asks again, since the last one may have closed before it could.
    launched: Option<(Agent, Option<RunId>, u64)>,
    /// Why the conversation is about to start afresh, if the runner said.
    lost_because: Option<String>,
    handed_over: HashSet<InputId>,
    ready_by: Option<Instant>,
    /// An interrupt, and when it must have taken effect.
    stopping: Option<(InputId, Instant)>,
    has_exited: bool,
}

impl<'s, 'a> Exchange<'s, 'a> {
    /// Returns `Ok` when the link has closed, which may or may not mean that the sandbox died.
    pub async fn run(session: &'s mut Session<'a>, sandbox: Sandbox) -> Result<(), Halt> {
        let (control, thread) = (session.control, &session.thread);
        let Sandbox { mut link, relay, .. } = sandbox;
        let runner = Runner(session.driver.door.open(&link.opener));
        link.send(ToRunner::Network(crate::network::setup(control)));
        let mut exchange = Self {
            link,
            relay,
            channel: control.hub.channel(&thread.id),
            gauge: Gauge::new(control, runner, thread.project_id.clone()),
            launched: None,
            lost_because: None,
            handed_over: HashSet::new(),
            ready_by: None,
            stopping: None,
            has_exited: false,
            session,
        };
        let outcome = exchange.converse().await;
        let Self { session, link, relay, .. } = &mut exchange;
        if matches!(outcome, Err(Halt::Sleep | Halt::Superseded)) {
            session.let_requests_finish(link, relay).await;
        }
        if matches!(outcome, Err(Halt::Sleep)) {
            exchange.say_goodbye().await;
        } else if exchange.has_exited && !exchange.session.driver.door.close_if_vacant() {
            let Self { session, link, relay, .. } = exchange;
            session.driver.sandbox = Some(Sandbox { link, relay, is_spent: true });
        }
        outcome
    }

    async fn converse(&mut self) -> Result<(), Halt> {
        match timeout(START_TIMEOUT, self.link.from_runner.recv()).await {
            Ok(Some(Ok(FromRunner::Hello { boot }))) => self.begin_epoch(boot).await?,
            Ok(None | Some(Err(_))) => return Ok(()),
            _ => {
                return Err(Halt::Died(
                    "The sandbox started, but did not answer. Try again.".to_owned(),
                ));
            }
        }
        self.hand_over().await?;
        let mut cut_off = pin!(outage::cut_off(self.session.region, self.link.opener.clone()));
        loop {
            let deadline =
                self.ready_by.into_iter().chain(self.stopping.as_ref().map(|(_, by)| *by)).min();
            tokio::select! {
                _ = self.session.driver.roused.changed() => self.hand_over().await?,
                Some(stream) = self.link.connections.recv() => self.relay.serve(stream),
                message = self.link.from_runner.recv() => if !self.receive(message).await? {
                    return Ok(());
                },
                () = &mut cut_off => return Ok(()),
                () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                    let what = if deadline == self.ready_by { "start" } else { "stop" };
                    let product = self.session.thread.agent.product();
                    return Err(Halt::Died(format!(
                        "{product} did not {what} in time, so its sandbox was removed. Send a message to continue."
                    )));
                }
            }
        }
    }

    async fn begin_epoch(&mut self, boot: String) -> Result<(), Halt> {
        let mut edit = self.session.edit().await?;
        if edit.thread.runner_boot.as_ref().is_some_and(|known| *known != boot) {
            return Err(Halt::Died(
                "The sandbox was restarted from outside. Send a message to continue.".to_owned(),
            ));
        }
        edit.thread.runner_boot = Some(boot);
        edit.thread.lease_epoch += 1;
        edit.tx.notify(Notice::Linked(edit.thread.id.clone(), edit.thread.last_seq));
        self.session.thread = edit.commit().await?;
        Ok(())
    }

    /// Sends the runner whatever the rows hold for it that this link has not carried yet.
    async fn hand_over(&mut self) -> Result<(), Halt> {
        self.session.refresh().await?;
        let control = self.session.control;
        let ThreadRow { wants_agent, agent, state, rewinds, .. } = self.session.thread;
        let awaits_nothing = state == ThreadState::Starting && self.ready_by.is_none();
        let wanted = (agent, self.session.thread.run_id().cloned(), rewinds);
        if wants_agent && (self.launched != Some(wanted) || awaits_nothing) {
            self.start_agent().await?;
        }
        let thread = &self.session.thread;
        let entries = inbox::entries(&mut *control.store.read().await?, &thread.id).await?;
        self.handed_over.retain(|id| entries.iter().any(|entry| entry.id == *id));
        if entries.len() > MAX_UNCONSUMED {
            return Err(Halt::Died(
                "The sandbox stopped taking input. Send a message to continue.".to_owned(),
            ));
        }
        let mut follows_message = false;
        for entry in entries {
            if !entry.is_due_in(thread) || (entry.is_message() && thread.is_held()) {
                continue;
            }
            follows_message |= entry.is_message();
            if matches!(entry.item.0, Item::Interrupt) {
                self.stopping.get_or_insert((entry.id.clone(), Instant::now() + INTERRUPT_TIMEOUT));
                // It is meant for the turn that a message is about to start, so it waits for that.
                if thread.turn_id.is_none() && follows_message {
                    continue;
                }
            }
            if self.handed_over.insert(entry.id.clone()) {
                self.link.send(ToRunner::Deliver {
                    id: entry.id.clone(),
                    item: entry.into_item(thread),
                });
            }
        }
        Ok(())
    }

    async fn start_agent(&mut self) -> Result<(), Halt> {
        let Session { control, thread, .. } = &*self.session;
        let launch = launch(control, thread).await?;
        // A fork that has had no turn has lost nothing.
        let has_lost = self.lost_because.is_some() || thread.usage.0 != Default::default();
        if let (Conversation::Fresh { recap: Some(_) }, None, true) =
            (&launch.conversation, &launch.run, has_lost)
        {
            let reason = self.lost_because.take();
            let reason = reason.as_deref().unwrap_or(match thread.timeline.0.undoable_rewind() {
                Some(_) => "it has no record of the turn that the rewind went back to",
                None => "it was not kept when the sandbox stopped",
            });
            let mut edit = self.session.edit().await?;
            edit.notice(format!(
                "{} continues from a recap of this thread, because its own memory could not be restored: {}.",
                thread.agent.name(),
                reason.trim_end_matches('.'),
            ));
            edit.commit().await?;
        }
        self.launched = Some((launch.agent, launch.run.clone(), launch.rewinds));
        self.ready_by = Some(Instant::now() + START_TIMEOUT);
        self.link.send(ToRunner::Start(launch));
        Ok(())
    }

    /// Deals with a message and those that are right behind it. False when the link has closed.
    async fn receive(&mut self, first: Received) -> Result<bool, Halt> {
        let (mut message, mut reports) = (first, Vec::new());
        loop {
            match message {
                Some(Ok(FromRunner::Report { number, report })) => reports.push((number, report)),
                // A delta never overtakes the events before it.
                Some(Ok(FromRunner::Delta(delta))) => {
                    self.store(reports).await?;
                    self.stream(delta);
                    return Ok(true);
                }
                _ => return self.store(reports).await.map(|()| false),
            }
            match (reports.len() < MAX_BATCH).then(|| self.link.from_runner.try_recv()) {
                Some(Ok(next)) => message = Some(next),
                _ => return self.store(reports).await.map(|()| true),
            }
        }
    }

    async fn store(&mut self, reports: Vec<(u64, Report)>) -> Result<(), Halt> {
        if reports.is_empty() {
            return Ok(());
        }
        let mut edit = self.session.edit().await?;
        let (was_busy, mut sequel) = (edit.thread.is_busy(), None);
        for (number, report) in reports {
            // The transaction that numbers the events is the one that drops replays.
            if number <= edit.thread.last_report {
                continue;
            }
            match &report {
                Report::Ready => self.ready_by = None,
                Report::TurnStarted | Report::Unconfirmed(_) => {
                    edit.rouse |= self.stopping.is_some()
                }
                Report::TurnCompleted { .. } => self.stopping = None,
                Report::Consumed(id) if edit.thread.turn_id.is_none() => {
                    // The interrupt found no turn, or else a message that it waited for started none.
                    self.stopping.take_if(|(interrupt, _)| interrupt == id);
                    edit.rouse |= self.stopping.is_some();
                }
                _ => {}
            }
            let stored = std::mem::replace(&mut edit.thread.last_report, number);
            sequel = reports::apply(&mut edit, report, &self.relay).await?.or(sequel);
            if let Some(Sequel::Bury(_)) = sequel {
                // It stays unacknowledged, so that the next server hears it if this one stops now.
                edit.thread.last_report = stored;
                break;
            }
        }
        self.session.thread = edit.commit().await?;
        self.link.send(ToRunner::Ack(self.session.thread.last_report));
        if was_busy && !self.session.thread.is_busy() {
            self.gauge.refresh_soon();
        }
        match sequel {
            None => Ok(()),
            Some(Sequel::Bury(cause)) => {
                self.has_exited = true;
                Err(Halt::Died(cause))
            }
            Some(Sequel::Relaunch(reason)) => {
                self.lost_because = Some(reason);
                self.start_agent().await
            }
        }
    }

    fn stream(&self, delta: Delta) {
        let Session { control, thread, .. } = &*self.session;
        self.channel.stream(
            Event {
                seq: None,
                ts: control.now(),
                thread_id: thread.id.clone(),
                turn_id: thread.turn_id.clone(),
                actor: Actor::Agent,
                body: EventBody::Delta(delta),
            },
            &control.secrets.of(&thread.org_id),
        );
    }

    /// Removes the sandbox while still listening, so that the agent's last words are stored, and
    /// it is known which messages it took.
    async fn say_goodbye(&mut self) {
        if !self.session.driver.has_lease().await.unwrap_or(false) {
            return;
        }
        let (region, id) = (self.session.region, self.session.thread.id.clone());
        let listen = async {
            loop {
                let message = self.link.from_runner.recv().await;
                if !matches!(self.receive(message).await, Ok(true)) {
                    break;
                }
            }
        };
        let _ = tokio::join!(region.remove(&id), timeout(GOODBYE_TIMEOUT, listen));
    }
}
