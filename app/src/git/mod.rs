//! The Git tab: the workspace's repositories, and what a person does with them.

pub mod changes;

mod clone;
mod history;
mod remote;
mod toolbar;

pub use clone::first_clone;
use leptos::prelude::*;
use ongoing_types::*;

use crate::{
    api, deferred,
    files::{Changes, files_path, tab_path},
    thread::{OpenThread, tabs::Tab},
    ui::*,
};

pub const TAB: Tab = Tab {
    slug: "git",
    title: "Git",
    icon: Icon::GIT,
    offered: |_| true,
    badge: |_| 0,
    view: deferred::git_tab,
};

pub fn tab(open: OpenThread) -> AnyView {
    let git = Git {
        open,
        ui: Ui::get(),
        id: StoredValue::new(open.id()),
        changes: Changes::of(open),
        repositories: RwSignal::default(),
        github: StoredValue::default(),
        file: query_value("/git", "file"),
    };
    let wanted = query_value("/git", "repo");
    let current = Signal::derive(move || {
        choose(&git.repositories.read(), &wanted.read(), &git.file.read()).to_owned()
    });
    let load = move || {
        git.changes.track();
        let id = git.id.get_value();
        async move {
            let (page, github) = futures::join!(api::list_git_repositories(id), api::get_github());
            git.github.set_value(github.ok());
            git.repositories.set(page?.items.into_iter().map(|it| it.path).collect());
            Ok(())
        }
    };
    let show = move |path: String| {
        if path.is_empty() { dynamic(move || nothing(git)) } else { repository(git, path) }
    };
    let content = loaded(load, move |()| keyed(current, show));
    view! { <div class="git tool">{content}</div> }.into_any()
}

/// Shows the repository that holds a file of the workspace, with that file's changes open.
pub fn changes_path(thread: &ThreadId, file: &str) -> String {
    tab_path(thread, "git", "file", file)
}

/// The tab, for each of its parts.
#[derive(Clone, Copy)]
struct Git {
    open: OpenThread,
    ui: Ui,
    id: StoredValue<ThreadId>,
    changes: Changes,
    repositories: RwSignal<Vec<String>>,
    github: StoredValue<Option<GitHubStatus>>,
    /// The file of the workspace that a link asked for.
    file: Memo<String>,
}

impl Git {
    fn select(self, repo: &str) {
        self.open.workspace.go(&tab_path(&self.id.read_value(), "git", "repo", repo));
    }
}

/// The repository that is shown.
#[derive(Clone, Copy)]
struct Repo {
    git: Git,
    path: StoredValue<String>,
    status: RwSignal<GitStatus>,
    branches: RwSignal<Vec<GitBranch>>,
    /// What the toolbar started last.
    task: Task,
    pull_request: RwSignal<Option<PullRequest>>,
}

impl Repo {
    fn thread(self) -> ThreadId {
        self.git.id.get_value()
    }

    fn name(self) -> Option<String> {
        Some(self.path.get_value())
    }

    /// The current commit. Empty before the first.
    fn head(self) -> Signal<String> {
        Signal::derive(move || self.status.read().commit.clone().unwrap_or_default())
    }

    /// Takes what an operation answered.
    fn changed(self, status: GitStatus) {
        self.status.try_set(status);
        self.task.error.try_set(None);
        self.git.changes.notify();
    }
}

fn nothing(git: Git) -> AnyView {
    let file = git.file.get();
    if !file.is_empty() {
        let href = files_path(&git.id.read_value(), &file);
        let link = view! { <a class="button" href=href>"Open it in the Files tab"</a> };
        let advice = "The chat has each turn’s changes, at the end of the turn.";
        return empty_state(
            Icon::GIT,
            "This file is in no repository",
            advice,
            Some(link.into_any()),
        );
    }
    let action = move || {
        git.open
            .can_act
            .get()
            .then(|| button("primary", "Clone a repository", move || clone::ask(git)))
    };
    let advice = "Repositories that are cloned or made in the workspace show here.";
    empty_state(Icon::GIT, "No repositories yet", advice, Some(action.into_any()))
}

fn repository(git: Git, path: String) -> AnyView {
    let repo = Repo {
        git,
        path: StoredValue::new(path),
        status: RwSignal::default(),
        branches: RwSignal::default(),
        task: Task::default(),
        pull_request: RwSignal::default(),
    };
    let load = move || {
        git.changes.track();
        let (id, query) = (repo.thread(), GitQuery { repo: repo.name() });
        async move {
            let (status, branches) = futures::join!(
                api::get_git_status(id.clone(), query.clone()),
                api::list_git_branches(id, query)
            );
            repo.status.set(status?);
            repo.branches.set(branches?.items);
            Ok(())
        }
    };
    let body = move |()| {
        view! {
            <div class="git-body">
                <div class="column">
                    {dynamic(move || remote::outcome(repo))}
                    <h2>"Changes"</h2>
                    {changes::view(repo)}
                    <h2>"History"</h2>
                    {history::view(repo)}
                </div>
            </div>
        }
        .into_any()
    };
    (toolbar::view(repo), loaded(load, body)).into_any()
}

/// The one that is wanted, or the innermost that holds `file`, or the first.
fn choose<'a>(repositories: &'a [String], wanted: &str, file: &str) -> &'a str {
    let holding = repositories.iter().filter(|repo| within(repo, file).is_some());
    let holding = holding.min_by_key(|repo| within(repo, file).map(str::len));
    let wanted = repositories.iter().find(|repo| *repo == wanted);
    wanted.or(holding).or(repositories.first()).map_or("", String::as_str)
}

/// A path of the workspace, as the repository knows it.
fn within<'a>(repo: &str, file: &'a str) -> Option<&'a str> {
    if repo == "." { Some(file) } else { file.strip_prefix(repo)?.strip_prefix('/') }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_leads_to_the_innermost_repository() {
        let all = [".", "a", "a/b", "ab"].map(str::to_owned);
        let files = ["x", "a/x", "a/b/x", "ab/x", "abc/x"];
        assert_eq!(files.map(|file| choose(&all, "", file)), [".", "a", "a/b", "ab", "."]);
        assert_eq!(choose(&all, "ab", "a/x"), "ab");
        assert_eq!(choose(&all[1..], "gone", ""), "a");
        assert_eq!(choose(&[], "a", ""), "");
    }
}
