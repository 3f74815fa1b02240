//! Whether an answer fits its question.

use std::collections::BTreeMap;

use ongoing_types::{
    ApiError, DecisionAnswer, DecisionField, DecisionOption, DecisionType, FieldKind, Question,
};
use serde_json::Value;

use crate::{Result, fields};

const MAX_TEXT_CHARS: usize = 20_000;

/// Returns the answer without what was left blank.
pub fn check(question: &Question, mut answer: DecisionAnswer) -> Result<DecisionAnswer> {
    let kind = question.kind;
    let given = [
        ("approved", answer.approved.is_some(), kind == DecisionType::Approval),
        (
            "optionIds",
            answer.option_ids.is_some(),
            matches!(kind, DecisionType::Single | DecisionType::Multi),
        ),
        ("text", answer.text.is_some(), kind == DecisionType::Text),
        ("values", answer.values.is_some(), kind == DecisionType::Form),
    ];
    if let Some((field, ..)) = given.iter().find(|&&(_, present, wanted)| wanted && !present) {
        return Err(ApiError::invalid(
            field,
            format_args!("is required for a decision of the type `{kind}`."),
        )
        .into());
    }
    if let Some((field, ..)) = given.iter().find(|&&(_, present, wanted)| present && !wanted) {
        return Err(ApiError::invalid(
            field,
            format_args!("does not fit a decision of the type `{kind}`."),
        )
        .into());
    }

    if let Some(ids) = &answer.option_ids {
        check_choices(question, ids)?;
    }
    if let Some(text) = &answer.text {
        fields::at_most("text", text, MAX_TEXT_CHARS)?;
        if text.trim().is_empty() {
            return Err(ApiError::invalid("text", "is empty.").into());
        }
    }
    if let Some(values) = &mut answer.values {
        check_values(&question.fields, values)?;
    }
    answer.comment.take_if(|comment| comment.trim().is_empty());
    fields::at_most("comment", answer.comment.as_deref().unwrap_or_default(), MAX_TEXT_CHARS)?;
    Ok(answer)
}

fn check_choices(question: &Question, ids: &[String]) -> Result<(), ApiError> {
    if question.kind == DecisionType::Single && ids.len() != 1 {
        return Err(ApiError::invalid("optionIds", "must hold exactly one id."));
    }
    for (index, id) in ids.iter().enumerate() {
        if !question.options.iter().any(|option| option.id == *id) {
            return Err(ApiError::invalid(
                "optionIds",
                format_args!("may hold only {}.", ids_of(&question.options)),
            ));
        }
        if ids[..index].contains(id) {
            return Err(ApiError::invalid("optionIds", format_args!("repeats “{id}”.")));
        }
    }
    Ok(())
}

fn check_values(form: &[DecisionField], values: &mut BTreeMap<String, Value>) -> Result<()> {
    if let Some(unknown) = values.keys().find(|id| form.iter().all(|field| field.id != **id)) {
        return Err(ApiError::invalid(
            &format!("values.{}", fields::shorten(unknown, 50)),
            "is not a field of this form.",
        )
        .into());
    }
    values.retain(|_, value| {
        !value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty())
    });
    for field in form {
        let name = format!("values.{}", field.id);
        let problem = match (field.kind, values.get(&field.id)) {
            (_, None) if field.required => "is required.".to_owned(),
            (_, None)
            | (FieldKind::Number, Some(Value::Number(_)))
            | (FieldKind::Boolean, Some(Value::Bool(_))) => continue,
            (FieldKind::Text, Some(Value::String(text))) => {
                fields::at_most(&name, text, MAX_TEXT_CHARS / 4)?;
                continue;
            }
            (FieldKind::Select, Some(id))
                if field.options.iter().any(|option| *id == option.id) =>
            {
                continue;
            }
            (FieldKind::Select, _) => format!("must be one of {}.", ids_of(&field.options)),
            (FieldKind::Text, _) => "must be text.".to_owned(),
            (FieldKind::Number, _) => "must be a number.".to_owned(),
            (FieldKind::Boolean, _) => "must be true or false.".to_owned(),
        };
        return Err(ApiError::invalid(&name, problem).into());
    }
    Ok(())
}

fn ids_of(options: &[DecisionOption]) -> String {
    Vec::from_iter(options.iter().map(|option| format!("“{}”", option.id))).join(", ")
}
