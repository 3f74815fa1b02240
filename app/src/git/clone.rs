//! Cloning: from an address, or from among the GitHub App's repositories.

use leptos::{prelude::*, task::spawn_local};
use ongoing_types::*;

use super::{Git, remote::token_fields};
use crate::{api, ui::*};

/// The body of the first page's dialog, which makes the thread that it clones in.
pub fn first_clone(new: Memo<NewThread>, enter: Callback<Thread>) -> AnyView {
    let (Ui { toasts, dialogs, .. }, task) = (Ui::get(), Task::default());
    // Another attempt uses the same thread, and giving up removes it.
    let made = StoredValue::new(None::<Thread>);
    on_cleanup(move || {
        if let Some(unused) = made.try_get_value().flatten() {
            spawn_local(async { _ = api::delete_thread(unused.id).await });
        }
    });
    let start = Callback::new(move |clone: GitClone| {
        let (earlier, new) = (made.get_value(), new.get_untracked());
        let call = async move {
            let thread = match earlier {
                Some(thread) => thread,
                None => api::create_thread(new).await?,
            };
            made.try_set_value(Some(thread.clone()));
            Ok((api::git_clone(thread.id.clone(), clone).await?, thread))
        };
        task.run(call, move |(status, thread)| {
            made.set_value(None);
            toasts.say(&format!("Cloned into the folder “{}”.", status.repo));
            enter.run(thread);
        });
    });
    loaded(api::get_github, move |github| {
        dialogs.focus();
        form(Some(github), task, start)
    })
}

pub(super) fn ask(git: Git) {
    git.ui.dialogs.open("Clone a repository", move || in_tab(git));
}

fn in_tab(git: Git) -> AnyView {
    let task = Task::default();
    let start = Callback::new(move |clone: GitClone| {
        let call = api::git_clone(git.id.get_value(), clone);
        // The list follows even if the dialog was closed meanwhile.
        let call = async move { call.await.inspect(|_| git.changes.notify()) };
        task.run(call, move |status| {
            git.ui.dialogs.close();
            git.select(&status.repo);
        });
    });
    form(git.github.get_value(), task, start)
}

fn form(github: Option<GitHubStatus>, task: Task, start: Callback<GitClone>) -> AnyView {
    let submit = move |values: Values| {
        start.run(GitClone {
            url: values.text("url"),
            path: values.optional("path"),
            branch: None,
            token: values.optional("token"),
            username: values.optional("username"),
        });
    };
    let has_app = github.is_some_and(|github| !github.installations.is_empty());
    view! {
        {has_app.then(|| picker(start))}
        <Form task submit label="Clone" cancellable=true>
            <Field label="Address" name="url" kind="url" placeholder="https://example.com/team/project.git" required=true />
            <Field label="Folder" name="path" placeholder="The repository’s name" />
            {token_fields(false)}
        </Form>
    }
    .into_any()
}

fn picker(start: Callback<GitClone>) -> AnyView {
    let search = RwSignal::new(String::new());
    let load = move || {
        let search = Some(search.get()).filter(|text| !text.is_empty());
        api::list_github_repositories(GitHubRepositoryQuery {
            search,
            cursor: None,
            limit: Some(50),
        })
    };
    let choice = move |repository: GitHubRepository| {
        let clone = GitClone { url: repository.clone_url, ..Default::default() };
        view! {
            <button type="button" class="menu-item" on:click=move |_| start.run(clone.clone())>
                <span>{repository.full_name} " " <small>{repository.description}</small></span>
                {repository.private.then(|| badge(Tone::Neutral, "Private"))}
            </button>
        }
    };
    let show = move |page: Page<GitHubRepository>| {
        let note = match (page.items.is_empty(), page.next_cursor) {
            (true, _) => Some("None match. An admin chooses the app’s repositories on GitHub."),
            (_, more) => more.map(|_| "Search to find the others."),
        };
        let note = note.map(|note| view! { <p class="menu-note">{note}</p> });
        (page.items.into_iter().map(choice).collect_view(), note).into_any()
    };
    view! {
        <div class="field">
            <label>
                <span>"From GitHub"</span>
                <input type="search" placeholder="Search" on:input=move |event| search.set(event_target_value(&event)) />
            </label>
            <div class="repositories">{loaded(load, show)}</div>
            <small>"The project’s agents may then read and write that repository."</small>
        </div>
        <p class="aside clone-divider">"or from any host"</p>
    }
    .into_any()
}
