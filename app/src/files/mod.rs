//! A thread's workspace in the browser: the Files tab, and the uploads that the composer shares
//! with it.

mod actions;
mod bindings;
mod pick;
mod preview;
mod raw;
mod tray;
mod tree;
mod uploads;

use leptos::prelude::*;
use ongoing_types::*;
pub use pick::{Take, pickers, take_drops, take_paste};
pub use raw::tab_path;
pub use tray::{attachments, tray, uploads};
use tree::Tree;
pub use uploads::Batch;

use crate::{
    api, browser, deferred,
    thread::{OpenThread, tabs::Tab},
    ui::*,
};

pub const TAB: Tab = Tab {
    slug: "files",
    title: "Files",
    icon: Icon::FOLDER,
    offered: |_| true,
    badge: |_| 0,
    view: deferred::files_tab,
};

pub fn tab(open: OpenThread) -> AnyView {
    let id = open.id();
    let (wanted, changes) = (query_value("/files", "path"), Changes::of(open));
    let path = Memo::new(move |_| wanted.read().trim_matches('/').to_owned());
    let tree = Tree::new(id.clone(), wanted, changes);
    let entry = Memo::new(move |_| tree.find(&path.read()));
    let (ui, id) = (Ui::get(), StoredValue::new(id));
    let files = Files { open, ui, id, path, entry, tree, changes };

    let take = Callback::new(move |picked| actions::upload(files, picked));
    let dropping = take_drops(
        move |event| open.can_act.get_untracked() && browser::closest(event, ".files").is_some(),
        take,
    );
    let uploads = Batch::files(&id.read_value());
    effect(move || {
        if uploads.take_arrived() {
            changes.notify();
        }
    });
    let size = loaded(
        move || {
            changes.track();
            api::measure_files(id.get_value())
        },
        |usage| format!("{} in the workspace", format::bytes(usage.workspace_bytes)).into_any(),
    );
    view! {
        <div class="files tool" class:dropping=dropping class:reading=move || !files.is_folder()>
            <div class="toolbar">
                <nav class="crumbs" aria-label="Path">{dynamic(move || crumbs(&id.read_value(), &path.read()))}</nav>
                {dynamic(move || actions::buttons(files, take))}
            </div>
            {tray(uploads)}
            <div class="files-body">
                <div class="files-side">{tree.view(path)} <div class="files-size">{size}</div></div>
                {preview::view(files)}
            </div>
        </div>
    }
    .into_any()
}

/// A `path` that ends with `/` has the tree open that folder.
pub fn files_path(thread: &ThreadId, path: &str) -> String {
    tab_path(thread, "files", "path", path)
}

/// Tells when the workspace may have changed: with a message, with the end of a turn, or by hand.
#[derive(Clone, Copy)]
pub struct Changes {
    activity: Memo<(bool, Timestamp)>,
    by_hand: Trigger,
}

impl Changes {
    pub fn of(open: OpenThread) -> Self {
        let activity = Memo::new(move |_| open.thread.with(|it| (it.busy, it.active_at)));
        Self { activity, by_hand: Trigger::new() }
    }

    pub fn track(self) {
        self.activity.with(|_| ());
        self.by_hand.track();
    }

    pub fn notify(self) {
        self.by_hand.notify();
    }

    pub fn button(self) -> AnyView {
        icon_button(Icon::REFRESH, "Refresh", move || self.notify())
    }
}

/// The tab, for each of its parts.
#[derive(Clone, Copy)]
struct Files {
    open: OpenThread,
    ui: Ui,
    id: StoredValue<ThreadId>,
    /// What is selected. The workspace itself is the empty path.
    path: Memo<String>,
    /// What the tree knows of it: nothing yet, that it is not listed, or its entry.
    entry: Memo<Option<Option<FileEntry>>>,
    tree: Tree,
    changes: Changes,
}

impl Files {
    fn is_folder(self) -> bool {
        let entry = self.entry.get().flatten();
        self.path.read().is_empty() || entry.is_some_and(|it| it.kind == FileKind::Folder)
    }

    fn select(self, path: &str) {
        if let Some(id) = self.id.try_get_value() {
            self.open.workspace.go(&files_path(&id, path));
        }
    }
}

fn crumbs(thread: &ThreadId, path: &str) -> AnyView {
    let ends =
        path.match_indices('/').map(|(end, _)| end).chain([path.len()]).filter(|end| *end > 0);
    let crumb = |end: usize| {
        let name = if end == 0 { "Workspace" } else { name_of(&path[..end]) };
        let current = (end == path.len()).then_some("location");
        view! { <a class="truncate" href=files_path(thread, &path[..end]) aria-current=current>{name.to_owned()}</a> }
    };
    [0].into_iter().chain(ends).map(crumb).collect_view().into_any()
}

fn file_icon(path: &str) -> Icon {
    if image_type(path).is_some() { Icon::IMAGE } else { Icon::FILE }
}

fn name_of(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}
