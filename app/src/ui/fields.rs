//! The fields of a `Form`. Each shows the error that names it.

use leptos::prelude::*;

use super::{Task, Tone, Ui, badge, dynamic};

/// One of a `choice_group`.
pub struct Choice<'a> {
    pub value: &'a str,
    pub label: &'a str,
    pub hint: &'a str,
    pub recommended: bool,
}

#[component]
pub fn Field(
    #[prop(into)] label: String,
    #[prop(into)] name: String,
    #[prop(default = "text")] kind: &'static str,
    #[prop(optional, into)] value: String,
    #[prop(optional, into)] placeholder: Signal<String>,
    #[prop(optional)] hint: Option<&'static str>,
    #[prop(default = "off")] autocomplete: &'static str,
    #[prop(optional)] required: bool,
    #[prop(optional)] autofocus: bool,
) -> AnyView {
    let fault = Fault::of(&name);
    let input = view! {
        <input
            type=kind
            name=name.clone()
            value=value
            placeholder=placeholder
            autocomplete=autocomplete
            required=required
            autofocus=autofocus
            step=(kind == "number").then_some("any")
            spellcheck="false"
            aria-describedby=hint.map(|_| format!("{name}-hint"))
            aria-invalid=move || fault.mark()
        />
    };
    labelled(label, &name, input.into_any(), hint)
}

pub fn text_area(label: &str, name: &str, value: &str, hint: Option<&'static str>) -> AnyView {
    let fault = Fault::of(name);
    let area = view! {
        <textarea
            name=name.to_owned()
            rows="1"
            aria-describedby=hint.map(|_| format!("{name}-hint"))
            aria-invalid=move || fault.mark()
            inner_html=value.replace('&', "&amp;").replace('<', "&lt;")
        ></textarea>
    };
    labelled(label.to_owned(), name, area.into_any(), hint)
}

/// `options` are values with their labels.
pub fn select(label: &str, name: &str, options: Vec<(String, String)>, chosen: &str) -> AnyView {
    let fault = Fault::of(name);
    let option = |(value, label): (String, String)| {
        let selected = value == chosen;
        view! { <option value=value selected=selected>{label}</option> }
    };
    let options = options.into_iter().map(option).collect_view();
    let list =
        view! { <select name=name.to_owned() aria-invalid=move || fault.mark()>{options}</select> };
    labelled(label.to_owned(), name, list.into_any(), None)
}

/// A row of buttons of which one is pressed. A second line of a text is shown smaller.
pub fn segments<T>(
    label: &'static str,
    chosen: RwSignal<T>,
    options: &[(T, &'static str)],
) -> AnyView
where
    T: Copy + PartialEq + Send + Sync + 'static,
{
    let hydrated = Ui::get().hydrated;
    let option = |&(value, text): &(T, &'static str)| {
        let (text, detail) =
            text.split_once('\n').map_or((text, None), |(text, it)| (text, Some(it)));
        view! {
            <button
                type="button"
                disabled=move || !hydrated.get()
                aria-pressed=move || (chosen.get() == value).to_string()
                on:click=move |_| chosen.set(value)
            >
                {text} {detail.map(|detail| view! { " " <small>{detail}</small> })}
            </button>
        }
    };
    let options = options.iter().map(option).collect_view();
    view! { <div class="segments" role="group" aria-label=label>{options}</div> }.into_any()
}

pub fn checkbox(label: &str, name: &str, hint: &str, checked: bool) -> AnyView {
    choice("checkbox", name, &Choice { value: "on", label, hint, recommended: false }, checked)
}

/// `kind` is `radio` or `checkbox`.
pub fn choice_group(
    legend: &'static str,
    kind: &'static str,
    name: &str,
    choices: &[Choice],
    chosen: Option<&str>,
) -> AnyView {
    let choices = choices.iter().map(|it| choice(kind, name, it, chosen == Some(it.value)));
    view! {
        <fieldset class="field choices">
            <legend>{legend}</legend>
            {choices.collect_view()}
            {Fault::of(name).view("Your choice")}
        </fieldset>
    }
    .into_any()
}

fn choice(kind: &'static str, name: &str, choice: &Choice, checked: bool) -> AnyView {
    let recommended = choice.recommended.then(|| badge(Tone::Good, "Recommended"));
    view! {
        <label class="checkbox">
            <input type=kind name=name.to_owned() value=choice.value.to_owned() checked=checked />
            <span>{choice.label.to_owned()} " " {recommended} <small>{choice.hint.to_owned()}</small></span>
        </label>
    }
    .into_any()
}

fn labelled(label: String, name: &str, control: AnyView, hint: Option<&'static str>) -> AnyView {
    let error = Fault::of(name).view(label.trim_end_matches(" (optional)"));
    view! {
        <div class="field">
            <label><span>{label}</span> {control}</label>
            {error}
            {hint.map(|hint| view! { <small id=format!("{name}-hint")>{hint}</small> })}
        </div>
    }
    .into_any()
}

/// The message of the form's error, while that names this field.
#[derive(Clone, Copy)]
struct Fault(Signal<Option<String>>);

impl Fault {
    fn of(name: &str) -> Self {
        let (task, name) = (use_context::<Task>(), name.to_owned());
        Self(Signal::derive(move || {
            let error = task?.error.get()?;
            (error.field? == name).then_some(error.message)
        }))
    }

    fn mark(self) -> Option<&'static str> {
        self.0.read().is_some().then_some("true")
    }

    /// The API's name for the field, with which a message may start, gives way to its label.
    fn view(self, label: &str) -> AnyView {
        let label = label.to_owned();
        let show = move |message: String| {
            let rest = message.strip_prefix('`').and_then(|rest| rest.split_once('`'));
            let text = rest.map_or(message.clone(), |(_, problem)| [&label, problem].concat());
            view! { <p class="field-error" role="alert">{text}</p> }
        };
        dynamic(move || self.0.get().map(&show))
    }
}
