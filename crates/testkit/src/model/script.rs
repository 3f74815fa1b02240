//! The script language: one directive per line of a user's message. Other lines are ignored.
//!
//! | directive | the model |
//! |---|---|
//! | `say: TEXT` | writes a paragraph |
//! | `think: TEXT` | thinks aloud |
//! | `stream: N [every MS] [timed]` | writes `1 `, `2 `, … as N chunks, or `1@MICROS ` if timed |
//! | `recall: PREFIX` | lists the words with that prefix that came before this message |
//! | `run: COMMAND` | runs a command and waits for it |
//! | `background: COMMAND` | starts a command and carries on |
//! | `write: PATH CONTENT` | writes a file, with a newline at its end |
//! | `edit: PATH OLD => NEW` | replaces whole lines of a file |
//! | `read: PATH` | reads a file |
//! | `plan: [x] a \| [>] b \| c` | sets its checklist: done, in progress, pending |
//! | `delegate: SCRIPT` | starts a sub-agent on that script |
//! | `tool: NAME JSON` | calls any tool, such as `mcp__server__tool` |
//! | `with: DIRECTIVE` | uses that directive's tool in one answer with the next tool |
//! | `overflow: WORD` | refuses a Chat Completions request as too long, while an earlier answer or result holds the word |
//! | `tokens: N` | reports N input tokens instead of 100, as if its context were that full |
//! | `hold: GATE` | stalls in mid-stream until the gate is released |
//! | `cut [until GATE]` | drops the connection in mid-stream |
//! | `fail: STATUS [final] [until GATE]` | answers with an error, which if final forbids retries |
//!
//! `\n` is a line break and `\\` a backslash in TEXT, CONTENT, OLD, NEW and SCRIPT.

use std::time::Duration;

use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub enum Directive {
    Say(String),
    Think(String),
    Stream { chunks: u32, every: Duration, timed: bool },
    Recall(String),
    Use(Tool),
    With(Tool),
    Overflow(String),
    Tokens(u64),
    Hold(String),
    Cut { until: Option<String> },
    Fail { status: u16, is_final: bool, until: Option<String> },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Tool {
    Run(String),
    Background(String),
    Write { path: String, content: String },
    Edit { path: String, old: String, new: String },
    Read(String),
    Plan(Vec<Step>),
    Delegate(String),
    Named { name: String, input: Value },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub text: String,
    pub status: &'static str,
}

/// A directive with bad arguments becomes a paragraph that says so.
pub fn parse(message: &str) -> Vec<Directive> {
    message.lines().filter_map(|line| parse_line(line.trim())).collect()
}

fn parse_line(line: &str) -> Option<Directive> {
    let (head, until) = match line.rsplit_once(" until ") {
        Some((head, gate)) => (head, Some(gate.to_owned())),
        None => (line, None),
    };
    if head == "cut" {
        return Some(Directive::Cut { until });
    }
    let (name, rest) = line.split_once(':')?;
    let rest = rest.trim();
    let directive = match name {
        "say" => Some(Directive::Say(unescape(rest))),
        "think" => Some(Directive::Think(unescape(rest))),
        "stream" => stream(rest),
        "recall" => Some(Directive::Recall(rest.into())),
        "tokens" => rest.parse().ok().map(Directive::Tokens),
        "hold" => Some(Directive::Hold(rest.into())),
        "fail" => fail(&head["fail:".len()..], until),
        "run" => Some(Directive::Use(Tool::Run(rest.into()))),
        "background" => Some(Directive::Use(Tool::Background(rest.into()))),
        "read" => Some(Directive::Use(Tool::Read(rest.into()))),
        "write" => write(rest).map(Directive::Use),
        "edit" => edit(rest).map(Directive::Use),
        "plan" => Some(Directive::Use(Tool::Plan(rest.split('|').map(step).collect()))),
        "delegate" => Some(Directive::Use(Tool::Delegate(unescape(rest)))),
        "tool" => named(rest).map(Directive::Use),
        "with" => match parse_line(rest) {
            Some(Directive::Use(tool)) => Some(Directive::With(tool)),
            _ => None,
        },
        "overflow" => Some(Directive::Overflow(rest.into())),
        _ => return None,
    };
    Some(directive.unwrap_or_else(|| Directive::Say(format!("I cannot follow `{line}`."))))
}

fn stream(arguments: &str) -> Option<Directive> {
    let words: Vec<_> = arguments.split_whitespace().collect();
    let timed = words.last() == Some(&"timed");
    let (chunks, millis) = match words[..words.len() - usize::from(timed)] {
        [chunks] => (chunks, "0"),
        [chunks, "every", millis] => (chunks, millis),
        _ => return None,
    };
    let every = Duration::from_millis(millis.parse().ok()?);
    Some(Directive::Stream { chunks: chunks.parse().ok()?, every, timed })
}

fn fail(arguments: &str, until: Option<String>) -> Option<Directive> {
    let status = arguments.trim_end_matches(" final").trim().parse().ok()?;
    let is_final = arguments.ends_with(" final");
    (400..600).contains(&status).then_some(Directive::Fail { status, is_final, until })
}

fn write(arguments: &str) -> Option<Tool> {
    let (path, content) = arguments.split_once(' ')?;
    let content = format!("{}\n", unescape(content).trim_end_matches('\n'));
    Some(Tool::Write { path: path.into(), content })
}

fn edit(arguments: &str) -> Option<Tool> {
    let (path, change) = arguments.split_once(' ')?;
    let (old, new) = change.split_once(" => ")?;
    Some(Tool::Edit { path: path.into(), old: unescape(old), new: unescape(new) })
}

fn named(arguments: &str) -> Option<Tool> {
    let (name, json) = arguments.split_once(' ').unwrap_or((arguments, "{}"));
    Some(Tool::Named { name: name.into(), input: serde_json::from_str(json).ok()? })
}

fn step(text: &str) -> Step {
    let text = text.trim();
    let (status, text) = match text.split_at_checked(4) {
        Some(("[x] ", text)) => ("completed", text),
        Some(("[>] ", text)) => ("in_progress", text),
        _ => ("pending", text),
    };
    Step { text: text.into(), status }
}

fn unescape(text: &str) -> String {
    text.split("\\\\").map(|part| part.replace("\\n", "\n")).collect::<Vec<_>>().join("\\")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_directives_among_other_lines() {
        let script =
            "Note: plain\nsay: a\\nb\\\\n\nstream: 3 every 5 timed\ncut until g\nfail: 502 final";
        assert_eq!(
            parse(script),
            [
                Directive::Say("a\nb\\n".into()),
                Directive::Stream { chunks: 3, every: Duration::from_millis(5), timed: true },
                Directive::Cut { until: Some("g".into()) },
                Directive::Fail { status: 502, is_final: true, until: None },
            ]
        );
    }

    #[test]
    fn says_which_directive_is_wrong() {
        for line in
            ["stream: many", "stream:", "fail: 200", "fail: until g", "edit: a b", "tool: x {"]
        {
            assert_eq!(parse(line), [Directive::Say(format!("I cannot follow `{line}`."))]);
        }
    }
}
