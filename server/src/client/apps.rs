//! `ongoing apps`.

use std::time::Duration;

use anyhow::{Context, Result};
use ongoing_types::*;

use super::{
    Status,
    api::{Api, thread_path},
    arguments::named,
    terminal,
    watch::{Until, Watch},
    wording,
};

const LOOK_EVERY: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Apps {
    #[command(subcommand)]
    action: Option<Action>,
    /// Only this thread's apps, in place of all of the organization's
    #[arg(long, global = true, value_name = "ID")]
    thread: Option<ThreadId>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Lists apps (the default)
    List,
    /// Runs an app now, shows the work, and exits with 0 if the run is ok and otherwise 1
    Run {
        /// Its name or id
        app: String,
        /// Prints the run's id and leaves
        #[arg(long)]
        detach: bool,
    },
    /// Starts no more runs of an app, except by hand
    Pause {
        /// Its name or id
        app: String,
    },
    /// Makes a paused or failed app active again
    Resume {
        /// Its name or id
        app: String,
    },
    /// Lists an app's runs, the newest first
    Runs {
        /// Its name or id
        app: String,
        /// At most so many
        #[arg(long, value_name = "COUNT", default_value_t = 20)]
        limit: usize,
    },
}

impl Apps {
    pub async fn run(self, api: &Api) -> Result<Status> {
        let apps: Vec<App> = match &self.thread {
            Some(thread) => {
                api.get::<Page<_>>(&format!("{}/apps", thread_path(thread))).await?.items
            }
            None => api.list("agents/apps", usize::MAX).await?,
        };
        let find = |name: &str| named("app", name, apps.clone(), |it| (it.id.as_str(), &it.name));
        let act = async |name: &str, action| api.post(&path(&find(name)?, action), &Empty {}).await;
        match self.action.unwrap_or(Action::List) {
            Action::List => show(api, &apps)?,
            Action::Run { app, detach } => return run(api, &find(&app)?, detach).await,
            Action::Pause { app } => show(api, &[act(&app, "pause").await?])?,
            Action::Resume { app } => show(api, &[act(&app, "resume").await?])?,
            Action::Runs { app, limit } => {
                show_runs(api, &api.list(&path(&find(&app)?, "runs"), limit).await?)?
            }
        }
        Ok(Status::Completed)
    }
}

async fn run(api: &Api, app: &App, detach: bool) -> Result<Status> {
    let Thread { last_seq, .. } = api.get(&thread_path(&app.thread_id)).await?;
    let accepted: Accepted = api.post(&path(app, "run"), &Empty {}).await?;
    let run = accepted.run_id.clone().context("no run was queued")?;
    if detach {
        if api.json { terminal::json(&accepted) } else { terminal::line(run.as_str()) }?;
        return Ok(Status::Completed);
    }
    let mut watch =
        Watch::new(api, &app.thread_id, last_seq, last_seq, Until::RunResult(run.clone()));
    tokio::select! {
        status = watch.finish() => status,
        status = until_dropped(api, app, &run) => status,
    }
}

/// A run that never starts, as when its app is deleted, leaves no event.
async fn until_dropped(api: &Api, app: &App, run: &RunId) -> Result<Status> {
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let runs: Vec<AppRun> = api.list(&path(app, "runs"), 100).await?;
        let is_over = |it: &AppRun| !matches!(it.status, RunStatus::Queued | RunStatus::Running);
        if let Some(run) = runs.iter().find(|it| it.id == *run && it.seq.is_none() && is_over(it)) {
            terminal::note(format!(
                "The run never started. {}",
                run.summary.as_deref().unwrap_or("")
            ));
            return Ok(Status::Failed);
        }
    }
}

fn path(app: &App, action: &str) -> String {
    format!("{}/apps/{}/{action}", thread_path(&app.thread_id), app.id)
}

fn show(api: &Api, apps: &[App]) -> std::io::Result<()> {
    terminal::list(api.json, apps, ["ID", "NAME", "STATE", "NEXT RUN", "URL"], |app| {
        let next_run = app.next_run_at.map_or("-".to_owned(), wording::time);
        let url = app.url.as_deref().unwrap_or("-");
        [app.id.as_str(), &app.name, app.state.as_str(), &next_run, url].map(str::to_owned)
    })
}

fn show_runs(api: &Api, runs: &[AppRun]) -> std::io::Result<()> {
    terminal::list(api.json, runs, ["ID", "DUE", "TRIGGER", "STATUS", "SUMMARY"], |run| {
        let due = wording::time(run.due_at);
        let summary = wording::gist(run.summary.as_deref().unwrap_or_default());
        [run.id.as_str(), &due, run.trigger.as_str(), run.status.as_str(), &summary]
            .map(str::to_owned)
    })
}
