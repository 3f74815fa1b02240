//! What the demo shows in answer to a message without directives.

use super::script::{self, Directive, Tool};

/// What the script writes, where it gives a file's name for the content.
const FILES: [(&str, &str); 2] =
    [("app.toml", include_str!("app.toml")), ("draw.py", include_str!("draw.py"))];

/// The title of its decision, which the message about the outcome repeats.
const QUESTION: &str = "Which moon should the page draw?";

pub fn script(message: &str) -> Vec<Directive> {
    if message.contains(QUESTION) {
        let thanks =
            "The outcome has reached me as a message. Had I been asleep, it would have woken me.";
        return vec![Directive::Say(thanks.to_owned())];
    }
    let mut script = script::parse(include_str!("script.txt"));
    for directive in &mut script {
        if let Directive::Use(Tool::Write { content, .. }) = directive
            && let Some((_, file)) = FILES.iter().find(|(name, _)| *name == content.trim())
        {
            *content = (*file).to_owned();
        }
    }
    script
}
