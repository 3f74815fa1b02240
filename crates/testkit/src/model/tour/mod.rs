//! What the demo shows in answer to a message without directives.

use super::script::{self, Directive, Tool};

/// What the script writes, where it gives a file's name for the content.
const FILES: [(&str, &str); 2] =
    [("app.toml", include_str!("app.toml")), ("draw.py", include_str!("draw.py"))];

pub fn script() -> Vec<Directive> {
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
