//! The workspace as a tree. A folder is listed when it is opened, a page at a time.

use leptos::{ev::KeyboardEvent, prelude::*, task::spawn_local};
use ongoing_types::*;
use wasm_bindgen::JsCast;

use super::{Changes, file_icon, files_path, folder_of};
use crate::{api, browser, text::reveal_hidden, ui::*};

const PAGE: usize = 200;

#[derive(Clone, Copy)]
pub struct Tree {
    thread: StoredValue<ThreadId>,
    /// The open folders.
    folders: RwSignal<Vec<Folder>>,
    /// Counts listings, so that a late answer does not replace a newer one.
    listings: StoredValue<u32>,
}

#[derive(Default)]
struct Folder {
    path: String,
    entries: Vec<FileEntry>,
    has_more: bool,
    /// The one that is awaited.
    listing: Option<u32>,
    /// None until it has been listed.
    outcome: Option<Result<(), String>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Row {
    /// Of the entry, or of the folder that the row tells of.
    path: String,
    label: String,
    level: usize,
    kind: &'static str,
}

impl Tree {
    /// It opens the folders that lead to `wanted`.
    pub fn new(thread: ThreadId, wanted: Memo<String>, changes: Changes) -> Self {
        let (folders, listings) = (RwSignal::default(), StoredValue::default());
        let tree = Self { thread: StoredValue::new(thread), folders, listings };
        effect(move || {
            changes.track();
            let open: Vec<_> = folders.read_untracked().iter().map(|it| it.path.clone()).collect();
            open.iter().for_each(|path| tree.list(path, 0));
        });
        effect(move || {
            let wanted = wanted.get();
            let ends = [0].into_iter().chain(wanted.match_indices('/').map(|(end, _)| end));
            ends.for_each(|end| untrack(|| tree.open(&wanted[..end])));
        });
        tree
    }

    /// None while the folder that would hold it is being listed.
    pub fn find(self, path: &str) -> Option<Option<FileEntry>> {
        let folders = self.folders.read();
        let folder =
            folders.iter().find(|it| it.path == folder_of(path) && it.outcome.is_some())?;
        let entry = folder.entries.iter().find(|entry| entry.path == path).cloned();
        (entry.is_some() || folder.listing.is_none()).then_some(entry)
    }

    /// Also closes the folders in it.
    pub fn close(self, path: &str) {
        let inside = format!("{path}/");
        let stays = |folder: &Folder| folder.path != path && !folder.path.starts_with(&inside);
        self.folders.try_update(|folders| folders.retain(stays));
    }

    pub fn view(self, selected: Memo<String>) -> AnyView {
        let rows = Memo::new(move |_| {
            let mut rows = Vec::new();
            flatten(&self.folders.read(), "", 1, &mut rows);
            rows
        });
        // The one row that Tab reaches.
        let stop = Memo::new(move |_| {
            let (rows, selected) = (rows.read(), selected.read());
            rows.iter().find(|row| row.path == *selected).or(rows.first()).cloned()
        });
        let row = move |row| self.row(row, selected, stop);
        view! {
            <div class="tree" role="tree" aria-label="Workspace" on:keydown=|event| _ = move_focus(&event)>
                {each(move || rows.get(), Row::clone, row)}
            </div>
        }
        .into_any()
    }

    fn row(self, row: Row, selected: Memo<String>, stop: Memo<Option<Row>>) -> AnyView {
        let Row { path, label, level, kind } = row.clone();
        let (is_folder, is_entry) = (kind == "folder", matches!(kind, "folder" | "file"));
        let symbol = match kind {
            "folder" => (icon(Icon::CHEVRON_RIGHT), icon(Icon::FOLDER)).into_any(),
            "file" => icon(file_icon(&path)),
            "listing" => spinner(),
            _ => ().into_any(),
        };
        let href = files_path(&self.thread.read_value(), &path);
        let path = StoredValue::new(path);
        let is_open = move || self.is_open(&path.read_value());
        let press = move |event: leptos::ev::MouseEvent| {
            let path = path.get_value();
            if !is_entry {
                event.prevent_default();
                // This row is about to go, and the focus would go with it.
                let above =
                    browser::closest(&event, "a").and_then(|it| it.previous_element_sibling());
                _ = above.map(|row| row.unchecked_into::<web_sys::HtmlElement>().focus());
                self.list(&path, if kind == "more" { PAGE } else { 0 });
            } else if is_folder && is_open() {
                self.close(&path);
            } else if is_folder {
                self.open(&path);
            }
        };
        view! {
            <a
                class=format!("tree-row {kind}")
                role="treeitem"
                href=href
                style=format!("--level:{level}")
                aria-expanded=move || is_folder.then(|| is_open().to_string())
                aria-selected=move || (is_entry && *selected.read() == *path.read_value()).to_string()
                tabindex=move || if stop.read().as_ref() == Some(&row) { "0" } else { "-1" }
                on:click=press
            >
                {symbol}
                <span class="truncate">{reveal_hidden(&label)}</span>
            </a>
        }
        .attr("aria-level", level.to_string())
        .into_any()
    }

