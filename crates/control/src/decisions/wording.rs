//! What an agent is told about its decisions. It may read this days later, after its conversation
//! was compacted, so each text repeats the question.

use ongoing_types::{Actor, Decision, DecisionAnswer, DecisionOption, DecisionStatus, Question};
use serde_json::Value;

pub fn parked(decision: &Decision) -> String {
    format!(
        "Nobody has answered yet: the question is parked as decision {}. The person's answer will reach you as a new \
         message, perhaps days from now; if there is none by {}, you will be told to proceed with \
         your default. Do not wait, poll or act on it now: do other work that does not depend on it, \
         or end your turn.",
        decision.id, decision.expires_at
    )
}

pub fn overtaken(decision: &Decision) -> String {
    format!(
        "Decision {} has just been answered. The answer reaches you as a new message.",
        decision.id
    )
}

pub fn outcome(decision: &Decision) -> String {
    let Decision { id, question, .. } = decision;
    let subject = format!("Decision {id}, “{}”,", question.title);
    let person = match &decision.closed_by {
        Some(Actor::User { name, .. }) => name.as_str(),
        _ => "",
    };
    match (decision.status, &decision.answer) {
        (DecisionStatus::Open, _) => format!("{subject} is still open."),
        (_, Some(answer)) => {
            format!("{subject} was answered by {person}.\n\n{}", describe(question, answer))
        }
        (DecisionStatus::Expired, _) => format!(
            "{subject} has expired: nobody answered. This is not an answer or an approval from a \
             person. Proceed with your default: {}",
            question.default
        ),
        _ if person.is_empty() => format!("{subject} was cancelled."),
        _ => format!(
            "{subject} was dismissed by {person} without an answer. Drop the matter: do not take your default either."
        ),
    }
}

fn describe(question: &Question, answer: &DecisionAnswer) -> String {
    let mut lines = Vec::new();
    lines.extend(
        answer
            .approved
            .map(|approved| if approved { "Approved." } else { "Not approved." }.to_owned()),
    );
    lines.extend(answer.option_ids.iter().map(|ids| match ids.as_slice() {
        [] => "They chose none of the options.".to_owned(),
        ids => format!(
            "They chose: {}",
            Vec::from_iter(ids.iter().map(|id| option(&question.options, id))).join("; ")
        ),
    }));
    lines.extend(answer.text.clone());
    for field in &question.fields {
        let value = match answer.values.as_ref().and_then(|values| values.get(&field.id)) {
            None => "(left blank)".to_owned(),
            Some(Value::String(text)) => option(&field.options, text),
            Some(value) => value.to_string(),
        };
        lines.push(format!("- {} ({}): {value}", field.label, field.id));
    }
    lines.extend(answer.comment.iter().map(|comment| format!("\nTheir comment: {comment}")));
    lines.join("\n")
}

fn option(options: &[DecisionOption], id: &str) -> String {
    let labelled = options.iter().find(|option| option.id == id && option.label != id);
    labelled.map_or_else(|| id.to_owned(), |option| format!("{} ({id})", option.label))
}
