//! Starts and stops the CLI, holds items until it can take them, and gives up on one that hangs.

use std::{collections::VecDeque, fs::File, future::pending, time::Duration};

use ongoing_link::protocol::{Conversation, Item, Launch, Report};
use ongoing_types::{Agent, InputId, RunId, TurnStatus};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until, timeout},
};

use super::{
    Command, Output,
    adapter::{Adapter, Message, Saved},
    claude, codex,
    credentials::{Credentials, Version},
    journal::Journal,
    login,
    process::{Event, Process},
    transcript,
};

const START_PATIENCE: Duration = Duration::from_secs(60);
const INTERRUPT_PATIENCE: Duration = Duration::from_secs(5);
const FLUSH_PATIENCE: Duration = Duration::from_millis(500);

pub struct Supervisor {
    relay_url: String,
    /// What the CLI was last started for.
    run: Option<RunId>,
    cli: Option<Cli>,
    journal: Journal,
    held: VecDeque<(InputId, Item)>,
    /// The message for which the CLI was last replaced.
    renewed_for: Option<InputId>,
}

struct Cli {
    agent: Agent,
    rewinds: u64,
    process: Process,
    adapter: Box<dyn Adapter>,
    recap: Option<String>,
    /// Whether an earlier conversation is gone, and with it the record of what it took.
    replaces_conversation: bool,
    /// When it is killed, unless it has by then become ready or obeyed an interrupt.
    deadline: Option<Instant>,
    subscription: Option<Subscription>,
}

struct Subscription {
    launch: Launch,
    credentials: Credentials,
    started_with: Version,
    refresh_lock: Option<File>,
}

impl Supervisor {
    pub fn new(relay_url: String) -> Self {
        Self {
            relay_url,
            run: None,
            cli: None,
            journal: Journal::default(),
            held: VecDeque::new(),
            renewed_for: None,
        }
    }

    pub async fn run(
        mut self,
        mut commands: mpsc::UnboundedReceiver<Command>,
        output: mpsc::Sender<Output>,
    ) {
        loop {
            self.renew_for_login().await;
            self.hand_over();
            let backed_up = !self.journal.backlog.is_empty();
            let deadline = self.deadline();
            let since = Instant::now();
            tokio::select! {
                biased;
                command = commands.recv() => match command {
                    Some(Command::Start(launch)) => self.start(launch).await,
                    Some(Command::Deliver { id, item }) => self.held.push_back((id, item)),
                    Some(Command::Login(task)) => return login::run(task, &mut commands, &output).await,
                    None => break,
                },
                permit = output.reserve(), if backed_up => {
                    let Ok(permit) = permit else { break };
                    if let Some(next) = self.journal.backlog.pop() {
                        permit.send(next);
                    }
                }
                event = next_event(&mut self.cli), if !backed_up => self.observe(event).await,
                () = until(self.journal.background_ends), if !backed_up => self.journal.set_background(false),
                () = until(deadline), if !backed_up => self.give_up().await,
            }
            // A CLI that is not being read cannot be blamed for its silence.
            if backed_up && let Some(Cli { deadline: Some(deadline), .. }) = &mut self.cli {
                *deadline += since.elapsed();
            }
        }
        self.stop().await;
        let last_reports = async {
            while let Some(next) = self.journal.backlog.pop()
                && output.send(next).await.is_ok()
            {}
        };
        _ = timeout(FLUSH_PATIENCE, last_reports).await;
    }

