//! The dialog with a provider's fallbacks and limits of time.

use leptos::prelude::*;
use ongoing_types::*;

use crate::{api, ui::*, workspace::Workspace};

const FIRST_BYTE: &str = "routing.firstByteTimeoutSeconds";
const IDLE: &str = "routing.idleTimeoutSeconds";

pub fn opener(provider: &Provider) -> AnyView {
    let (dialogs, label, provider) =
        (Ui::get().dialogs, format!("Routing of {}", provider.name), provider.clone());
    icon_button(Icon::BRANCH, &label.clone(), move || {
        let provider = provider.clone();
        dialogs.open(&label, move || form(provider.clone()));
    })
}

fn form(provider: Provider) -> AnyView {
    let (workspace, dialogs, task) = (Workspace::get(), Ui::get().dialogs, Task::default());
    let Provider { id, kind, routing, .. } = provider;
    let mut others = workspace.providers.get_untracked();
    others.retain(|other| other.id != id && other.kind.stands_in_for(kind));
    let places = others.len().min(limits::FALLBACKS);
    let advice = match places {
        0 => "Add a second provider for the same agent, and it can stand in for this one.",
        _ => "When this provider is down, silent, or answers 429 or 5xx, these are tried in turn.",
    };
    let submit = move |values: Values| {
        let routing = Routing {
            fallbacks: (0..places).filter_map(|place| read_fallback(&values, place)).collect(),
            first_byte_timeout_seconds: values.text(FIRST_BYTE).parse().ok(),
            idle_timeout_seconds: values.text(IDLE).parse().ok(),
        };
        let change = ProviderChange { routing: Some(routing), ..Default::default() };
        task.run(api::change_provider(id.clone(), change), move |saved| {
            workspace.providers.update(|all| {
                all.iter_mut().filter(|it| it.id == saved.id).for_each(|it| *it = saved.clone());
            });
            dialogs.close();
        });
    };
    let seconds = |label: &'static str, name: &'static str, set: Option<u32>, usual: u32| {
        let value = set.map(|seconds| seconds.to_string()).unwrap_or_default();
        view! { <Field label name kind="number" value placeholder=usual.to_string() /> }
    };
    let (first_byte, idle) = (routing.first_byte_timeout_seconds, routing.idle_timeout_seconds);
    let fallbacks = (0..places).map(|it| fallback_fields(it, &others, routing.fallbacks.get(it)));
    let fallbacks = fallbacks.collect_view();
    view! {
        <Form task submit label="Save" cancellable=true>
            {hint(advice)}
            {fallbacks}
            {hint("Seconds that it may be silent:")}
            <div class="field-pairs">
                {seconds("Before an answer", FIRST_BYTE, first_byte, limits::FIRST_BYTE_TIMEOUT_SECONDS)}
                {seconds("During an answer", IDLE, idle, limits::MODEL_IDLE_TIMEOUT_SECONDS)}
            </div>
        </Form>
    }
    .into_any()
}

fn fallback_fields(place: usize, others: &[Provider], set: Option<&Fallback>) -> AnyView {
    let others = others.iter().map(|it| (it.id.to_string(), it.name.clone()));
    let options = [(String::new(), "None".to_owned())].into_iter().chain(others).collect();
    let chosen = set.map_or("", |it| it.provider_id.as_str());
    let mappings =
        set.iter().flat_map(|it| &it.models).map(|it| format!("{} = {}", it.from, it.to));
    let (mappings, number) = (Vec::from_iter(mappings).join("\n"), place + 1);
    let advice = "One on each line, like big-* = other-big. Other models keep their names.";
    view! {
        <div class="form stand-in">
            {select(&format!("Fallback {number}"), &field(place, "providerId"), options, chosen)}
            {text_area(&format!("Models at fallback {number}"), &field(place, "models"), &mappings, Some(advice))}
        </div>
    }
    .into_any()
}

/// A line with a name alone takes every model there.
fn read_fallback(values: &Values, place: usize) -> Option<Fallback> {
    let mapping = |line: &str| {
        let (from, to) = line.split_once('=').unwrap_or(("*", line));
        ModelMapping { from: from.to_owned(), to: to.to_owned() }
    };
    let lines = values.text(&field(place, "models"));
    Some(Fallback {
        provider_id: values.text(&field(place, "providerId")).parse().ok()?,
        models: lines.lines().filter(|line| !line.trim().is_empty()).map(mapping).collect(),
    })
}

fn field(place: usize, name: &str) -> String {
    format!("routing.fallbacks[{place}].{name}")
}
