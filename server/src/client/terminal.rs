//! All that the client prints passes through here, so that nothing which an agent wrote can drive
//! the terminal. Results go to standard output, and everything else to standard error.

use std::io::{self, Write};

use ongoing_app::reveal_hidden;
use serde::Serialize;

/// An agent's own text. Unlike a command, it keeps the invisible characters that some scripts need.
pub fn prose(text: &str) -> io::Result<()> {
    print(&without_controls(&text.replace('\r', ""), |it| it.escape_unicode().to_string()))
}

pub fn line(text: impl AsRef<str>) -> io::Result<()> {
    print(&(reveal_hidden(text.as_ref()) + "\n"))
}

pub fn note(text: impl AsRef<str>) {
    ask(&format!("{}\n", text.as_ref()));
}

/// A note that leaves the cursor at its end.
pub fn ask(text: &str) {
    let _ = io::stderr().write_all(reveal_hidden(text).as_bytes());
}

pub fn json(value: &impl Serialize) -> io::Result<()> {
    raw_json(&serde_json::to_string(value)?)
}

/// JSON allows some control characters in its strings as they are.
pub fn raw_json(json: &str) -> io::Result<()> {
    print(&(without_controls(json, |it| format!("\\u{:04x}", u32::from(it))) + "\n"))
}

/// A list, as a table or as JSON.
pub fn list<T: Serialize, const N: usize>(
    as_json: bool,
    items: &[T],
    head: [&str; N],
    cells: impl Fn(&T) -> [String; N],
) -> io::Result<()> {
    if as_json {
        return items.iter().try_for_each(json);
    }
    let body = items.iter().map(|item| cells(item).map(|it| it.replace(['\n', '\t'], " ")));
    let rows: Vec<_> = [head.map(str::to_owned)].into_iter().chain(body).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or(0).min(200));
    rows.iter().try_for_each(|row| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        line(cells.collect::<String>().trim_end())
    })
}

fn without_controls(text: &str, escape: fn(char) -> String) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character.is_control() && !matches!(character, '\n' | '\t') {
            true => shown += &escape(character),
            false => shown.push(character),
        }
    }
    shown
}

fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes())?;
    stdout.flush()
}
