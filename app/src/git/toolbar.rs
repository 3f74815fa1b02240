//! The repository, its branch, and the way to its remote.

use leptos::prelude::*;
use ongoing_types::*;

use super::{
    Repo, clone,
    remote::{self, Direction},
};
use crate::{api, composer::chip, ui::*};

pub fn view(repo: Repo) -> AnyView {
    let (git, status) = (repo.git, repo.status);
    let name = Signal::stored((Icon::FOLDER, label(&repo.path.read_value()).to_owned()));
    let branch = Signal::derive(move || {
        let GitStatus { branch, commit, .. } = &*status.read();
        let detached = commit.as_deref().map(|commit| format!("Detached at {}", short(commit)));
        (Icon::GIT, branch.clone().or(detached).unwrap_or_default())
    });
    let distance = move || {
        let status = status.read();
        match (&status.upstream, status.ahead, status.behind) {
            (None, ..) if status.remote_url.is_some() && status.branch.is_some() => {
                "Not pushed yet".to_owned()
            }
            (None, ..) => String::new(),
            (_, 0, 0) => "Up to date".to_owned(),
            (_, ahead, 0) => format!("{ahead} ahead"),
            (_, 0, behind) => format!("{behind} behind"),
            (_, ahead, behind) => format!("{ahead} ahead, {behind} behind"),
        }
    };
    let actions = move || {
        let url = status.read().remote_url.clone().filter(|_| git.open.can_act.get())?;
        let app = git.github.get_value().and_then(|github| github.app);
        let on_github =
            url.contains("github.com") || app.is_some_and(|app| url.starts_with(&app.base_url));
        Some((
            button("small", "Pull", move || remote::transfer(repo, Direction::Pull)),
            button("small", "Push", move || remote::transfer(repo, Direction::Push)),
            on_github.then(|| button("small", "Pull request", move || remote::propose(repo))),
        ))
    };
    view! {
        <div class="toolbar">
            <div class="chips">
                {chip("Repository", name, Callback::new(move |()| repositories(repo)))}
                {chip("Branch", branch, Callback::new(move |()| branches(repo)))}
                <small class="distance" title=move || status.read().upstream.clone()>{dynamic(distance)}</small>
            </div>
            <div class="toolbar-actions">
                {dynamic(move || repo.task.busy.get().then(spinner))} {dynamic(actions)} {git.changes.button()}
            </div>
        </div>
    }
    .into_any()
}

pub fn short(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
}

fn label(repo: &str) -> &str {
    if repo == "." { "Workspace" } else { repo }
}

fn repositories(repo: Repo) -> Vec<MenuEntry> {
    let git = repo.git;
    let item = |path: String| {
        let (name, chosen) = (label(&path).to_owned(), path == *repo.path.read_value());
        MenuItem::new(&name, move || git.select(&path)).chosen(chosen).into()
    };
    let mut entries: Vec<MenuEntry> = git.repositories.get().into_iter().map(item).collect();
    if git.open.can_act.get() {
        let clone = MenuItem::new("Clone a repository…", move || clone::ask(git));
        entries.extend([MenuEntry::Separator, clone.icon(Icon::PLUS).into()]);
    }
    entries
}

fn branches(repo: Repo) -> Vec<MenuEntry> {
    let (all, can_act) = (repo.branches.get(), repo.git.open.can_act.get());
    let is_local = |name: &str| all.iter().any(|branch| !branch.remote && branch.name == name);
    let is_twin = |branch: &GitBranch| branch.name.split_once('/').is_some_and(|it| is_local(it.1));
    let mut entries = Vec::new();
    if can_act {
        let create = MenuItem::new("New branch…", move || create_branch(repo));
        entries.extend([create.icon(Icon::PLUS).into(), MenuEntry::Separator]);
    }
    for branch in all.iter().filter(|branch| !(branch.remote && is_twin(branch))) {
        let checkout = GitCheckout { repo: repo.name(), reference: branch.name.clone() };
        let switch = move || {
            let call = api::git_checkout(repo.thread(), checkout.clone());
            repo.task.run(call, move |status| repo.changed(status));
        };
        entries.push(if can_act {
            MenuItem::new(&branch.name, switch).chosen(branch.current).into()
        } else {
            MenuEntry::Note(branch.name.clone())
        });
    }
    entries
}

fn create_branch(repo: Repo) {
    let dialogs = repo.git.ui.dialogs;
    dialogs.open("New branch", move || {
        let task = Task::default();
        let submit = move |values: Values| {
            let branch = NewGitBranch { repo: repo.name(), name: values.text("name"), ..Default::default() };
            task.run(api::create_git_branch(repo.thread(), branch), move |status| {
                dialogs.close();
                repo.changed(status);
            });
        };
        view! {
            <Form task submit label="Create branch" cancellable=true>
                <Field label="Name" name="name" required=true hint="It starts from the current commit, and keeps your changes." />
            </Form>
        }
        .into_any()
    });
}
