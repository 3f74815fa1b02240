//! `ongoing threads` and `ongoing tail`.

use anyhow::Result;
use ongoing_types::*;
use reqwest::Method;

use super::{
    Status,
    api::{Api, thread_path, with_query},
    terminal,
    watch::{Until, Watch},
    wording,
};

#[derive(clap::Args)]
pub struct Threads {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    filter: Filter,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Lists your threads, the most recently active first (the default)
    List(Filter),
    /// Describes a thread
    Show { thread: ThreadId },
    /// Interrupts a thread's turn
    Stop { thread: ThreadId },
    /// Stops a thread's sandbox, until a message wakes it
    Sleep { thread: ThreadId },
    /// Ends a thread for good. Its log and its project's files stay
    End { thread: ThreadId },
    /// Deletes a thread with its log and its apps
    Delete { thread: ThreadId },
}

#[derive(clap::Args)]
struct Filter {
    /// Also those of the organization's other members
    #[arg(long)]
    all: bool,
    /// Only those whose title has these words
    #[arg(long, value_name = "WORDS")]
    search: Option<String>,
    /// At most so many
    #[arg(long, value_name = "COUNT", default_value_t = 50)]
    limit: usize,
}

#[derive(clap::Args)]
pub struct Tail {
    /// The thread's id
    thread: ThreadId,
    /// How many of the events so far to show
    #[arg(long, short = 'n', value_name = "COUNT", default_value_t = 30)]
    last: u64,
    /// Shows all events after the one with this `seq`
    #[arg(long, value_name = "SEQ", conflicts_with = "last")]
    since: Option<u64>,
    /// Goes on after the thread has settled
    #[arg(long, short)]
    follow: bool,
}

impl Threads {
    pub async fn run(self, api: &Api) -> Result<Status> {
        let act = async |thread, action: &str| {
            api.post::<Thread>(&format!("{}/{action}", thread_path(&thread)), &Empty {}).await
        };
        match self.action.unwrap_or(Action::List(self.filter)) {
            Action::List(Filter { all, search, limit }) => {
                let query = [("mine", (!all).then_some("true")), ("q", search.as_deref())];
                show(api, &api.list(&with_query("agents/threads", &query), limit).await?)?
            }
            Action::Show { thread } => show(api, &[api.get(&thread_path(&thread)).await?])?,
            Action::Stop { thread } => interrupt(api, &thread, None).await?,
            Action::Sleep { thread } => _ = act(thread, "sleep").await?,
            Action::End { thread } => _ = act(thread, "end").await?,
            Action::Delete { thread } => {
                _ = api.open(Method::DELETE, &thread_path(&thread)).await?
            }
        }
        Ok(Status::Completed)
    }
}

impl Tail {
    pub async fn run(self, api: &Api) -> Result<Status> {
        let thread: Thread = api.get(&thread_path(&self.thread)).await?;
        let last_seq = thread.last_seq;
        let until = match is_at_work(&thread) {
            _ if self.follow => Until::Forever,
            true => Until::SettledAfter(last_seq),
            false => Until::Event(last_seq),
        };
        let since = self.since.unwrap_or(last_seq.saturating_sub(self.last)).min(last_seq);
        Watch::new(api, &self.thread, since, last_seq, until).finish().await
    }
}

/// Whether it has yet to settle.
pub fn is_at_work(thread: &Thread) -> bool {
    thread.busy || thread.hold.is_some()
}

pub async fn interrupt(api: &Api, thread: &ThreadId, input_id: Option<InputId>) -> Result<()> {
    let path = format!("{}/events", thread_path(thread));
    api.post::<Event>(&path, &NewEvent::Interrupt(Some(Interruption { input_id }))).await.map(drop)
}

fn show(api: &Api, threads: &[Thread]) -> std::io::Result<()> {
    terminal::list(api.json, threads, ["ID", "STATE", "AGENT", "ACTIVE", "TITLE"], |thread| {
        let state = match thread.state {
            _ if thread.open_permissions + thread.open_decisions > 0 => "asking",
            _ if thread.hold.is_some() => "on hold",
            _ if thread.busy => "working",
            state => state.as_str(),
        };
        let active = wording::time(thread.active_at);
        [thread.id.as_str(), state, thread.agent.as_str(), &active, &thread.title]
            .map(str::to_owned)
    })
}
