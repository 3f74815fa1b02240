//! The files in which the CLIs keep their conversations, for copying to a fork.

use std::{
    fs,
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use ongoing_link::conversations::{Lookup, MAX_FILES};
use ongoing_types::{Agent, WorkspacePath};

use super::{HOME, claude, codex, transcript};

/// A transcript's name ends in its conversation's UUID.
const ID_BYTES: usize = 36;
const HEADER_BYTES: u64 = 1024 * 1024;

pub fn folder_of(agent: Agent) -> PathBuf {
    match agent {
        Agent::Claude => claude::transcripts(),
        Agent::Codex => codex::transcripts(),
    }
}

/// A branch of Codex's holds only what is new, and names its parent in its first line.
pub fn files_of(Lookup { agent, name }: Lookup) -> io::Result<Vec<PathBuf>> {
    let folder = folder_of(agent);
    let mut needed = vec![transcript::find_sound(&folder, &name).map_err(io::Error::other)?];
    let mut others = transcript::all_in(&folder);
    others.retain(|path| *path != needed[0]);
    for index in 0..MAX_FILES {
        let Some(file) = needed.get(index).and_then(transcript::open_regular) else { break };
        let mut header = String::new();
        BufReader::new(file.take(HEADER_BYTES)).read_line(&mut header)?;
        needed.extend(
            others.extract_if(.., |path| id_of(path).is_some_and(|id| header.contains(id))),
        );
    }
    Ok(needed.iter().filter_map(|path| Some(path.strip_prefix(HOME).ok()?.to_owned())).collect())
}

/// The path may come from another sandbox, so it can name nothing but a transcript.
pub fn locate(path: &WorkspacePath) -> io::Result<PathBuf> {
    let path = Path::new(HOME).join(path.as_str());
    let is_transcript = path.extension().is_some_and(|extension| extension == "jsonl")
        && Agent::ALL.iter().any(|agent| path.starts_with(folder_of(*agent)));
    if is_transcript { Ok(path) } else { Err(io::Error::other("that is not a transcript")) }
}

pub fn open(path: &WorkspacePath) -> io::Result<fs::File> {
    transcript::open_regular(locate(path)?).ok_or(io::ErrorKind::NotFound.into())
}

fn id_of(path: &Path) -> Option<&str> {
    let stem = path.file_stem()?.to_str()?;
    stem.get(stem.len().checked_sub(ID_BYTES)?..)
}
