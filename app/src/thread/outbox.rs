//! Messages that are not in the log yet. Each is stored in the browser until the server has it, and
//! keeps one idempotency key through every retry, so that it is neither lost nor doubled.

use leptos::{prelude::*, task::spawn_local};
use ongoing_types::*;

use crate::{
    api,
    browser::{self, storage},
    composer::Draft,
    files::{self, Batch},
    transcript::{Feed, own_message},
    ui::{Icon, button, each, icon},
};

#[derive(Clone, Copy)]
pub struct Outbox {
    thread: StoredValue<ThreadId>,
    messages: RwSignal<Vec<Message>>,
    /// Held while one is sent, so that they reach the agent in order.
    turn: StoredValue<std::sync::Arc<futures::lock::Mutex<()>>>,
    feed: StoredValue<Option<Feed>>,
}

#[derive(Clone)]
struct Message {
    id: String,
    text: String,
    failure: Option<String>,
}

impl Outbox {
    pub fn new(thread: ThreadId) -> Self {
        Self {
            thread: StoredValue::new(thread),
            messages: RwSignal::default(),
            turn: StoredValue::default(),
            feed: StoredValue::default(),
        }
    }

    /// Brings back what an earlier visit left unconfirmed. That may be long ago, so it is not sent
    /// without being asked, unless it only waits for its attachments.
    pub fn start(self, feed: Feed) {
        self.feed.set_value(Some(feed));
        let logged: Vec<_> = feed.messages().into_iter().filter_map(|(_, id)| id).collect();
        let unconfirmed = change_stored(&self.thread.read_value(), &|all| {
            all.retain(|(id, _)| !logged.contains(id))
        });
        let failure = Some("The server never confirmed it.".to_owned());
        for (id, text) in unconfirmed {
            let attachments = Batch::attachments(&id);
            attachments.restore(Some(self.thread.get_value()));
            let message = Message { id: id.clone(), text: text.clone(), failure: failure.clone() };
            self.messages.write().push(message);
            if attachments.is_under_way() {
                self.post(id, text);
            }
        }
    }

    pub fn is_empty(self) -> bool {
        self.messages.read().is_empty()
    }

    pub fn add(self, text: String, attachments: Option<Batch>) {
        let id = store(&self.thread.read_value(), &text, attachments);
        self.messages.write().push(Message { id: id.clone(), text: text.clone(), failure: None });
        self.post(id, text);
    }

    pub fn remove(self, id: &str) {
        forget(&self.thread.read_value(), id);
        self.messages.write().retain(|message| message.id != id);
    }

    pub fn view(self, draft: Draft) -> AnyView {
        let message = move |Message { id, text, failure }| {
            let attachments = Batch::attachments(&id);
            let footer = failure.map(|cause| {
                let retried = (id.clone(), text.clone());
                let edited = (id, text.clone());
                let edit = move || {
                    draft.restore(&edited.1);
                    attachments.move_to(draft.attachments, &self.thread.read_value());
                    draft.focus();
                    self.remove(&edited.0);
                };
                view! {
                    <span class="unsent" role="alert">{icon(Icon::ALERT)} {format!("Not sent. {cause}")}</span>
                    {button("small", "Retry", move || self.post(retried.0.clone(), retried.1.clone()))}
                    {button("quiet small", "Edit", edit)}
                }
            });
            view! { <div class="row pending">{own_message(text, files::tray(attachments), footer.into_any())}</div> }
        };
        let key = |message: &Message| (message.id.clone(), message.failure.clone());
        each(move || self.messages.get(), key, message)
    }

    /// Goes on if the person leaves the page meanwhile.
    fn post(self, id: String, text: String) {
        self.set_failure(&id, None);
        let (thread, turn) = (self.thread.get_value(), self.turn.get_value());
        spawn_local(async move {
            let is_stored = || stored(&thread).iter().any(|it| it.0 == id);
            let was_stored = is_stored();
            let _turn = turn.lock().await;
            let attachments = Batch::attachments(&id).finish().await;
            // An earlier visit to the thread waits for the same uploads, and may have been first.
            if was_stored && !is_stored() {
                return;
            }
            let posted = async {
                let attachments = attachments?;
                let message =
                    NewMessage { text, attachments, client_id: Some(id.clone()), effort: None };
                api::post_event(thread.clone(), NewEvent::Message(message)).await
            };
            match posted.await {
                Ok(event) => {
                    forget(&thread, &id);
                    // It stays on screen until the stream brings its event, unless that has passed.
                    let latest = self.feed.try_get_value().flatten().map(Feed::latest);
                    if latest.is_some() && event.seq <= latest {
                        self.remove(&id);
                    }
                }
                Err(error) => {
                    browser::sign_in_if_needed(&error);
                    self.set_failure(&id, Some(error.message));
                }
            }
        });
    }

    fn set_failure(self, id: &str, failure: Option<String>) {
        self.messages
            .try_update(|all| all.iter_mut().find(|it| it.id == id).map(|it| it.failure = failure));
    }
}

/// Keeps a message, and starts uploading its attachments. Returns its id.
pub fn store(thread: &ThreadId, text: &str, attachments: Option<Batch>) -> String {
    let id = browser::random_id();
    change_stored(thread, &|all| all.push((id.clone(), text.to_owned())));
    if let Some(attachments) = attachments {
        attachments.move_to(Batch::attachments(&id), thread);
    }
    id
}

/// Ids with their texts.
type Stored = Vec<(String, String)>;

/// Reads afresh each time, because other tabs store theirs in the same place.
fn stored(thread: &ThreadId) -> Stored {
    let json = storage::get(&storage_key(thread));
    json.and_then(|json| crate::json::parse(&json).ok()).unwrap_or_default()
}

fn change_stored(thread: &ThreadId, change: &dyn Fn(&mut Stored)) -> Stored {
    let mut stored = stored(thread);
    change(&mut stored);
    let json = serde_json::to_string(&stored).ok().filter(|_| !stored.is_empty());
    storage::set(&storage_key(thread), &json.unwrap_or_default());
    stored
}

fn storage_key(thread: &ThreadId) -> String {
    format!("outbox.{thread}")
}

fn forget(thread: &ThreadId, id: &str) {
    Batch::attachments(id).clear();
    change_stored(thread, &|all| all.retain(|(known, _)| known != id));
}
