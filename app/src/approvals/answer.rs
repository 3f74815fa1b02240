//! The fields with which each type of decision is answered, and the answer that they hold.

use leptos::prelude::*;
use ongoing_types::*;
use serde_json::Value;

use crate::ui::*;

/// The name of the button that answers an approval with no.
pub const REJECT: &str = "reject";

pub fn fields(question: &Question) -> AnyView {
    let main = match question.kind {
        DecisionType::Approval => ().into_any(),
        DecisionType::Single | DecisionType::Multi => options(question),
        // A comment would be more of the same.
        DecisionType::Text => return text_area("Your answer", "text", "", None),
        DecisionType::Form => question.fields.iter().map(field).collect_view().into_any(),
    };
    (main, text_area("Comment (optional)", "comment", "", None)).into_any()
}

/// What is missing or wrong is for the server to say.
pub fn read(question: &Question, values: &Values) -> DecisionAnswer {
    let mut answer = DecisionAnswer { comment: values.optional("comment"), ..Default::default() };
    match question.kind {
        DecisionType::Approval => answer.approved = Some(!values.has(REJECT)),
        DecisionType::Single | DecisionType::Multi => {
            answer.option_ids = Some(values.all("optionIds"));
        }
        DecisionType::Text => answer.text = Some(values.text("text")),
        DecisionType::Form => {
            let given = answer.values.insert(Default::default());
            for field in &question.fields {
                given.insert(field.id.clone(), value(field, values));
            }
        }
    }
    answer
}

fn options(question: &Question) -> AnyView {
    let (legend, kind) = match question.kind {
        DecisionType::Single => ("Choose one", "radio"),
        _ => ("Choose any", "checkbox"),
    };
    let choices = question.options.iter().map(|option| Choice {
        value: &option.id,
        label: &option.label,
        hint: option.description.as_deref().unwrap_or_default(),
        recommended: option.recommended,
    });
    choice_group(legend, kind, "optionIds", &choices.collect::<Vec<_>>(), None)
}

fn field(field: &DecisionField) -> AnyView {
    let name = name_of(field);
    let label = field.label.clone() + if field.required { "" } else { " (optional)" };
    match field.kind {
        FieldKind::Boolean => checkbox(&field.label, &name, "", false),
        FieldKind::Text => view! { <Field label name /> }.into_any(),
        FieldKind::Number => view! { <Field label name kind="number" /> }.into_any(),
        FieldKind::Select => {
            let mut options = vec![(String::new(), "Choose…".to_owned())];
            options.extend(field.options.iter().map(|option| {
                let mark = if option.recommended { " (recommended)" } else { "" };
                (option.id.clone(), option.label.clone() + mark)
            }));
            select(&label, &name, options, "")
        }
    }
}

fn value(field: &DecisionField, values: &Values) -> Value {
    let name = name_of(field);
    match field.kind {
        FieldKind::Boolean => values.has(&name).into(),
        FieldKind::Text | FieldKind::Select => values.exact(&name).into(),
        // A field takes spellings that JSON does not, such as `.5`. An empty one becomes null.
        FieldKind::Number => {
            let json = js_sys::JSON::stringify(&js_sys::parse_float(&values.text(&name)).into());
            serde_json::from_str(&json.map(String::from).unwrap_or_default()).unwrap_or_default()
        }
    }
}

/// As the API names it in an error.
fn name_of(field: &DecisionField) -> String {
    format!("values.{}", field.id)
}
