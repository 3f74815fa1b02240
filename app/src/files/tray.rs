//! Files on their way to the workspace, and those that came with a message.

use leptos::prelude::*;
use ongoing_types::*;

use super::{
    file_icon, files_path, name_of, raw,
    uploads::{Batch, State, Upload},
};
use crate::{deferred, thread::OpenThread, transcript::disclosure, ui::*};

/// A message with more attachments folds them into a count.
const UNFOLDED: usize = 6;

/// The batch's uploads with their progress, each of which can be taken back.
pub fn tray(batch: Batch) -> AnyView {
    let hydrated = Ui::get().hydrated;
    let shown = Signal::derive(move || (hydrated.get() && !batch.is_empty()).to_string());
    keyed(shown, move |shown| (shown == "true").then(|| deferred::uploads(batch)).into_any())
}

pub fn attachments(files: &[Attachment]) -> AnyView {
    if files.is_empty() {
        return ().into_any();
    }
    let thread = OpenThread::get().thread.get_untracked();
    // Asking for a picture would wake an ephemeral thread, whose files are gone anyway.
    let has_files = !thread.ephemeral || thread.state == ThreadState::Live;
    let (count, size) = (files.len(), files.iter().map(|file| file.size).sum());
    let files = files.to_vec();
    let list = move || {
        let link = |Attachment { path, size }: &Attachment| {
            let picture = image_type(path).filter(|_| has_files && count <= UNFOLDED);
            let picture = picture.map(|_| raw::image_url(&thread.id, path));
            view! {
                <a class="attachment" href=files_path(&thread.id, path) title=path.clone()>
                    {label(path, picture, format::bytes(*size))}
                </a>
            }
        };
        let links = files.iter().map(link).collect_view();
        view! { <div class="attachments">{links}</div> }.into_any()
    };
    let line = || (icon(Icon::CLIP), total(count, size)).into_any();
    let content = if count <= UNFOLDED { list() } else { disclosure(line(), list) };
    view! { <div class="attached">{content}</div> }.into_any()
}

/// What is shown of an upload. It leaves out the progress, so that it seldom changes.
struct Card {
    id: String,
    path: String,
    thumbnail: Option<String>,
    detail: String,
    state: &'static str,
    can_retry: bool,
}

impl Card {
    fn of(upload: &Upload) -> Self {
        let size = format::bytes(upload.size);
        let (state, detail) = match &upload.state {
            State::Waiting => ("waiting", size),
            State::Sending(..) => ("sending", size),
            State::Done => ("done", size),
            State::Failed(cause) => ("failed", cause.clone()),
        };
        let Upload { id, path, thumbnail, file, .. } = upload;
        let (id, path, thumbnail) = (id.clone(), path.clone(), thumbnail.clone());
        Self { id, path, thumbnail, detail, state, can_retry: state == "failed" && file.is_some() }
    }

    fn view(self, batch: Batch) -> AnyView {
        let (id, retried) = (self.id.clone(), self.id);
        let remove = format!("Remove {}", name_of(&self.path));
        view! {
            <div class=format!("attachment {}", self.state) title=self.path.clone() role=(self.state == "failed").then_some("alert")>
                {label(&self.path, self.thumbnail, self.detail)}
                {(self.state == "sending").then(spinner)}
                {self.can_retry.then(|| button("small", "Retry", move || batch.retry(Some(&retried))))}
                {icon_button(Icon::CLOSE, &remove, move || batch.cancel(Some(&id)))}
            </div>
        }
        .into_any()
    }
}

pub fn uploads(batch: Batch) -> AnyView {
    let summary = move || {
        let all = batch.map(|upload| match upload.state {
            State::Sending(_, sent) => (upload.size, sent, true),
            _ => (upload.size, if upload.is_done() { upload.size } else { 0 }, false),
        });
        let (size, sent, busy) = all.iter().fold((0, 0, false), |sum, upload| {
            (sum.0 + upload.0, sum.1 + upload.1, sum.2 || upload.2)
        });
        let percent = (100 * sent / size.max(1)).to_string();
        view! {
            <div class="tray-head" hidden=all.len() < 2 && !busy>
                <small>{total(all.len(), size)}</small>
                <progress aria-label="Uploaded" max="100" value=percent hidden=!busy></progress>
                {button("quiet small", "Remove all", move || batch.cancel(None))}
            </div>
        }
    };
    let key = |card: &Card| (card.id.clone(), card.state);
    view! {
        <div class="tray" role="group" aria-label="Uploads">
            {dynamic(summary)}
            <div class="attachments">
                {each(move || batch.map(Card::of), key, move |card| card.view(batch))}
            </div>
        </div>
    }
    .into_any()
}

fn label(path: &str, picture: Option<String>, detail: String) -> AnyView {
    view! {
        <span class="thumbnail">
            {icon(file_icon(path))}
            {picture.map(|url| view! { <img loading="lazy" alt="" src=url /> })}
        </span>
        <span class="attachment-name">
            <span class="truncate">{name_of(path).to_owned()}</span>
            " "
            <small>{detail}</small>
        </span>
    }
    .into_any()
}

fn total(count: usize, size: u64) -> String {
    format!("{} · {}", format::count(count, "file"), format::bytes(size))
}
