//! The files that go with the draft.

use leptos::prelude::*;
use ongoing_types::ThreadId;

use super::Draft;
use crate::{
    browser,
    files::{self, Take},
    ui::*,
};

#[derive(Clone, Copy)]
pub struct Attaching {
    pub take: Take,
    /// Whether files are being dragged over the page.
    pub dropping: RwSignal<bool>,
    pub refusal: RwSignal<Option<String>>,
}

impl Attaching {
    /// Without a thread, the files wait for one.
    pub fn new(draft: Draft, thread: Option<ThreadId>) -> Self {
        let (refusal, restored) = (RwSignal::new(None), thread.clone());
        browser::on_mount(move || draft.attachments.restore(restored.clone()));
        let take = Callback::new(move |picked| {
            refusal.set(draft.attachments.add(picked, thread.clone()).err().map(|it| it.message));
            draft.focus();
        });
        let dropping =
            files::take_drops(|event| browser::closest(event, ".pane.tab").is_none(), take);
        Self { take, dropping, refusal }
    }

    pub fn menu(self) -> AnyView {
        let entries = move || files::pickers(self.take);
        view! { <Menu label="Attach" style="icon-button" entries>{icon(Icon::CLIP)}</Menu> }
            .into_any()
    }
}
