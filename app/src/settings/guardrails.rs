//! What the gateway masks, blocks or logs, and a box in which to try that.

use futures::FutureExt;
use leptos::prelude::*;
use ongoing_types::*;

use super::{Section, entry, layout, list};
use crate::{api, ui::*, workspace::page_with};

pub const SECTION: Section = Section {
    path: "/settings/guardrails",
    title: "Guardrails",
    icon: Icon::SHIELD,
    lead: "Rules for everything that is sent to a model. A masked value reaches it as a \
           placeholder, and is put back in what it writes.",
};

#[component]
pub fn GuardrailsPage() -> AnyView {
    let load = |_| {
        api::get_guardrails().map(|answer| match answer {
            Err(error) if error.code == ErrorCode::Forbidden => Ok(None),
            answer => answer.map(Some),
        })
    };
    page_with(Signal::default(), load, view)
}

fn view(saved: Option<Guardrails>) -> AnyView {
    let Some(saved) = saved else {
        let advice = "What a rule finds in your work shows as a line in the thread.";
        let state = empty_state(Icon::SHIELD, "Admins manage the guardrails", advice, None);
        return layout(&SECTION, None, state);
    };
    let patterns = RwSignal::new(saved.patterns.clone());
    layout(&SECTION, None, (built_in(&saved), own_patterns(patterns), trial()).into_any())
}

fn built_in(saved: &Guardrails) -> AnyView {
    let (toasts, task) = (Ui::get().toasts, Task::default());
    let submit = move |values: Values| {
        let action = |name| values.text(name).parse().ok();
        let change = GuardrailsChange {
            secrets: action("secrets"),
            credentials: action("credentials"),
            personal_data: action("personalData"),
            patterns: None,
        };
        task.run(api::change_guardrails(change), move |_| toasts.say("The rules are saved."));
    };
    let rule = |rule: GuardrailRule, name: &str, chosen, about: &'static str| {
        view! { <div class="guardrail">{action_field(rule.title(), name, chosen)} <small>{about}</small></div> }
    };
    let rules = [
        rule(
            GuardrailRule::Secrets,
            "secrets",
            saved.secrets,
            "The secrets of projects and apps, and providers’ keys, by their exact value.",
        ),
        rule(
            GuardrailRule::Credentials,
            "credentials",
            saved.credentials,
            "Private keys, tokens of clouds, forges, chats and model vendors, and passwords in URLs.",
        ),
        rule(
            GuardrailRule::PersonalData,
            "personalData",
            saved.personal_data,
            "Mail addresses, phone numbers, card numbers and IBANs.",
        ),
    ];
    view! {
        <div class="card">
            <h3>"Built-in rules"</h3>
            <Form task submit label="Save rules">{rules}</Form>
        </div>
    }
    .into_any()
}

fn own_patterns(patterns: RwSignal<Vec<GuardrailPattern>>) -> AnyView {
    let dialogs = Ui::get().dialogs;
    let edit = move |title: &str, index: usize| {
        dialogs.open(title, move || pattern_form(patterns, index));
    };
    let row = move |(index, own): (usize, GuardrailPattern)| {
        let GuardrailPattern { name, pattern, action } = own;
        let title = format!("Remove {name}?");
        let remove = move || {
            let consequence = "What it matches is sent to models from the next request on.";
            let question = Confirmation { title: title.clone(), consequence, verb: "Remove" };
            dialogs.confirm(question, move || replace(patterns, index, None));
        };
        let actions = (
            icon_button(Icon::PENCIL, &format!("Change {name}"), move || {
                edit("Change the pattern", index);
            }),
            icon_button(Icon::TRASH, &format!("Remove {name}"), remove),
        );
        let pattern = view! { <span class="mono">{pattern}</span> };
        entry(&name, action_badge(action), pattern.into_any(), actions.into_any())
    };
    let rows = move |_| {
        let rows = patterns.get().into_iter().enumerate().map(row).collect();
        list(rows, || {
            hint("None yet. Add one for customer numbers, code names or your own tokens.")
        })
    };
    let add = move || edit("Add a pattern", patterns.read_untracked().len());
    view! {
        <div class="card">
            <div class="with-action">
                <h3>{GuardrailRule::Pattern.title()} <small>"Regular expressions, each with its action."</small></h3>
                {button("", "Add pattern", add)}
            </div>
            {keyed(Signal::derive(move || format!("{:?}", *patterns.read())), rows)}
        </div>
    }
    .into_any()
}