    async fn start(&mut self, launch: Launch) {
        if self.run != launch.run {
            self.change_run(launch.run.clone()).await;
        }
        if self
            .cli
            .as_ref()
            .is_some_and(|cli| (cli.agent, cli.rewinds) == (launch.agent, launch.rewinds))
        {
            if self.journal.is_ready() {
                self.journal.report(Report::Ready);
            }
            return;
        }
        self.stop().await;
        let (recap, saved) = match &launch.conversation {
            Conversation::Fresh { recap } => (recap.as_deref(), None),
            Conversation::Resume(name) => (None, Some(find_saved(launch.agent, name, None))),
            Conversation::Branch { from, point } => {
                (None, Some(find_saved(launch.agent, from, Some(point))))
            }
        };
        let saved = match saved.transpose() {
            Ok(saved) => saved,
            Err(reason) => {
                return self.journal.report(Report::ConversationLost { reason: reason.into() });
            }
        };
        let mut subscription = None;
        if launch.subscription {
            let mut credentials = Credentials::of(launch.agent);
            let refresh_lock = credentials.turn_to_refresh().await;
            let (launch, started_with) = (launch.clone(), credentials.version());
            subscription = Some(Subscription { launch, credentials, started_with, refresh_lock });
        }
        let spawned = match launch.agent {
            Agent::Claude => claude::spawn(&launch, saved, &self.relay_url),
            Agent::Codex => codex::spawn(&launch, saved, &self.relay_url),
        };
        match spawned {
            Ok((process, adapter)) => {
                self.cli = Some(Cli {
                    agent: launch.agent,
                    rewinds: launch.rewinds,
                    process,
                    adapter,
                    recap: recap.map(|recap| format!("<recap>\n{recap}\n</recap>")),
                    replaces_conversation: recap.is_some(),
                    deadline: Some(Instant::now() + START_PATIENCE),
                    subscription,
                });
            }
            Err(error) => {
                let cause = format!("{} could not start: {error}.", launch.agent.product());
                self.journal.report(Report::Exited { cause });
            }
        }
    }

    /// Codex reads its login as it starts, and may be stuck with one that failed. So it is replaced
    /// ahead of a turn if the login has changed since, or is due for a refresh.
    async fn renew_for_login(&mut self) {
        let (Some((id, Item::Message { .. })), Some(cli)) = (self.held.front(), &mut self.cli)
        else {
            return;
        };
        let Some(Subscription { launch, credentials, started_with, .. }) = &mut cli.subscription
        else {
            return;
        };
        let may_renew = cli.agent == Agent::Codex
            && self.journal.is_at_rest()
            && self.renewed_for.as_ref() != Some(id);
        if may_renew && credentials.version() != *started_with {
            self.renewed_for = Some(id.clone());
            let saved = self.journal.conversation.clone().map(Conversation::Resume);
            let conversation = saved.unwrap_or_else(|| launch.conversation.clone());
            let launch = Launch { conversation, ..launch.clone() };
            self.stop().await;
            self.start(launch).await;
        }
    }

    /// Ends the CLI and all that it started, so that nothing passes between a run and the chat.
    async fn change_run(&mut self, run: Option<RunId>) {
        self.journal.end_turn(TurnStatus::Interrupted, None, None);
        let conversation =
            self.cli.as_ref().map(|cli| cli.agent).zip(self.journal.conversation.clone());
        self.stop().await;
        self.journal.report(Report::Run(run.clone()));
        if std::mem::replace(&mut self.run, run.clone()).is_some() {
            // A run's conversation is never resumed, and months of them would fill the home.
            if let Some(Ok(saved)) =
                conversation.map(|(agent, name)| find_saved(agent, &name, None))
            {
                // Claude Code keeps long outputs and sub-agents' transcripts in a folder beside it.
                std::fs::remove_dir_all(saved.transcript.with_extension("")).ok();
                std::fs::remove_file(saved.transcript).ok();
            }
            self.held.retain(|(_, item)| !matches!(item, Item::Message { .. }));
        }
        if run.is_some() {
            crate::pause::begin().await;
        }
        crate::secrets::belong_to(run);
        if self.run.is_none() {
            crate::pause::end();
        }
    }

    /// Passes on the held items, in order, as far as the CLI can take them.
    fn hand_over(&mut self) {
        while let Some((id, item)) = self.held.pop_front() {
            if !self.can_take(&item) {
                return self.held.push_front((id, item));
            }
            let Some(cli) = &mut self.cli else {
                self.journal.report(Report::Consumed(id));
                continue;
            };
            match item {
                Item::Message { text, images, tuning, resent } => {
                    cli.deliver(Message { id, text, images, tuning, resent }, &mut self.journal);
                    continue;
                }
                Item::Interrupt if self.journal.is_ready() => {
                    self.journal.interrupting();
                    cli.adapter.interrupt();
                }
                Item::Interrupt => {}
                Item::Reply { key, text } => {
                    if let Some(request) = self.journal.take_ask(&key) {
                        cli.adapter.reply(&request, &text);
                    }
                }
                Item::Permission { key, behavior, reason } => {
                    if let Some(request) = self.journal.take_ask(&key) {
                        cli.adapter.answer(&request, behavior, reason.as_deref());
                    }
                }
            }
            self.journal.report(Report::Consumed(id));
        }
    }

