//! The ways in which a person hands over local files: a picker, a drop and a paste.

use std::rc::Rc;

use js_sys::Array;
use leptos::{ev, prelude::*, task::spawn_local};
use ongoing_types::limits::ATTACHMENTS;
use wasm_bindgen::JsCast;
use web_sys::{Event, HtmlElement};

use super::bindings::{Carrier, Entry, File, Item, Source, called_back};
use crate::{browser, ui::*};

#[derive(Clone)]
pub struct Picked {
    /// With the folders that it was picked in.
    pub path: String,
    /// None if the browser could not read it.
    pub file: Option<File>,
}

pub type Take = Callback<Vec<Picked>>;

/// The menu entries that open the browser's pickers.
pub fn pickers(take: Take) -> Vec<MenuEntry> {
    let item = |label, symbol, folder| {
        MenuItem::new(label, move || _ = open_picker(folder, take)).icon(symbol).into()
    };
    vec![item("Files…", Icon::FILE, false), item("A folder…", Icon::FOLDER, true)]
}

/// Takes the drops anywhere on the page that `wants` accepts. Says whether one is hovering.
pub fn take_drops(wants: impl Fn(&Event) -> bool + 'static, take: Take) -> RwSignal<bool> {
    listen_for_drops(Rc::new(wants), take)
}

pub fn take_paste(event: &Event, take: Take) {
    let Some(source) = event.unchecked_ref::<Carrier>().pasted() else { return };
    // Office programs add a picture of the text that was copied.
    let is_text = offers(&source, "text/plain") && offers(&source, "text/html");
    if offers(&source, "Files") && !is_text {
        event.prevent_default();
        take.run(files_of(&source));
    }
}

fn open_picker(folder: bool, take: Take) -> Option<()> {
    let input: HtmlElement = document().create_element("input").ok()?.unchecked_into();
    input.set_attribute("type", "file").ok()?;
    input.set_attribute(if folder { "webkitdirectory" } else { "multiple" }, "").ok()?;
    input.click();
    spawn_local(async move {
        called_back(&mut |done, _| {
            input.set_onchange(Some(&done));
            _ = input.add_event_listener_with_callback("cancel", &done);
        })
        .await;
        take.try_run(files_of(input.unchecked_ref()));
    });
    Some(())
}

fn listen_for_drops(wants: Rc<dyn Fn(&Event) -> bool>, take: Take) -> RwSignal<bool> {
    let hovering = RwSignal::new(false);
    let on_drag = move |event: Event| {
        let source = event.unchecked_ref::<Carrier>().dragged().filter(|it| offers(it, "Files"));
        let Some(source) = source else { return };
        // Otherwise the browser leaves the page to show the file.
        event.prevent_default();
        hovering.set(wants(&event) && event.type_() == "dragover");
        if wants(&event) && event.type_() == "drop" {
            // Both are gone once the event is over.
            let items = Array::from(&source.items()).to_vec();
            let entries = items.iter().filter_map(|it| it.unchecked_ref::<Item>().entry());
            let (entries, files): (Vec<_>, _) = (entries.collect(), files_of(&source));
            spawn_local(async move {
                take.try_run(if entries.is_empty() { files } else { walk(entries).await });
            });
        }
    };
    browser::on_mount(move || {
        for name in ["dragover", "dragleave", "drop"] {
            browser::listen(ev::Custom::<Event>::new(name), on_drag.clone());
        }
    });
    hovering
}

/// Stops once there are too many, since a folder may hold millions.
async fn walk(mut entries: Vec<Entry>) -> Vec<Picked> {
    let mut found = Vec::new();
    entries.reverse();
    while let Some(entry) = entries.pop().filter(|_| found.len() <= ATTACHMENTS) {
        let path = entry.path().trim_start_matches('/').to_owned();
        if entry.is_file() {
            let file = called_back(&mut |done, failed| entry.file(&done, &failed)).await;
            found.push(Picked { path, file: file.map(JsCast::unchecked_into) });
            continue;
        }
        let reader = entry.reader();
        loop {
            let Some(part) = called_back(&mut |done, failed| reader.read(&done, &failed)).await
            else {
                found.push(Picked { path, file: None });
                break;
            };
            let part = Array::from(&part).to_vec();
            if part.is_empty() {
                break;
            }
            entries.extend(part.into_iter().rev().map(JsCast::unchecked_into));
        }
    }
    found
}

fn files_of(source: &Source) -> Vec<Picked> {
    let pick = |file: File| {
        let path = Some(file.relative_path()).filter(|path| !path.is_empty());
        Picked { path: path.unwrap_or_else(|| file.name()), file: Some(file) }
    };
    Array::from(&source.files()).iter().map(|file| pick(file.unchecked_into())).collect()
}

fn offers(source: &Source, kind: &str) -> bool {
    source.types().includes(&kind.into(), 0)
}
