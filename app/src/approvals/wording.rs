//! Who asked, and how a decision ended, in words. Only a person's answer is put as an answer.

use ongoing_types::*;
use serde_json::Value;

pub fn asker(decision: &Decision) -> &'static str {
    if decision.asked_by == Actor::Platform { "Ongoing" } else { decision.thread.agent.name() }
}

/// The line for the moment at which it closed.
pub fn closing(decision: &Decision) -> String {
    format!("{}: {}", verdict(decision), decision.question.title)
}

pub fn verdict(decision: &Decision) -> String {
    match (decision.status, &decision.closed_by) {
        (DecisionStatus::Answered, Some(Actor::User { name, .. })) => format!("Answered by {name}"),
        (DecisionStatus::Cancelled, Some(Actor::User { name, .. })) => {
            format!("Dismissed by {name}")
        }
        (DecisionStatus::Cancelled, Some(Actor::Agent)) => {
            format!("Withdrawn by {}", decision.thread.agent.name())
        }
        (DecisionStatus::Expired, _) => "Expired without an answer".to_owned(),
        _ => "No longer needed".to_owned(),
    }
}

/// What follows from it, a line for each part. Empty if nothing does.
pub fn result(decision: &Decision) -> String {
    let question = &decision.question;
    if decision.status == DecisionStatus::Expired {
        return format!("{} proceeds with its default: {}", asker(decision), question.default);
    }
    let Some(answer) = &decision.answer else { return String::new() };
    let mut lines = Vec::new();
    lines.extend(answer.approved.map(|yes| if yes { "Approved" } else { "Rejected" }.to_owned()));
    lines.extend(answer.option_ids.as_ref().map(|ids| {
        let labels: Vec<_> = ids.iter().map(|id| label(&question.options, id)).collect();
        if labels.is_empty() { "None of the options".to_owned() } else { labels.join(", ") }
    }));
    lines.extend(answer.text.clone());
    for field in &question.fields {
        let value = match answer.values.as_ref().and_then(|values| values.get(&field.id)) {
            None => continue,
            Some(Value::Bool(yes)) => if *yes { "Yes" } else { "No" }.to_owned(),
            Some(Value::String(text)) => label(&field.options, text).to_owned(),
            Some(number) => number.to_string(),
        };
        lines.push(format!("{}: {value}", field.label));
    }
    lines.extend(answer.comment.as_ref().map(|comment| format!("“{comment}”")));
    lines.join("\n")
}

fn label<'a>(options: &'a [DecisionOption], id: &'a str) -> &'a str {
    options.iter().find(|option| option.id == id).map_or(id, |option| &option.label)
}