fn pattern_form(patterns: RwSignal<Vec<GuardrailPattern>>, index: usize) -> AnyView {
    let (dialogs, task) = (Ui::get().dialogs, Task::default());
    let field = move |name: &str| format!("patterns[{index}].{name}");
    let submit = move |values: Values| {
        let own = GuardrailPattern {
            name: values.text(&field("name")),
            pattern: values.exact(&field("pattern")),
            action: values.text("action").parse().unwrap_or(GuardrailAction::Mask),
        };
        task.run(replace(patterns, index, Some(own)), move |()| dialogs.close());
    };
    let (name, pattern, action) = match patterns.read_untracked().get(index).cloned() {
        Some(own) => (own.name, own.pattern, own.action),
        None => (String::new(), String::new(), GuardrailAction::Mask),
    };
    let syntax = "Start with (?i) to ignore case. To match more than you hide, mark the part to \
                  hide as (?<value>…).";
    view! {
        <Form task submit label="Save" cancellable=true>
            <Field label="Name" name=field("name") value=name placeholder="Customer number" required=true />
            <Field label="Pattern" name=field("pattern") value=pattern placeholder="CUST-[0-9]{6}" hint=syntax required=true />
            {action_field("Action", "action", action)}
        </Form>
    }
    .into_any()
}

/// Saves the list with `own` in place of the pattern at `index`, which may be past its end.
async fn replace(
    patterns: RwSignal<Vec<GuardrailPattern>>,
    index: usize,
    own: Option<GuardrailPattern>,
) -> Result<(), ApiError> {
    let mut all = patterns.get_untracked();
    all.splice(index.min(all.len())..all.len().min(index + 1), own);
    let change = GuardrailsChange { patterns: Some(all), ..Default::default() };
    patterns.try_set(api::change_guardrails(change).await?.patterns);
    Ok(())
}

fn trial() -> AnyView {
    let (task, verdict) = (Task::default(), RwSignal::new(None));
    let submit = move |values: Values| {
        let trial = GuardrailTrial { text: values.exact("text") };
        verdict.set(None);
        task.run(api::try_guardrails(trial), move |answer| verdict.set(Some(answer)));
    };
    view! {
        <div class="card">
            <h3>"Try a text" <small>"Against the saved rules. It is not stored, and goes to no model."</small></h3>
            <Form task submit label="Try" style="">{text_area("Text", "text", "", None)}</Form>
            <div class="verdict" role="status">{dynamic(move || verdict.get().map(outcome))}</div>
        </div>
    }
    .into_any()
}

fn outcome(GuardrailVerdict { text, findings }: GuardrailVerdict) -> AnyView {
    let summary = match (&text, findings.is_empty()) {
        (None, _) => "The request would be blocked.",
        (_, true) => "No rule finds anything. The model would get it as it is.",
        (_, false) => "The model would get:",
    };
    let sent =
        text.filter(|_| !findings.is_empty()).map(|text| view! { <pre class="mono">{text}</pre> });
    let row = |GuardrailFinding { rule, name, action }| {
        entry(&name, action_badge(action), rule.title().into_any(), ().into_any())
    };
    let findings = list(findings.into_iter().map(row).collect(), || ().into_any());
    view! { <p>{summary}</p> {sent} {findings} }.into_any()
}

fn action_field(label: &str, name: &str, chosen: GuardrailAction) -> AnyView {
    let options = GuardrailAction::ALL.iter().map(|&it| (it.to_string(), look(it).1.to_owned()));
    select(label, name, options.collect(), chosen.as_str())
}

fn action_badge(action: GuardrailAction) -> AnyView {
    let (tone, label) = look(action);
    badge(tone, label)
}

fn look(action: GuardrailAction) -> (Tone, &'static str) {
    match action {
        GuardrailAction::Mask => (Tone::Good, "Mask"),
        GuardrailAction::Block => (Tone::Danger, "Block"),
        GuardrailAction::Log => (Tone::Warning, "Log only"),
        GuardrailAction::Off => (Tone::Neutral, "Off"),
    }
}
