//! The one queue of uploads. It belongs to no view, so that uploads go on when the person goes to
//! another page, and it notes attachments in storage, so that a reload loses none unnoticed.

use std::time::Duration;

use leptos::{prelude::*, reactive::graph::Observer, task::spawn_local};
use ongoing_types::{limits::ATTACHMENTS, *};
use wasm_bindgen::{JsCast, closure::Closure};
use web_sys::ProgressEvent;

use super::{
    bindings::{File, Request, create_url, revoke_url},
    pick::Picked,
    raw,
};
use crate::browser::{self, storage};

/// A browser opens six connections to a host, and the rest of the app needs some.
const AT_ONCE: usize = 4;

/// Uploads that belong together: those of a draft, of a message or of a Files tab.
#[derive(Clone, Copy, PartialEq)]
pub struct Batch {
    key: u64,
    attaches: bool,
}

pub(super) struct Upload {
    pub id: String,
    /// Where it is to go, and then where it went.
    pub path: String,
    pub size: u64,
    pub thumbnail: Option<String>,
    pub state: State,
    pub file: Option<File>,
    batch: Batch,
    /// An upload waits until it has one.
    thread: Option<ThreadId>,
}

pub(super) enum State {
    Waiting,
    /// With the bytes sent so far.
    Sending(Request, u64),
    Done,
    Failed(String),
}

thread_local! {
    /// Always empty on the server.
    static QUEUE: ArcRwSignal<Vec<Upload>> = ArcRwSignal::default();
    static ASK: Closure<dyn Fn(web_sys::Event)> =
        Closure::new(|event: web_sys::Event| event.prevent_default());
}

impl Batch {
    /// The attachments of the draft or the message with this name.
    pub fn attachments(name: &str) -> Self {
        let fnv = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        Self { key: name.bytes().fold(0xcbf2_9ce4_8422_2325, fnv), attaches: true }
    }

    /// Files that are written to their own paths in the thread's workspace.
    pub(super) fn files(thread: &ThreadId) -> Self {
        Self { attaches: false, ..Self::attachments(thread.as_str()) }
    }

    pub fn is_empty(self) -> bool {
        self.count(|_| true) == 0
    }

    /// Whether it was picked since the page was loaded, and nothing has gone wrong.
    pub fn is_under_way(self) -> bool {
        self.count(|it| it.file.is_some()) > 0 && self.count(Upload::has_failed) == 0
    }

    /// Adds all or nothing, because a part of a folder is worse than none.
    pub fn add(self, picked: Vec<Picked>, thread: Option<ThreadId>) -> Result<(), ApiError> {
        if self.count(|_| true) + picked.len() > ATTACHMENTS {
            return Err(ErrorCode::TooManyAttachments.because(format!(
                "The limit is {ATTACHMENTS} files at a time, so none of these were added. Pick \
                 fewer, or pack them into an archive."
            )));
        }
        self.change(&mut |all| {
            for Picked { path, file } in picked.iter().cloned() {
                let size = file.as_ref().map_or(0, |file| file.size() as u64);
                let state = match file {
                    Some(_) => State::Waiting,
                    None => State::Failed("The browser could not read it.".to_owned()),
                };
                let thumbnail = image_type(&path).and(file.as_ref()).map(create_url);
                let (id, thread) = (browser::random_id(), thread.clone());
                all.push(Upload { id, path, size, thumbnail, state, file, batch: self, thread });
            }
        });
        Ok(())
    }

    /// Brings back what storage knows from before a reload.
    pub fn restore(self, thread: Option<ThreadId>) {
        let stored = storage::get(&self.storage_key()).filter(|_| self.is_empty());
        let Some(stored) = stored else { return };
        self.change(&mut |all| {
            for record in stored.split_terminator('\0') {
                let Some((size, path)) = record.split_once(' ') else { continue };
                let (size, state) = match size.parse() {
                    Ok(size) => (size, State::Done),
                    Err(_) => {
                        let lost = "The page was closed before it was uploaded. Attach it again.";
                        (0, State::Failed(lost.to_owned()))
                    }
                };
                let (id, path, thread) = (browser::random_id(), path.to_owned(), thread.clone());
                let (thumbnail, file) = (None, None);
                all.push(Upload { id, path, size, thumbnail, state, file, batch: self, thread });
            }
        });
    }

    pub fn move_to(self, batch: Self, thread: &ThreadId) {
        self.each(&|upload| (upload.batch, upload.thread) = (batch, Some(thread.clone())));
        batch.change(&mut |_| {});
    }

    /// Tries failed uploads again, and gives the paths once all are in the workspace.
    pub async fn finish(self) -> Result<Vec<String>, ApiError> {
        self.retry(None);
        while self.count(Upload::is_pending) > 0 {
            browser::sleep(Duration::from_millis(50)).await;
        }
        if self.count(Upload::has_failed) > 0 {
            return Err(ErrorCode::UploadBroken.because("Not every attachment was uploaded."));
        }
        Ok(self.map(|upload| upload.path.clone()))
    }

    /// Forgets the uploads, and leaves their files in the workspace.
    pub fn clear(self) {
        self.forget(&|_| true);
    }

    /// Once none is under way, forgets those that arrived, and says whether there were any.
    pub(super) fn take_arrived(self) -> bool {
        let arrived = self.count(Upload::is_pending) == 0 && self.count(Upload::is_done) > 0;
        if arrived {
            self.forget(&Upload::is_done);
        }
        arrived
    }

