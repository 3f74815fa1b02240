//! Reads what a CLI has saved. Both keep a conversation as one file of JSON lines, named after it.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use ongoing_link::conversations::TRANSCRIPT_BYTES;
use serde::de::IgnoredAny;

/// Codex files its transcripts by year, month and day.
const FOLDER_DEPTH: u32 = 3;

/// The error is the reason why the conversation is lost.
pub fn find_sound(folder: &Path, name: &str) -> Result<PathBuf, &'static str> {
    let suffix = format!("{name}.jsonl");
    let path = all_in(folder).into_iter().find(|path| path.to_string_lossy().ends_with(&suffix));
    let path = path.ok_or("its saved state is missing")?;
    let file = open_regular(&path).ok_or(DAMAGED)?;
    if file.metadata().is_ok_and(|metadata| metadata.len() > TRANSCRIPT_BYTES as u64) {
        return Err("its saved state has grown too large");
    }
    let mut values =
        serde_json::Deserializer::from_reader(BufReader::new(file)).into_iter::<IgnoredAny>();
    values.next().is_some_and(|first| first.is_ok()).then_some(path).ok_or(DAMAGED)
}

pub const DAMAGED: &str = "its saved state is damaged";
pub const LACKS_POINT: &str = "its saved state no longer reaches back to that turn";

/// `None` if the file cannot be read.
pub fn has_line(transcript: &Path, mut is_it: impl FnMut(&str) -> bool) -> Option<bool> {
    for line in BufReader::new(open_regular(transcript)?).split(b'\n') {
        if is_it(&String::from_utf8_lossy(&line.ok()?)) {
            return Some(true);
        }
    }
    Some(false)
}

/// The agent chooses these paths, and opening a pipe or a device could block for ever.
pub fn open_regular(path: impl AsRef<Path>) -> Option<File> {
    path.as_ref().is_file().then(|| File::open(path).ok())?
}

/// `None` unless it is a text file of at most this size.
pub fn read_text(path: impl AsRef<Path>, limit: u64) -> Option<String> {
    String::from_utf8(read(path, limit)?).ok()
}

/// `None` unless it is a file of at most this size.
pub fn read(path: impl AsRef<Path>, limit: u64) -> Option<Vec<u8>> {
    let mut content = Vec::new();
    let length = open_regular(path)?.take(limit + 1).read_to_end(&mut content).ok()?;
    (length as u64 <= limit).then_some(content)
}

pub fn all_in(folder: &Path) -> Vec<PathBuf> {
    let (mut found, mut folders) = (Vec::new(), vec![(folder.to_owned(), FOLDER_DEPTH)]);
    while let Some((folder, depth)) = folders.pop() {
        for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
            if path.extension().is_some_and(|extension| extension == "jsonl") {
                found.push(path);
            } else if depth > 0 {
                folders.push((path, depth - 1));
            }
        }
    }
    found
}