    fn can_take(&self, item: &Item) -> bool {
        match (item, &self.cli) {
            (Item::Message { .. }, None) => false,
            // An interrupt that is under way could take a later message with it.
            (Item::Message { .. }, Some(cli)) => {
                cli.adapter.takes_messages() && !self.journal.is_interrupting()
            }
            // An interrupt that overtook the start of its turn would end nothing.
            (Item::Interrupt, Some(_)) => {
                !self.journal.awaits_turn() && !self.journal.is_interrupting()
            }
            (Item::Interrupt, None) | (Item::Permission { .. } | Item::Reply { .. }, _) => true,
        }
    }

    fn deadline(&mut self) -> Option<Instant> {
        let cli = self.cli.as_mut()?;
        if self.journal.is_ready() {
            let must_stop = self.journal.is_interrupting()
                || self.held.iter().any(|(_, item)| *item == Item::Interrupt);
            let fresh = || Instant::now() + INTERRUPT_PATIENCE;
            cli.deadline = must_stop.then(|| cli.deadline.unwrap_or_else(fresh).min(fresh()));
        }
        cli.deadline
    }

    async fn observe(&mut self, event: Event) {
        let Some(cli) = &mut self.cli else { return };
        match event {
            Event::Line(mut line) => {
                if let Some(subscription) = &mut cli.subscription {
                    subscription.credentials.hide_in(&mut line);
                }
                cli.adapter.read(&line, &mut self.journal);
                if let Some(subscription) = &mut cli.subscription {
                    subscription.refresh_lock.take_if(|_| self.journal.is_ready());
                }
                self.hold_again(false);
                if let Some(failure) = self.journal.failure.take() {
                    self.stop().await;
                    self.journal.report(failure);
                }
            }
            Event::Exited(how) => {
                let cause = format!("{} {how}", cli.agent.product());
                self.stop().await;
                self.journal.report(Report::Exited { cause });
            }
        }
    }

    async fn give_up(&mut self) {
        let Some(cli) = &mut self.cli else { return };
        let what =
            if self.journal.is_ready() { "did not react to Stop" } else { "did not start in time" };
        let cause =
            format!("{} {what}, so it was ended.{}", cli.agent.product(), cli.process.last_words());
        cli.process.kill();
        self.stop().await;
        self.journal.report(Report::Exited { cause });
    }

    async fn stop(&mut self) {
        let Some(cli) = self.cli.take() else { return };
        cli.process.stop().await;
        let may_have_recorded = self.journal.is_ready();
        self.journal.cli_gone();
        self.hold_again(may_have_recorded);
    }

    /// Messages that the CLI dropped go first, because the server does not send an id twice.
    fn hold_again(&mut self, may_be_recorded: bool) {
        for Message { id, text, images, tuning, resent } in self.journal.dropped.drain(..).rev() {
            let item = Item::Message { text, images, tuning, resent: resent || may_be_recorded };
            self.held.push_front((id, item));
        }
    }
}

impl Cli {
    fn deliver(&mut self, message: Message, journal: &mut Journal) {
        let recorded = match message.resent {
            false => Some(false),
            true if self.replaces_conversation => None,
            true => self.adapter.has_recorded(&message),
        };
        match recorded {
            Some(false) => {
                self.adapter.send(&message, self.recap.take().as_deref());
                journal.handed_over(message);
            }
            Some(true) => {
                let notice =
                    "The agent had read a message when its sandbox stopped. Ask it to carry on.";
                journal.report(Report::Notice(notice.into()));
                journal.report(Report::Consumed(message.id));
            }
            None => journal.report(Report::Unconfirmed(message.id)),
        }
    }
}

fn find_saved(agent: Agent, name: &str, point: Option<&str>) -> Result<Saved, &'static str> {
    let transcript = transcript::find_sound(&super::saved::folder_of(agent), name)?;
    Ok(Saved { name: name.into(), transcript, branch_point: point.map(str::to_owned) })
}

async fn next_event(cli: &mut Option<Cli>) -> Event {
    match cli {
        Some(cli) => cli.process.next().await,
        None => pending().await,
    }
}

async fn until(time: Option<Instant>) {
    match time {
        Some(time) => sleep_until(time).await,
        None => pending().await,
    }
}
