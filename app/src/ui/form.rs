//! Forms. Their fields keep their own values, so what is typed before hydration stays.

use leptos::{
    context::Provider,
    ev::{MouseEvent, SubmitEvent},
    html,
    prelude::*,
    task::spawn_local,
};
use ongoing_types::ApiError;
use web_sys::{FormData, HtmlFormElement};

use super::{Toasts, Tone, Ui, button, dynamic, notice};
use crate::browser;

/// A call that a view waits for.
#[derive(Clone, Copy, Default)]
pub struct Task {
    pub busy: RwSignal<bool>,
    pub error: RwSignal<Option<ApiError>>,
}

impl Task {
    /// Does nothing while another call runs. `done` is skipped if the view is gone by then.
    pub fn run<T>(
        self,
        call: impl Future<Output = Result<T, ApiError>> + 'static,
        done: impl FnOnce(T) + 'static,
    ) {
        if self.begin() {
            spawn_local(async move {
                match call.await {
                    Ok(value) if self.end(None) => done(value),
                    Ok(_) => {}
                    Err(error) => _ = self.end(Some(error)),
                }
            });
        }
    }

    /// For a call that may take its own view away: `done` runs all the same, and a failure is a toast.
    pub fn run_past_view<T>(
        self,
        toasts: Toasts,
        call: impl Future<Output = Result<T, ApiError>> + 'static,
        done: impl FnOnce(T) + 'static,
    ) {
        if self.begin() {
            toasts.attempt(async move {
                let outcome = call.await;
                self.end(None);
                outcome.map(done)
            });
        }
    }

    fn begin(self) -> bool {
        self.error.set(None);
        self.busy.try_update(|busy| std::mem::replace(busy, true)) == Some(false)
    }

    fn end(self, error: Option<ApiError>) -> bool {
        error.iter().for_each(browser::sign_in_if_needed);
        self.error.try_set(error);
        self.busy.try_set(false).is_none()
    }
}

/// What a form held when it was submitted, by the fields' names.
#[derive(Clone)]
pub struct Values(FormData, HtmlFormElement);

impl Values {
    /// As typed, for passwords.
    pub fn exact(&self, name: &str) -> String {
        self.0.get(name).as_string().unwrap_or_default()
    }

    pub fn text(&self, name: &str) -> String {
        self.exact(name).trim().to_owned()
    }

    pub fn optional(&self, name: &str) -> Option<String> {
        Some(self.text(name)).filter(|text| !text.is_empty())
    }

    /// Of fields that share a name.
    pub fn all(&self, name: &str) -> Vec<String> {
        self.0.get_all(name).iter().filter_map(|value| value.as_string()).collect()
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.has(name)
    }

    pub fn reset_form(&self) {
        self.1.reset();
    }
}

/// Name its fields as the API does, so that an error shows at the field at fault.
#[component]
pub fn Form(
    task: Task,
    #[prop(into)] submit: Callback<Values>,
    /// Of the submit button.
    label: &'static str,
    #[prop(default = "primary")] style: &'static str,
    /// Adds a button that closes the dialog.
    #[prop(optional)]
    cancellable: bool,
    /// More buttons, before the submit button. One with a `name` submits too, with that among the
    /// values. Give it `type="button"`, or Enter in a field would press it.
    #[prop(optional, into)]
    actions: ViewFn,
    /// Lesser ones, at the other end of the row, which Tab reaches last.
    #[prop(optional, into)]
    asides: ViewFn,
    children: Children,
) -> AnyView {
    let ui = Ui::get();
    let element = NodeRef::<html::Form>::new();
    let send = move |pressed: Option<String>| {
        let form = element.get_untracked()?;
        let data = FormData::new_with_form(&form).ok()?;
        _ = pressed.map(|name| data.set_with_str(&name, ""));
        form.report_validity().then(|| submit.run(Values(data, form)))
    };
    let on_submit = move |event: SubmitEvent| {
        event.prevent_default();
        send(None);
    };
    let on_action = move |event: MouseEvent| {
        if let Some(button) = browser::closest(&event, "button[name]") {
            send(button.get_attribute("name"));
        }
    };
    Effect::new(move |_| {
        let name = task.error.get()?.field?;
        browser::find(&*element.get_untracked()?, &format!("[name='{name}']"))?.focus().ok()
    });
    let problem = move || task.error.get().map(|error| notice(Tone::Danger, error.message, None));
    view! {
        // Until hydration the disabled button keeps Enter from submitting; `post` keeps a password
        // out of the address if a password manager submits all the same.
        <form class="form" method="post" node_ref=element on:submit=on_submit>
            <Provider value=task>{children()}</Provider>
            {dynamic(problem)}
            <div class="form-actions" on:click=on_action>
                {cancellable.then(|| button("", "Cancel", move || ui.dialogs.close()))}
                {actions.run()}
                <button
                    class=format!("button {style}")
                    class:busy=task.busy
                    disabled=move || !ui.hydrated.get()
                >
                    {label}
                </button>
                {asides.run()}
            </div>
        </form>
    }
    .into_any()
}
