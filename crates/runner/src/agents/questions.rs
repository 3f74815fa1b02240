//! The CLIs' own questions and plans, as the questions of decisions.

use ongoing_types::{DecisionOption, DecisionType, Priority, Question, limits::NAME_CHARS};
use serde_json::Value;

use super::adapter::Lenient;

const MAX_PLAN_CHARS: usize = 40_000;
/// Both CLIs tell their model to mark its favourite like this.
const RECOMMENDED: &str = "(Recommended)";

/// Both CLIs describe a question in nearly the same words. An option is a label or an object.
pub fn asked(question: &Value) -> Question {
    let text = question["question"].as_str().unwrap_or(question["title"].text());
    let mut options: Vec<_> = question["options"].list().iter().map(option).collect();
    let default = match options.iter().find(|option| option.recommended) {
        Some(favourite) => format!("The recommended option, {}", favourite.label),
        None => "Its own best judgement, saying what it assumed".into(),
    };
    let kind = match (options.is_empty(), question["multiSelect"] == true) {
        (true, _) => DecisionType::Text,
        (false, true) => DecisionType::Multi,
        (false, false) => DecisionType::Single,
    };
    // The CLIs promise their model that a person can always answer in their own words.
    if kind == DecisionType::Single {
        let description = Some("Say what in the comment.".into());
        options.push(DecisionOption { description, ..option(&"Something else".into()) });
    }
    let title = one_line(text);
    let body = Vec::from_iter((title != text.trim()).then(|| text.into()));
    Question { kind, title, body, options, fields: Vec::new(), default, priority: Priority::Normal }
}

pub fn plan(plan: &str) -> Question {
    let plan =
        if plan.trim().is_empty() { "The plan is in the agent's last message." } else { plan };
    let heading = plan.lines().find_map(|line| line.strip_prefix("# "));
    Question {
        kind: DecisionType::Approval,
        title: one_line(
            &heading.map_or("Approve the plan?".into(), |it| format!("Approve the plan: {it}")),
        ),
        body: vec![plan.chars().take(MAX_PLAN_CHARS).collect()],
        options: Vec::new(),
        fields: Vec::new(),
        default: "Nothing: the plan is not carried out".into(),
        priority: Priority::Normal,
    }
}

fn option(option: &Value) -> DecisionOption {
    let given = option.as_str().unwrap_or(option["label"].text());
    let label = one_line(&given.replace(RECOMMENDED, ""));
    let description =
        option["description"].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    DecisionOption {
        id: label.clone(),
        label,
        description,
        recommended: given.contains(RECOMMENDED),
    }
}

fn one_line(text: &str) -> String {
    let line = text
        .split(char::is_control)
        .map(str::trim)
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join(" ");
    match line.char_indices().nth(NAME_CHARS - 1) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}
