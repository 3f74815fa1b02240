//! Where messages are written. The text lives in the `<textarea>` and in storage, so that neither
//! hydration nor a reload loses it.

mod attach;
mod options;
mod recall;

use attach::Attaching;
use leptos::{ev::KeyboardEvent, html, prelude::*};
use ongoing_types::{ThreadId, limits::MESSAGE_BYTES};
pub use options::{Choices, chip, options};
use recall::Recall;

use crate::{
    browser::{self, storage},
    commands::Command,
    files::{self, Batch},
    ui::{Icon, Tone, dynamic, icon, notice},
};

/// The message being written.
#[derive(Clone, Copy)]
pub struct Draft {
    pub attachments: Batch,
    field: NodeRef<html::Textarea>,
    key: StoredValue<String>,
    is_blank: RwSignal<bool>,
}

impl Draft {
    /// `name` tells it from other drafts in storage.
    pub fn new(name: &str) -> Self {
        let key = StoredValue::new(storage_key(name));
        let attachments = Batch::attachments(name);
        Self { attachments, field: NodeRef::new(), key, is_blank: RwSignal::new(true) }
    }

    /// Changes what is stored under a name, whether or not its composer is shown.
    pub fn store(name: &str, text: &str) {
        storage::set(&storage_key(name), text);
    }

    pub fn text(self) -> String {
        self.field.get_untracked().map(|field| field.value()).unwrap_or_default()
    }

    pub fn set(self, text: &str) {
        self.show(text);
        self.save();
    }

    /// Stores it, and whatever is typed from now on, as another draft.
    pub fn move_to(self, name: &str) {
        storage::set(&self.key.read_value(), "");
        self.key.set_value(storage_key(name));
        self.save();
    }

    /// Puts text back in front of whatever has been typed since.
    pub fn restore(self, earlier: &str) {
        let typed = self.text();
        let separator = if earlier.is_empty() || typed.is_empty() { "" } else { "\n" };
        self.set(&[earlier, separator, &typed].concat());
    }

    /// Except on a touch screen, where the keyboard would cover the page unasked.
    pub fn focus(self) {
        if let (Some(Some(field)), false) =
            (self.field.try_get_untracked(), browser::is_touch_screen())
        {
            _ = field.focus();
        }
    }

    fn save(self) {
        storage::set(&self.key.read_value(), &self.text());
    }

    fn show(self, text: &str) {
        if let Some(field) = self.field.get_untracked().filter(|field| field.value() != text) {
            field.set_value(text);
        }
        self.fit();
    }

    fn fit(self) {
        let Some(Some(field)) = self.field.try_get_untracked() else { return };
        self.is_blank.set(field.value().trim().is_empty());
        // The wrapper holds the height while the field is measured, or the transcript would shift.
        let Some(wrapper) = field.parent_element() else { return };
        _ = field.set_attribute("style", "height:0");
        _ = wrapper.set_attribute("style", &format!("height:{}px", field.scroll_height()));
        _ = field.remove_attribute("style");
    }
}

#[component]
pub fn Composer(
    draft: Draft,
    /// Where attachments go. Without one, they wait.
    #[prop(optional)]
    thread: Option<ThreadId>,
    #[prop(into)] placeholder: Signal<String>,
    /// Gets the text, which has left the draft by then. The attachments are still in it.
    #[prop(into)]
    send: Callback<String>,
    /// While true, text can be written but not sent.
    #[prop(optional, into)]
    held: Signal<bool>,
    #[prop(into)] typed: Callback<()>,
    /// Earlier messages, newest first.
    #[prop(optional, into)]
    history: Option<Callback<(), Vec<String>>>,
    /// Buttons beside Send.
    #[prop(optional, into)]
    actions: ViewFn,
    /// The menus.
    children: Children,
) -> AnyView {
    let oversize = RwSignal::new(None);
    let attaching = Attaching::new(draft, thread);
    let recall = StoredValue::new(Recall::default());
    browser::on_mount(move || {
        draft.restore(&storage::get(&draft.key.read_value()).unwrap_or_default());
        // On a change of page, the field is in the document only by then.
        request_animation_frame(move || {
            draft.fit();
            let busy_elsewhere = document().query_selector("input:focus, .menu, dialog[open]");
            if matches!(busy_elsewhere, Ok(None)) {
                draft.focus();
            }
        });
        browser::listen(leptos::ev::resize, move |_| draft.fit());
    });
    let submit = move || {
        let text = draft.text();
        oversize.set(Some(text.len()).filter(|size| *size > MESSAGE_BYTES));
        let has_content = !text.trim().is_empty() || !draft.attachments.is_empty();
        if has_content && text.len() <= MESSAGE_BYTES && !held.get_untracked() {
            let set_aside = recall.write_value().finish();
            draft.set(&set_aside);
            attaching.refusal.set(None);
            send.run(text.trim_end().to_owned());
        }
    };
    let on_key = move |event: KeyboardEvent| {
        let Some(field) = draft.field.get_untracked() else { return };
        let recalled = match Command::of(&event) {
            // A touch keyboard has no Shift+Enter, so there Enter adds a line.
            Some(command @ (Command::Send | Command::Submit))
                if command == Command::Submit || !browser::is_touch_screen() =>
            {
                event.prevent_default();
                return submit();
            }
            Some(Command::RecallEarlier) if field.selection_end() == Ok(Some(0)) => history
                .and_then(|history| recall.write_value().earlier(draft.text(), || history.run(()))),
            Some(Command::RecallLater) => recall.write_value().later(),
            _ => None,
        };
        if let Some(text) = recalled {
            event.prevent_default();
            draft.show(&text);
            _ = field.set_selection_range(0, 0);
        }
    };
    let on_input = move |_| {
        recall.write_value().edited();
        oversize.set(None);
        attaching.refusal.set(None);
        draft.fit();
        draft.save();
        typed.run(());
    };
    let refusal = move |size: usize| {
        let (size, limit) = (size.div_ceil(1024), MESSAGE_BYTES / 1024);
        notice(
            Tone::Danger,
            format!(
                "The message has {size} KiB, and the limit is {limit} KiB. Shorten it, or send it in parts."
            ),
            None,
        )
    };
    view! {
        {dynamic(move || oversize.get().map(refusal))}
        {dynamic(move || attaching.refusal.get().map(|text| notice(Tone::Danger, text, None)))}
        <div class="composer" class:dropping=attaching.dropping>
            {files::tray(draft.attachments)}
            <div class="composer-field">
                <textarea
                    aria-label="Message"
                    rows="1"
                    autocomplete="off"
                    placeholder=placeholder
                    node_ref=draft.field
                    on:keydown=on_key
                    on:input=on_input
                    on:paste=move |event| files::take_paste(&event, attaching.take)
                ></textarea>
            </div>
            <div class="composer-bar">
                {attaching.menu()}
                <div class="chips">{children()}</div>
                {actions.run()}
                <button
                    type="button"
                    class="round-button"
                    aria-label="Send"
                    title="Send"
                    disabled=move || (draft.is_blank.get() && draft.attachments.is_empty()) || held.get()
                    on:click=move |_| {
                        submit();
                        draft.focus();
                    }
                >
                    {icon(Icon::ARROW_UP)}
                </button>
            </div>
        </div>
    }
    .into_any()
}

fn storage_key(name: &str) -> String {
    format!("draft.{name}")
}
