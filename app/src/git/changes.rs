//! What is not committed yet, and the form that commits it.

use leptos::prelude::*;
use ongoing_types::*;

use super::{Repo, toolbar::short, within};
use crate::{
    api,
    browser::{self, storage},
    text::{diff, reveal_hidden},
    transcript::disclosure,
    ui::*,
};

pub(super) fn view(repo: Repo) -> AnyView {
    let is_clean = Signal::derive(move || repo.status.read().files.is_empty().to_string());
    keyed(is_clean, move |is_clean| match is_clean.as_str() {
        "true" => note("Nothing to commit. What you or the agent change shows here.".to_owned()),
        _ => changed_files(repo),
    })
}

/// One file's line, which opens to `details`.
pub fn file_row(
    change: &GitChange,
    lead: AnyView,
    details: impl Fn() -> AnyView + Send + Sync + 'static,
) -> AnyView {
    let (tone, word) = match change.status {
        GitChangeKind::Added | GitChangeKind::Untracked => (Tone::Good, "New"),
        GitChangeKind::Modified => (Tone::Neutral, "Modified"),
        GitChangeKind::Renamed => (Tone::Neutral, "Renamed"),
        GitChangeKind::Deleted => (Tone::Danger, "Deleted"),
        GitChangeKind::Conflicted => (Tone::Warning, "Conflict"),
    };
    let from = change.old_path.as_ref().map(|old| format!("{old} → ")).unwrap_or_default();
    let name = reveal_hidden(&(from + &change.path));
    let line = view! { <span class="mono git-subject">{name}</span> " " {badge(tone, word)} };
    row(lead, disclosure(line.into_any(), details))
}

pub fn row(lead: AnyView, content: AnyView) -> AnyView {
    view! { <div class="git-row">{lead} {content}</div> }.into_any()
}

pub fn file_diff(file: &GitFileDiff) -> AnyView {
    if file.diff.is_empty() && !file.truncated {
        return note(
            if file.binary { "This file is not text." } else { "No lines changed." }.to_owned(),
        );
    }
    let cut = file.truncated.then(|| note("The rest of this diff is too long to show.".to_owned()));
    view! { <div class="code"><pre class="diff" tabindex="0" inner_html=diff::to_html(&file.diff)></pre></div> {cut} }
        .into_any()
}

/// Says so if a list holds fewer files than there are.
pub fn omitted(shown: usize, total: u32) -> Option<AnyView> {
    (shown < total as usize).then(|| note(format!("These are the first {shown} of {total} files.")))
}

pub fn note(text: String) -> AnyView {
    view! { <p class="git-note">{text}</p> }.into_any()
}

fn changed_files(repo: Repo) -> AnyView {
    let (status, can_act) = (repo.status, repo.git.open.can_act);
    let left_out = RwSignal::new(Vec::<String>::new());
    let row = move |change: GitChange| {
        let path = StoredValue::new(change.path.clone());
        let toggle = move |event: leptos::ev::Event| {
            let mut left_out = left_out.write();
            left_out.retain(|other| *other != *path.read_value());
            left_out.extend((!event_target_checked(&event)).then(|| path.get_value()));
        };
        let include = view! {
            <input
                type="checkbox"
                aria-label=format!("Include {}", change.path)
                checked=!left_out.read_untracked().contains(&change.path)
                hidden=move || !can_act.get()
                data-path=change.path.clone()
                on:change=toggle
            />
        };
        file_row(&change, include.into_any(), move || uncommitted(repo, path.get_value()))
    };
    Effect::new(move |_| {
        let file = repo.git.file.get();
        let path = within(&repo.path.read_value(), &file)?.to_owned();
        request_animation_frame(move || _ = unfold(&path));
        Some(())
    });
    let key = |change: &GitChange| (change.path.clone(), change.status.as_str());
    view! {
        <div class="git-list">
            {each(move || status.read().files.clone(), key, row)}
        </div>
        {dynamic(move || status.with(|status| omitted(status.files.len(), status.total_files)))}
        {dynamic(move || can_act.get().then(|| keyed(repo.head(), move |_| commit_form(repo, left_out))))}
    }
    .into_any()
}

fn unfold(path: &str) -> Option<()> {
    let boxes = browser::find_all(&document().body()?.into(), ".git [data-path]");
    let found = boxes.iter().find(|it| it.get_attribute("data-path").as_deref() == Some(path))?;
    let line = browser::find(&found.parent_element()?, "[aria-expanded=false]")?;
    line.click();
    line.focus().ok()
}

fn uncommitted(repo: Repo, path: String) -> AnyView {
    let load = move || {
        repo.git.changes.track();
        let query = GitDiffQuery { repo: repo.name(), path: Some(path.clone()), commit: None };
        api::get_git_diff(repo.thread(), query)
    };
    loaded(load, |diff| diff.files.iter().map(file_diff).collect_view().into_any())
}

fn commit_form(repo: Repo, left_out: RwSignal<Vec<String>>) -> AnyView {
    let task = Task::default();
    // A half-written message outlasts a visit to another tab, and a commit of the agent's.
    let key = StoredValue::new(format!("commit.{}.{}", repo.thread(), repo.path.read_value()));
    let submit = move |values: Values| {
        let (files, left_out) = (repo.status.get_untracked().files, left_out.get_untracked());
        let all = files.len();
        let chosen: Vec<_> = files.into_iter().filter(|it| !left_out.contains(&it.path)).collect();
        if chosen.is_empty() {
            let refusal = ErrorCode::NothingToCommit.because("Tick at least one file to commit.");
            return task.error.set(Some(refusal));
        }
        let paths = (chosen.len() < all).then(|| {
            chosen.into_iter().flat_map(|it| it.old_path.into_iter().chain([it.path])).collect()
        });
        let commit = NewGitCommit { repo: repo.name(), message: values.text("message"), paths };
        task.run(api::git_commit(repo.thread(), commit), move |commit| {
            storage::set(&key.read_value(), "");
            repo.git.ui.toasts.say(&format!("Committed {}.", short(&commit.id)));
            repo.task.error.set(None);
            repo.git.changes.notify();
        });
    };
    let stored = storage::get(&key.read_value()).unwrap_or_default();
    let save = move |event| storage::set(&key.read_value(), &event_target_value(&event));
    view! {
        <Form task submit label="Commit">
            <div on:input=save>{text_area("Commit message", "message", &stored, None)}</div>
        </Form>
    }
    .into_any()
}