    fn is_open(self, path: &str) -> bool {
        self.folders.read().iter().any(|folder| folder.path == path)
    }

    fn open(self, path: &str) {
        if !self.is_open(path) {
            self.folders.write().push(Folder { path: path.to_owned(), ..Folder::default() });
            self.list(path, 0);
        }
    }

    /// Lists as many entries as are shown, and `more`.
    fn list(self, path: &str, more: usize) {
        *self.listings.write_value() += 1;
        let (thread, path, listing) =
            (self.thread.get_value(), path.to_owned(), self.listings.get_value());
        let mut folders = self.folders.write_untracked();
        let Some(folder) = folders.iter_mut().find(|it| it.path == path) else { return };
        folder.listing = Some(listing);
        let wanted = folder.entries.len().max(PAGE) + more;
        spawn_local(async move {
            let answer = list_folder(&thread, &path, wanted).await;
            let Some(mut folders) = self.folders.try_write() else { return };
            if let Some(folder) = folders.iter_mut().find(|it| it.listing == Some(listing)) {
                folder.listing = None;
                let outcome = answer.map(|page| {
                    (folder.entries, folder.has_more) = (page.items, page.next_cursor.is_some());
                });
                folder.outcome = Some(outcome.map_err(|error| error.message));
            }
        });
    }
}

/// The first `wanted` entries.
pub async fn list_folder(
    thread: &ThreadId,
    path: &str,
    wanted: usize,
) -> Result<Page<FileEntry>, ApiError> {
    let (mut items, mut cursor) = (Vec::new(), None);
    loop {
        let limit = (wanted - items.len()).min(*limits::PAGE_ITEMS.end() as usize) as u32;
        let query = FileQuery { path: path.to_owned(), cursor, limit: Some(limit) };
        let page =
            api::list_files(thread.clone(), query).await.inspect_err(browser::sign_in_if_needed)?;
        items.extend(page.items);
        cursor = page.next_cursor;
        if cursor.is_none() || items.len() >= wanted {
            return Ok(Page { items, next_cursor: cursor });
        }
    }
}

fn flatten(folders: &[Folder], path: &str, level: usize, rows: &mut Vec<Row>) {
    let folder = folders.iter().find(|folder| folder.path == path);
    for entry in folder.iter().flat_map(|folder| &folder.entries) {
        let is_folder = entry.kind == FileKind::Folder;
        let kind = if is_folder { "folder" } else { "file" };
        rows.push(Row { path: entry.path.clone(), label: entry.name.clone(), level, kind });
        if is_folder && folders.iter().any(|open| open.path == entry.path) {
            flatten(folders, &entry.path, level + 1, rows);
        }
    }
    let (kind, label) = match folder.and_then(|folder| Some((folder, folder.outcome.as_ref()?))) {
        None => ("listing", "Loading…".to_owned()),
        Some((_, Err(cause))) => ("failed", format!("{cause} Press here to try again.")),
        Some((folder, _)) if folder.has_more => ("more", "Show more".to_owned()),
        Some((folder, _)) if folder.entries.is_empty() => ("none", "No files yet".to_owned()),
        Some(_) => return,
    };
    rows.push(Row { path: path.to_owned(), label, level, kind });
}

/// The keys of the ARIA tree pattern. Enter follows the row's link.
fn move_focus(event: &KeyboardEvent) -> Option<()> {
    let rows = browser::find_all(&browser::closest(event, ".tree")?, "a");
    let at = rows.iter().position(|row| row.matches(":focus") == Ok(true))?;
    let level = |at: usize| rows[at].get_attribute("aria-level")?.parse::<usize>().ok();
    let expanded = rows[at].get_attribute("aria-expanded");
    let next = match (event.key().as_str(), expanded.as_deref()) {
        _ if event.alt_key() || event.ctrl_key() || event.meta_key() => return None,
        ("ArrowRight", Some("false")) | ("ArrowLeft", Some("true")) | (" ", _) => {
            rows[at].click();
            at
        }
        ("ArrowDown", _) | ("ArrowRight", Some(_)) => at + 1,
        ("ArrowUp", _) => at.saturating_sub(1),
        ("ArrowLeft", _) => (0..at).rfind(|above| level(*above) < level(at))?,
        ("Home", _) => 0,
        ("End", _) => rows.len() - 1,
        _ => return None,
    };
    event.prevent_default();
    rows.get(next)?.focus().ok()
}
