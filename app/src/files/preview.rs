//! What a file holds. Nothing in it runs: text is escaped, and only raster images are images.

use leptos::prelude::*;
use ongoing_types::*;

use super::{Files, name_of, raw};
use crate::{text::highlight, transcript::markdown_view, ui::*};

const SHOWN_BYTES: u64 = 200_000;

pub fn view(files: Files) -> AnyView {
    // A listing that tells of a change to the file loads it again.
    let key = Signal::derive(move || {
        let entry = files.entry.get().map(|entry| entry.map(|it| (it.modified_at.0, it.size)));
        let (version, size) = entry.map_or((-1, 0), Option::unwrap_or_default);
        format!("{version} {size} {}", files.path.read())
    });
    view! { <div class="preview" role="group" aria-label="Preview" tabindex="0">{keyed(key, move |_| content(files))}</div> }
        .into_any()
}

fn content(files: Files) -> AnyView {
    if files.is_folder() {
        let advice = if files.open.can_act.get() {
            "Choose a file to see it here, or drop files to upload them to this folder."
        } else {
            "Choose a file to see it here."
        };
        return empty_state(Icon::FOLDER, "No file selected", advice, None);
    }
    let Some(entry) = files.entry.get() else { return loading() };
    let (thread, path) = (files.id.get_value(), files.path.get());
    let facts = entry.as_ref().map(|entry| {
        view! { <p class="preview-facts">{format::bytes(entry.size)} " · Changed " {local_time(entry.modified_at)}</p> }
    });
    if image_type(&path).is_some() {
        // The fragment keeps the browser from showing the file's earlier picture.
        let version = entry.map(|entry| entry.modified_at.0).unwrap_or_default();
        let url = format!("{}#{version}", raw::image_url(&thread, &path));
        let broken = RwSignal::new(false);
        let advice = "It may be damaged or gone. Try downloading it.";
        return view! {
            {facts}
            <img alt=name_of(&path).to_owned() src=url hidden=broken on:error=move |_| broken.set(true) />
            {dynamic(move || broken.get().then(|| empty_state(Icon::IMAGE, "This image cannot be shown", advice, None)))}
        }
        .into_any();
    }
    let url = format!("{}&limit={SHOWN_BYTES}", raw::url(&thread, raw::CONTENT, &path));
    let size = entry.filter(|entry| entry.kind == FileKind::File).map(|entry| entry.size);
    let show = move |text: String| {
        let is_cut = size.map_or(text.len() as u64 >= SHOWN_BYTES, |size| size > SHOWN_BYTES);
        text_view(name_of(&path), &text, is_cut)
    };
    (facts, loaded(move || raw::call("GET", url.clone()), show)).into_any()
}

fn text_view(name: &str, text: &str, is_cut: bool) -> AnyView {
    if text.is_empty() {
        return empty_state(Icon::FILE, "This file is empty", "There is nothing to show.", None);
    }
    if text.contains('\0') {
        return empty_state(Icon::FILE, "This file is not text", "Download it to open it.", None);
    }
    let cut = is_cut.then(|| {
        let shown = format::bytes(SHOWN_BYTES);
        notice(
            Tone::Neutral,
            format!("Only the first {shown} are shown. Download the file for the rest."),
            None,
        )
    });
    let language = name.rsplit_once('.').map_or(name, |(_, extension)| extension);
    if ["md", "markdown"].iter().any(|known| known.eq_ignore_ascii_case(language)) {
        return (cut, markdown_view(text)).into_any();
    }
    let numbers: String = (1..=text.lines().count()).map(|line| line.to_string() + "\n").collect();
    view! {
        {cut}
        <div class="code source">
            <pre aria-hidden="true">{numbers}</pre>
            <pre tabindex="0" inner_html=highlight::to_html(text, language)></pre>
        </div>
    }
    .into_any()
}
