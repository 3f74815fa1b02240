//! What an agent asks for, read leniently where its meaning is plain, and otherwise refused in words
//! that let a model correct itself.

use std::{collections::HashSet, ops::RangeInclusive};

use ongoing_types::{
    ApiError, DecisionField, DecisionOption, DecisionType, FieldKind, Priority, Question,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Result, fields};

pub const TTL_MINUTES: RangeInclusive<u32> = 1..=10_080;
pub const DEFAULT_TTL_MINUTES: u32 = 720;
const MAX_CHOICES: usize = 50;
const MAX_BODY_CHARS: usize = 50_000;
const MAX_NOTE_CHARS: usize = 2_000;

/// A request that has been checked.
pub struct Request {
    pub question: Question,
    pub ttl_minutes: u32,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    #[serde(rename = "type")]
    kind: DecisionType,
    /// The question, in one line that makes sense without the conversation.
    title: String,
    /// Markdown paragraphs with what the person needs in order to decide.
    body: Option<Paragraphs>,
    /// Required for `single` and `multi`. Mark the one that you would choose as recommended.
    options: Option<Vec<DecisionOption>>,
    /// Required for `form`.
    fields: Option<Vec<Field>>,
    /// What you will do if nobody answers. Make it the safe choice.
    default: String,
    /// `high` only if the work is blocked. By default `normal`.
    priority: Option<Priority>,
    /// How long to wait, from 1 to 10080 (a week). By default 720.
    ttl_minutes: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a list of strings")]
enum Paragraphs {
    Many(Vec<String>),
    One(String),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Field {
    id: String,
    label: String,
    kind: FieldKind,
    /// Required for `select`.
    options: Option<Vec<Choice>>,
    required: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a string, or an object with `id` and `label`")]
enum Choice {
    Plain(String),
    Labelled(DecisionOption),
}

impl Arguments {
    pub fn check(self) -> Result<Request> {
        let Self { kind, title, body, options, fields, default, priority, ttl_minutes } = self;
        let body = match body {
            Some(Paragraphs::Many(paragraphs)) => paragraphs,
            Some(Paragraphs::One(paragraph)) => vec![paragraph],
            None => Vec::new(),
        };
        let (options, fields) = (options.unwrap_or_default(), fields.unwrap_or_default());
        let fields = fields.into_iter().map(Field::into_stored).collect();
        let question = Question {
            kind,
            title,
            body,
            options,
            fields,
            default,
            priority: priority.unwrap_or_default(),
        };
        Request::new(question, ttl_minutes)
    }
}

impl Request {
    pub fn new(mut question: Question, ttl_minutes: Option<u32>) -> Result<Self> {
        question.title = fields::name("title", &question.title)?;
        question.body.retain(|paragraph| !paragraph.trim().is_empty());
        fields::at_most("body", &question.body.concat(), MAX_BODY_CHARS)?;
        fields::at_most("default", &question.default, MAX_NOTE_CHARS)?;
        if question.default.trim().is_empty() {
            return Err(ApiError::invalid(
                "default",
                "is empty. Say what you will do if nobody answers.",
            )
            .into());
        }

        let has_options = matches!(question.kind, DecisionType::Single | DecisionType::Multi);
        check_options("options", &question.options, has_options, "the types `single` and `multi`")?;
        let labelled = question.fields.iter().map(|field| (&field.id, &field.label));
        check_list("fields", labelled, question.kind == DecisionType::Form, "the type `form`")?;
        for (index, field) in question.fields.iter().enumerate() {
            let name = format!("fields[{index}].options");
            check_options(
                &name,
                &field.options,
                field.kind == FieldKind::Select,
                "the kind `select`",
            )?;
        }
        let ttl_minutes =
            fields::within("ttl_minutes", ttl_minutes.unwrap_or(DEFAULT_TTL_MINUTES), TTL_MINUTES)?;
        Ok(Self { question, ttl_minutes })
    }
}

impl Field {
    fn into_stored(self) -> DecisionField {
        let option = |choice| match choice {
            Choice::Plain(label) => DecisionOption::new(&label, &label),
            Choice::Labelled(option) => option,
        };
        let options = self.options.into_iter().flatten().map(option).collect();
        DecisionField {
            id: self.id,
            label: self.label,
            kind: self.kind,
            options,
            required: self.required.unwrap_or(false),
        }
    }
}

fn check_options(name: &str, options: &[DecisionOption], wanted: bool, by: &str) -> Result<()> {
    check_list(name, options.iter().map(|option| (&option.id, &option.label)), wanted, by)?;
    options.iter().enumerate().try_for_each(|(index, option)| {
        let description = option.description.as_deref().unwrap_or_default();
        fields::at_most(&format!("{name}[{index}].description"), description, MAX_NOTE_CHARS)
    })
}

fn check_list<'a>(
    name: &str,
    items: impl ExactSizeIterator<Item = (&'a String, &'a String)>,
    wanted: bool,
    by: &str,
) -> Result<()> {
    let problem = match items.len() {
        0 if wanted => Some(format!("needs at least one entry for {by}.")),
        1.. if !wanted => Some(format!("is only for {by}. Leave it out, or change that.")),
        count => (count > MAX_CHOICES).then(|| format!("may have at most {MAX_CHOICES} entries.")),
    };
    if let Some(problem) = problem {
        return Err(ApiError::invalid(name, problem).into());
    }
    let mut seen = HashSet::new();
    for (index, (id, label)) in items.enumerate() {
        fields::name(&format!("{name}[{index}].id"), id)?;
        fields::name(&format!("{name}[{index}].label"), label)?;
        if !seen.insert(id) {
            return Err(ApiError::invalid(
                &format!("{name}[{index}].id"),
                format_args!("repeats “{id}”."),
            )
            .into());
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn check(mut more: Value) -> Result<Request> {
        let mut arguments = json!({ "type": "approval", "title": "Ship it?", "default": "Wait" });
        arguments.as_object_mut().unwrap().append(more.as_object_mut().unwrap());
        fields::parse::<Arguments>(arguments)?.check()
    }

    #[test]
    fn one_string_is_a_body_and_plain_strings_are_choices() {
        let field = json!({ "id": "size", "label": "Size", "kind": "select", "options": ["S", { "id": "m", "label": "M" }] });
        let Request { question, ttl_minutes } =
            check(json!({ "type": "form", "body": "Why.", "fields": [field] })).unwrap();
        assert_eq!(
            (question.body, question.priority, ttl_minutes),
            (vec!["Why.".to_owned()], Priority::Normal, 720)
        );
        assert_eq!(Vec::from_iter(question.fields[0].options.iter().map(|it| &it.id)), ["S", "m"]);
    }

    #[test]
    fn each_mistake_names_its_field() {
        let option = json!({ "id": "a", "label": "A" });
        for (more, field) in [
            (json!({ "type": "poll" }), "type"),
            (json!({ "title": " " }), "title"),
            (json!({ "default": "" }), "default"),
            (json!({ "body": 7 }), "body"),
            (json!({ "priority": "urgent" }), "priority"),
            (json!({ "ttl_minutes": 0 }), "ttl_minutes"),
            (json!({ "ttl_minutes": 10_081 }), "ttl_minutes"),
            (json!({ "ttl": 5 }), "ttl"),
            (json!({ "options": [option] }), "options"),
            (json!({ "type": "single" }), "options"),
            (json!({ "type": "multi", "options": [option, option] }), "options[1].id"),
            (json!({ "type": "multi", "options": [{ "id": "a" }] }), "options[0].label"),
            (json!({ "type": "form" }), "fields"),
            (
                json!({ "type": "form", "fields": [{ "id": "a", "label": "A", "kind": "select" }] }),
                "fields[0].options",
            ),
        ] {
            assert_eq!(
                check(more.clone()).err().and_then(|error| error.0.field).as_deref(),
                Some(field),
                "{more}"
            );
        }
    }
}
