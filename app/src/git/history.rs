//! The branch's commits, each of which opens to what it changed.

use leptos::prelude::*;
use ongoing_types::*;

use super::{
    Repo,
    changes::{file_diff, file_row, note, omitted, row},
    toolbar::short,
};
use crate::{api, transcript::disclosure, ui::*};

const PAGE: u32 = 30;

pub fn view(repo: Repo) -> AnyView {
    keyed(repo.head(), move |head| {
        if head.is_empty() {
            return note("No commits yet. The first one starts the history.".to_owned());
        }
        view! { <div class="git-list">{page(repo, head, None)}</div> }.into_any()
    })
}

/// Ends with a button that turns into the next page.
fn page(repo: Repo, head: String, cursor: Option<String>) -> AnyView {
    let (reference, limit) = (Some(head.clone()), Some(PAGE));
    let query = GitLogQuery { repo: repo.name(), reference, path: None, cursor, limit };
    let show = move |commits: Page<GitCommit>| {
        let (head, wanted) = (head.clone(), RwSignal::new(String::new()));
        let more = commits.next_cursor.map(|next| {
            keyed(wanted.into(), move |cursor| {
                if !cursor.is_empty() {
                    return page(repo, head.clone(), Some(cursor));
                }
                let next = next.clone();
                button("quiet small", "Show earlier commits", move || wanted.set(next.clone()))
            })
        });
        (commits.items.into_iter().map(|it| commit(repo, it)).collect_view(), more).into_any()
    };
    loaded(move || api::get_git_log(repo.thread(), query.clone()), show)
}

fn commit(repo: Repo, commit: GitCommit) -> AnyView {
    let (subject, body) = commit.message.split_once('\n').unwrap_or((&commit.message, ""));
    let line = view! {
        <span class="git-subject">
            {subject.to_owned()} " "
            <small>{commit.author_name} " · " {local_time(commit.authored_at)}</small>
        </span>
        " "
        <small class="mono">{short(&commit.id).to_owned()}</small>
    };
    let body = body.trim().to_owned();
    let query = GitDiffQuery { repo: repo.name(), path: None, commit: Some(commit.id) };
    let details = move || {
        let query = query.clone();
        let changed = loaded(move || api::get_git_diff(repo.thread(), query.clone()), files);
        ((!body.is_empty()).then(|| note(body.clone())), changed).into_any()
    };
    row(().into_any(), disclosure(line.into_any(), details))
}

fn files(diff: GitDiff) -> AnyView {
    if diff.files.is_empty() {
        return note("It changed no files.".to_owned());
    }
    let omitted = omitted(diff.files.len(), diff.total_files);
    let file = |file: GitFileDiff| {
        let (path, old_path) = (file.path.clone(), file.old_path.clone());
        let change = GitChange { path, old_path, status: file.status };
        file_row(&change, ().into_any(), move || file_diff(&file))
    };
    let files = diff.files.into_iter().map(file).collect_view();
    view! { <div class="git-list">{files}</div> {omitted} }.into_any()
}
