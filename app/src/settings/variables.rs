//! A project's environment variables and secrets.

use futures::FutureExt;
use leptos::prelude::*;
use ongoing_types::*;

use super::{entry, list};
use crate::{api, ui::*};

pub fn view(project: ProjectId, manages: bool) -> AnyView {
    let (dialogs, project) = (Ui::get().dialogs, StoredValue::new(project));
    let changed = Trigger::new();
    let saved = Callback::new(move |()| changed.notify());
    let load = move || {
        changed.track();
        api::list_variables(project.get_value())
    };
    let edit = move |title: &str, variable: Option<Variable>| {
        dialogs.open(title, move || form(project.get_value(), variable.clone(), saved));
    };
    let row = move |variable: Variable| {
        let Variable { name, secret, value } = variable.clone();
        let removed = name.clone();
        let remove = move || {
            let name = removed.clone();
            let consequence = "Agents lose it from each sandbox’s next start.";
            let question =
                Confirmation { title: format!("Remove {name}?"), consequence, verb: "Remove" };
            dialogs.confirm(question, move || {
                api::delete_variable(project.get_value(), name.clone())
                    .map(move |answer| answer.map(|()| _ = saved.try_run(())))
            });
        };
        let change = move || edit("Change the variable", Some(variable.clone()));
        let actions = manages.then(|| {
            (
                icon_button(Icon::PENCIL, &format!("Change {name}"), change),
                icon_button(Icon::TRASH, &format!("Remove {name}"), remove),
            )
        });
        let value =
            view! { <span class="mono">{value.unwrap_or_else(|| "••••••••".to_owned())}</span> };
        let badges = secret.then(|| badge(Tone::Neutral, "Secret"));
        entry(&name, badges.into_any(), value.into_any(), actions.into_any())
    };
    let rows = loaded(load, move |variables| {
        let rows = variables.items.into_iter().map(row).collect();
        list(rows, || hint("None yet. Add one to give agents a setting or a token."))
    });
    view! {
        <div class="card">
            <div class="with-action">
                <h3>"Variables and secrets" <small>"In each agent’s environment from its sandbox’s next start."</small></h3>
                {manages.then(|| button("", "Add variable", move || edit("Add a variable", None)))}
            </div>
            {rows}
        </div>
    }
    .into_any()
}

fn form(project: ProjectId, existing: Option<Variable>, saved: Callback<()>) -> AnyView {
    let (dialogs, task) = (Ui::get().dialogs, Task::default());
    let submit = move |values: Values| {
        let variable = NewVariable {
            name: values.text("name"),
            value: values.exact("value"),
            secret: values.has("secret"),
        };
        task.run(api::set_variable(project.clone(), variable), move |_| {
            saved.run(());
            dialogs.close();
        });
    };
    let (name, secret, value) =
        existing.map(|it| (it.name, it.secret, it.value)).unwrap_or_default();
    let about_secrets =
        "Stored encrypted, never shown again, and kept out of the log and of model requests.";
    view! {
        <Form task submit label="Save" cancellable=true>
            <Field label="Name" name="name" value=name placeholder="DATABASE_URL" required=true />
            {text_area("Value", "value", &value.unwrap_or_default(), None)}
            {checkbox("Secret", "secret", about_secrets, secret)}
        </Form>
    }
    .into_any()
}
