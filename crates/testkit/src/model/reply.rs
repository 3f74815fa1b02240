//! Decides what to answer, from a request's history alone and in neither vendor's words.

use super::script::{self, Directive, Tool};

/// One entry of a request's history.
#[derive(Debug)]
pub enum Entry<'a> {
    /// What a person, or the agent that delegated, wrote.
    Message(&'a str),
    /// The CLI tells the model that a background task has ended.
    TaskEnded,
    /// An earlier answer that used tools, and so completed one step of its script.
    Step,
    /// Anything else that the model could remember.
    Context(&'a str),
}

#[derive(Debug, PartialEq)]
pub enum Beat {
    Text(String),
    Thought(String),
    /// A directive that depends on time, on a gate or on the vendor.
    Act(Directive),
}

/// The part of the latest message's script that is due: up to its next tool, or else to its end.
pub fn next(history: &[Entry], tour: bool) -> Vec<Beat> {
    let is_prompt = |entry: &Entry| matches!(entry, Entry::Message(_) | Entry::TaskEnded);
    let (earlier, latest) = history.split_at(history.iter().rposition(is_prompt).unwrap_or(0));
    let script = match latest.first() {
        Some(Entry::Message(text)) => script_of(text, tour),
        Some(Entry::TaskEnded) => vec![Directive::Say("The background task has ended.".into())],
        _ => script_of("", false),
    };
    let done = latest.iter().filter(|entry| matches!(entry, Entry::Step)).count();
    let mut steps = script.split_inclusive(|directive| matches!(directive, Directive::Use(_)));

    let mut beats = Vec::new();
    let mut in_text = false;
    for directive in steps.nth(done).unwrap_or_default() {
        let gap = if in_text { "\n\n" } else { "" };
        beats.push(match directive {
            Directive::Say(text) => Beat::Text(format!("{gap}{text}")),
            Directive::Recall(prefix) => Beat::Text(format!("{gap}{}", recall(earlier, prefix))),
            Directive::Think(text) => Beat::Thought(text.clone()),
            Directive::Overflow(word) if !earlier.iter().any(|it| it.shows(word)) => continue,
            other => Beat::Act(other.clone()),
        });
        in_text = match directive {
            Directive::Say(_) | Directive::Recall(_) | Directive::Stream { .. } => true,
            Directive::Think(_) => false,
            _ => in_text,
        };
    }
    if !in_text && tool_of(&beats).is_none() {
        beats.push(Beat::Text("Done.".into()));
    }
    beats
}

pub fn tool_of(beats: &[Beat]) -> Option<&Tool> {
    match beats.last() {
        Some(Beat::Act(Directive::Use(tool))) => Some(tool),
        _ => None,
    }
}

fn script_of(message: &str, tour: bool) -> Vec<Directive> {
    let script = script::parse(message);
    match (script.is_empty(), tour) {
        (false, _) => script,
        (true, true) => super::tour::script(message),
        (true, false) => vec![Directive::Say(
            "Hello! I am a scripted model. Give me a directive, such as `run: ls` or `say: hello`."
                .into(),
        )],
    }
}

fn recall(history: &[Entry], prefix: &str) -> String {
    let texts = history.iter().filter_map(|entry| match entry {
        Entry::Message(text) | Entry::Context(text) => Some(text),
        Entry::TaskEnded | Entry::Step => None,
    });
    let mut found = Vec::new();
    for word in
        texts.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c)))
    {
        if word.len() > prefix.len() && word.starts_with(prefix) && !found.contains(&word) {
            found.push(word);
        }
    }
    format!("I recall {}.", if found.is_empty() { "nothing".into() } else { found.join(", ") })
}

impl Entry<'_> {
    fn shows(&self, word: &str) -> bool {
        matches!(self, Self::Context(text) if text.contains(word))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_history_picks_the_step() {
        let mut history = vec![Entry::Message("say: a\nsay: b\nrun: ls")];
        let run = Beat::Act(Directive::Use(Tool::Run("ls".into())));
        assert_eq!(
            next(&history, false),
            [Beat::Text("a".into()), Beat::Text("\n\nb".into()), run]
        );

        history.extend([Entry::Step, Entry::Context("code-7, code-7 and code-8.")]);
        assert_eq!(next(&history, false), [Beat::Text("Done.".into())]);

        history.push(Entry::Message("recall: code-\nNot code-9."));
        assert_eq!(next(&history, false), [Beat::Text("I recall code-7, code-8.".into())]);
    }
}