    /// One upload, or all.
    pub(super) fn retry(self, id: Option<&str>) {
        self.each(&|upload| {
            if upload.is(id) && upload.has_failed() && upload.file.is_some() {
                upload.state = State::Waiting;
            }
        });
    }

    /// Takes back one upload, or all. An attachment that had arrived is deleted.
    pub(super) fn cancel(self, id: Option<&str>) {
        let arrived = self.map(|upload| {
            let wanted = self.attaches && upload.is(id) && upload.is_done();
            Some(raw::url(upload.thread.as_ref().filter(|_| wanted)?, raw::CONTENT, &upload.path))
        });
        self.forget(&|upload| upload.is(id));
        spawn_local(async {
            for url in arrived.into_iter().flatten() {
                _ = raw::call("DELETE", url).await;
            }
        });
    }

    pub(super) fn map<T>(self, read: impl Fn(&Upload) -> T) -> Vec<T> {
        let queue = queue();
        // Views follow the queue, and handlers and tasks only look at it.
        if Observer::get().is_some() {
            queue.track();
        }
        queue.read_untracked().iter().filter(|upload| upload.batch == self).map(read).collect()
    }

    fn count(self, counts: fn(&Upload) -> bool) -> usize {
        self.map(counts).into_iter().filter(|counted| *counted).count()
    }

    fn forget(self, gone: &dyn Fn(&Upload) -> bool) {
        self.change(&mut |all| {
            for upload in all.extract_if(.., |upload| upload.batch == self && gone(upload)) {
                upload.thumbnail.as_deref().into_iter().for_each(revoke_url);
                if let State::Sending(request, _) = upload.state {
                    // Later, because aborting calls the request's listeners, which need the queue.
                    spawn_local(async move { request.abort() });
                }
            }
        });
    }

    fn each(self, change: &dyn Fn(&mut Upload)) {
        self.change(&mut |all| all.iter_mut().filter(|it| it.batch == self).for_each(change));
    }

    /// Every change ends with starting what can start, and with noting the batch in storage.
    fn change(self, change: &mut dyn FnMut(&mut Vec<Upload>)) {
        let queue = queue();
        let mut all = queue.write();
        change(&mut all);
        let sending = all.iter().filter(|it| matches!(it.state, State::Sending(..))).count();
        let ready = all.iter_mut().filter(|it| matches!(it.state, State::Waiting));
        ready.filter_map(Upload::start).take(AT_ONCE.saturating_sub(sending)).for_each(drop);
        if self.attaches {
            let records = all.iter().filter(|it| it.batch == self).map(|upload| {
                let size = if upload.is_done() { upload.size.to_string() } else { String::new() };
                format!("{size} {}\0", upload.path)
            });
            storage::set(&self.storage_key(), &records.collect::<String>());
        }
        // While this is set, the browser asks before it leaves the page.
        let unfinished = all.iter().any(Upload::is_pending);
        ASK.with(|ask| {
            window().set_onbeforeunload(unfinished.then(|| ask.as_ref().unchecked_ref()))
        });
    }

    fn storage_key(self) -> String {
        format!("attached.{}", self.key)
    }
}

impl Upload {
    pub fn is_done(&self) -> bool {
        matches!(self.state, State::Done)
    }

    fn is_pending(&self) -> bool {
        matches!(self.state, State::Waiting | State::Sending(..))
    }

    fn has_failed(&self) -> bool {
        matches!(self.state, State::Failed(_))
    }

    fn is(&self, id: Option<&str>) -> bool {
        id.is_none_or(|id| id == self.id)
    }

    fn start(&mut self) -> Option<()> {
        let (thread, file, id) = (self.thread.as_ref()?, self.file.clone()?, self.id.clone());
        let request = Request::new();
        if self.batch.attaches {
            request.open("POST", &raw::url(thread, "attachments", &self.path));
            request.set_header("Idempotency-Key", &id);
        } else {
            request.open("PUT", &raw::url(thread, raw::CONTENT, &self.path));
        }
        self.state = State::Sending(request.clone(), 0);
        spawn_local(transfer(id, request, file));
        Some(())
    }
}

async fn transfer(id: String, request: Request, file: File) {
    let watched = id.clone();
    let progress = Closure::<dyn Fn(web_sys::Event)>::new(move |event: web_sys::Event| {
        update(&watched, &|upload| {
            if let State::Sending(_, sent) = &mut upload.state {
                *sent = event.unchecked_ref::<ProgressEvent>().loaded() as u64;
            }
        });
    });
    _ = request
        .upload()
        .add_event_listener_with_callback("progress", progress.as_ref().unchecked_ref());
    let answer = raw::send(&request, Some(&file)).await;
    let batch = update(&id, &|upload| match &answer {
        Ok(body) => {
            upload.state = State::Done;
            if let Ok(Attachment { path, .. }) = crate::json::parse(body) {
                upload.path = path;
            }
        }
        Err(error) => {
            upload.state = State::Failed(error.message.clone());
            // Trying again would not help.
            upload.file.take_if(|_| error.code == ErrorCode::FileTooLarge);
        }
    });
    batch.inspect(|batch| batch.change(&mut |_| {}));
}

/// Gives the upload's batch, unless it was cancelled.
fn update(id: &str, change: &dyn Fn(&mut Upload)) -> Option<Batch> {
    let queue = queue();
    let mut all = queue.write();
    let upload = all.iter_mut().find(|upload| upload.id == id)?;
    change(upload);
    Some(upload.batch)
}

fn queue() -> ArcRwSignal<Vec<Upload>> {
    QUEUE.with(Clone::clone)
}
