//! Pulling, pushing and pull requests, and what to do when they fail.

use leptos::prelude::*;
use ongoing_types::*;

use super::Repo;
use crate::{api, ui::*, workspace::thread_path};

#[derive(Clone, Copy)]
pub enum Direction {
    Pull,
    Push,
}

/// Asks if the remote wants a token, or if the server wants its address confirmed.
pub fn transfer(repo: Repo, direction: Direction) {
    let call = run(repo, direction, GitTransfer::default());
    let call = async move {
        match call.await {
            Err(error) if error.code == ErrorCode::CredentialsRefused => Ok(Some(true)),
            Err(error) if error.field.as_deref() == Some("url") => Ok(Some(false)),
            other => other.map(|()| None),
        }
    };
    repo.task.run(call, move |needs_token| {
        let Some(required) = needs_token else { return };
        let title = if required { "The remote asks for a token" } else { "Check the address" };
        repo.git.ui.dialogs.open(title, move || token_form(repo, direction, required));
    });
}

/// The fields go with their form, so the token is kept nowhere.
pub fn token_fields(required: bool) -> AnyView {
    let hint = if required {
        "It serves this one operation, and is never stored."
    } else {
        "Only for a private repository. It serves this one operation, and is never stored."
    };
    view! {
        <Field label="Access token" name="token" kind="password" autocomplete="one-time-code" required hint=hint />
        <Field label="User name" name="username" placeholder="Most hosts need none" />
    }
    .into_any()
}

pub fn propose(repo: Repo) {
    let dialogs = repo.git.ui.dialogs;
    dialogs.open("Open a pull request", move || {
        let task = Task::default();
        let submit = move |values: Values| {
            let request = NewPullRequest {
                repo: repo.name(),
                title: values.text("title"),
                body: values.optional("body"),
                base: values.optional("base"),
                branch: None,
                draft: Some(values.has("draft")),
            };
            task.run(api::create_pull_request(repo.thread(), request), move |opened| {
                dialogs.close();
                repo.pull_request.try_set(Some(opened));
                repo.git.changes.notify();
            });
        };
        view! {
            <Form task submit label="Push and open" cancellable=true>
                <Field label="Title" name="title" required=true />
                {text_area("Description", "body", "", None)}
                <Field label="Merge into" name="base" placeholder="The default branch" />
                {checkbox("Draft", "draft", "It cannot be merged until it is marked as ready.", false)}
            </Form>
        }
        .into_any()
    });
}

/// How the last operation ended, with the next step.
pub fn outcome(repo: Repo) -> AnyView {
    let ask_agent = move |task: &'static str| {
        let open = repo.git.open;
        let ask = move || {
            open.send(format!("In the repository `{}`, {task}", repo.path.read_value()));
            repo.task.error.set(None);
            open.workspace.go(&thread_path(&repo.thread()));
        };
        open.can_act.get().then(|| button("small", "Ask the agent to resolve it", ask))
    };
    if let Some(error) = repo.task.error.get() {
        let next = match error.code {
            ErrorCode::PushRejected => {
                Some(button("small", "Pull now", move || transfer(repo, Direction::Pull)))
            }
            ErrorCode::MergeConflict => {
                ask_agent("merge the fetched upstream branch and resolve the conflicts.")
            }
            _ => None,
        };
        return notice(Tone::Danger, error.message, next);
    }
    let conflicts = repo.status.read().conflicts.len();
    if conflicts > 0 {
        let text = format!(
            "Conflicts in {} must be resolved before the next commit.",
            format::count(conflicts, "file")
        );
        return notice(Tone::Warning, text, ask_agent("resolve the conflicts."));
    }
    let opened =
        repo.pull_request.get().map(|PullRequest { number, url, title, created, .. }| {
            let text = format!(
                "Pull request #{number} {} open: {title}",
                if created { "is" } else { "was already" }
            );
            notice(Tone::Good, text, Some(outside_link("button small", "View on GitHub", url)))
        });
    opened.into_any()
}

/// The agent can change a remote, so the token is bound to the address that is shown here.
fn token_form(repo: Repo, direction: Direction, required: bool) -> AnyView {
    let (task, dialogs, status) = (Task::default(), repo.git.ui.dialogs, repo.status.get());
    let (label, way, url) = match direction {
        Direction::Pull => ("Pull", "from", status.pull_url),
        Direction::Push => ("Push", "to", status.remote_url),
    };
    let address = format!("{label} {way} {}", url.as_deref().unwrap_or("the remote"));
    let submit = move |values: Values| {
        let (token, username) = (values.optional("token"), values.optional("username"));
        let credentials = GitTransfer { url: url.clone(), token, username, ..Default::default() };
        let call = run(repo, direction, credentials);
        // Only a refused token can be set right in here.
        let call = async move {
            match call.await {
                Err(error) if error.code == ErrorCode::CredentialsRefused => Err(error.at("token")),
                other => Ok(other.err()),
            }
        };
        task.run(call, move |failure| {
            dialogs.close();
            repo.task.error.try_set(failure);
        });
    };
    view! {
        <Form task submit label cancellable=true>
            {notice(Tone::Neutral, address, None)}
            {token_fields(required)}
        </Form>
    }
    .into_any()
}

fn run(
    repo: Repo,
    direction: Direction,
    credentials: GitTransfer,
) -> impl Future<Output = Result<(), ApiError>> {
    let (thread, transfer) = (repo.thread(), GitTransfer { repo: repo.name(), ..credentials });
    async move {
        let (answer, done) = match direction {
            Direction::Pull => (api::git_pull(thread, transfer).await, "Pulled."),
            Direction::Push => (api::git_push(thread, transfer).await, "Pushed."),
        };
        // A pull that fails has still fetched, which changes how far behind the branch is.
        repo.changed(answer.inspect_err(|_| repo.git.changes.notify())?);
        repo.git.ui.toasts.say(done);
        Ok(())
    }
}
