//! Finds all that a snapshot has to hold, without reading it.

use std::{
    ffi::OsStr,
    fs::{self, DirEntry, File, Metadata},
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, Read},
    os::unix::{
        ffi::{OsStrExt, OsStringExt},
        fs::{MetadataExt, OpenOptionsExt},
    },
    path::Path,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::{
    entry::{Note, RESERVED, join},
    store::Store,
};

/// Well above the step of a file system's clock, within which two changes look like one.
const SETTLING: Duration = Duration::from_millis(50);
const MAX_DEPTH: usize = 200;
const RULES_BYTES: u64 = 1 << 20;

pub struct Found {
    pub path: Vec<u8>,
    pub kind: Kind,
    /// It differs after any change. `None` if the last change was too recent to rely on that.
    pub stamp: Option<u64>,
}

#[derive(Clone, Copy)]
pub enum Kind {
    File { permissions: u32 },
    Link,
    Other(Note),
}

pub fn walk(store: &Store) -> io::Result<Vec<Found>> {
    let settled = (SystemTime::now() - SETTLING).duration_since(UNIX_EPOCH).unwrap_or_default();
    let mut walk = Walk { store, settled, found: Vec::new(), bytes: 0 };
    walk.folder(b"", entries(&store.workspace)?, None, 0)?;
    Ok(walk.found)
}

/// Opens no link, and waits for no pipe that has taken the file's place.
pub fn read(file: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let mut content = Vec::new();
    let opened = File::options().read(true).custom_flags(flags).open(file)?;
    let length = opened.take(limit + 1).read_to_end(&mut content)?;
    if length as u64 > limit { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(content) }
}

struct Walk<'a> {
    store: &'a Store,
    /// Since the epoch.
    settled: Duration,
    found: Vec<Found>,
    bytes: u64,
}

/// What one folder says to ignore.
struct Rules<'a> {
    patterns: Gitignore,
    /// Where, in the path of something in that folder, the folder's own path ends.
    start: usize,
    outer: Option<&'a Rules<'a>>,
}

impl Walk<'_> {
    fn folder(
        &mut self,
        path: &[u8],
        entries: Vec<(Vec<u8>, DirEntry)>,
        outer: Option<&Rules>,
        depth: usize,
    ) -> io::Result<()> {
        let has = |wanted: &[u8]| entries.iter().any(|(name, _)| name == wanted);
        // As in git, a repository is not subject to the rules of the one around it.
        let is_repository = has(b".git");
        let outer = outer.filter(|_| !is_repository);
        let own = (is_repository || has(b".gitignore")).then(|| Rules {
            patterns: patterns(&self.store.place(path)),
            start: path.len() + usize::from(!path.is_empty()),
            outer,
        });
        let found_before = self.found.len();
        for (name, entry) in &entries {
            if !name.eq_ignore_ascii_case(b".git") && name != RESERVED.as_bytes() {
                self.entry(join(path, name), entry, own.as_ref().or(outer), depth)?;
            }
        }
        match self.found.len() == found_before && !path.is_empty() {
            true => self.note(join(path, RESERVED.as_bytes()), Note::EmptyFolder),
            false => Ok(()),
        }
    }

    fn entry(
        &mut self,
        path: Vec<u8>,
        entry: &DirEntry,
        rules: Option<&Rules>,
        depth: usize,
    ) -> io::Result<()> {
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
        if rules.is_some_and(|rules| rules.ignore(&path, is_folder)) {
            return self.note(path, Note::Ignored);
        }
        let outcome = match is_folder {
            true if depth == MAX_DEPTH => Err(io::ErrorKind::InvalidFilename.into()),
            true => match entries(&entry.path()) {
                Ok(entries) => return self.folder(&path, entries, rules, depth + 1),
                Err(error) => Err(error),
            },
            false => entry.metadata(),
        };
        match outcome {
            Ok(metadata) => self.file(path, &metadata),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            Err(_) => self.note(path, Note::Unrecorded(0)),
        }
    }

    fn file(&mut self, path: Vec<u8>, metadata: &Metadata) -> io::Result<()> {
        let changed = Duration::new(metadata.ctime() as u64, metadata.ctime_nsec() as u32);
        let stamp = hash((changed, metadata.ino(), metadata.len(), metadata.mode()));
        let is_gitmodules = || path.to_ascii_lowercase().ends_with(b".gitmodules");
        let kind = match (metadata.is_file(), metadata.is_symlink()) {
            (true, _) if metadata.len() > self.store.limits.file_bytes => {
                let stamp = hash((metadata.len(), metadata.mtime(), metadata.mtime_nsec()));
                return self.note(path, Note::Unrecorded(stamp));
            }
            (true, _) => Kind::File { permissions: metadata.mode() & 0o777 },
            // Git refuses a link of that name.
            (_, true) if !is_gitmodules() => Kind::Link,
            _ => return self.note(path, Note::Ignored),
        };
        self.bytes += metadata.len();
        self.add(Found { path, kind, stamp: (changed < self.settled).then_some(stamp) })
    }

    fn note(&mut self, path: Vec<u8>, note: Note) -> io::Result<()> {
        self.add(Found { path, kind: Kind::Other(note), stamp: Some(hash(note)) })
    }

    fn add(&mut self, found: Found) -> io::Result<()> {
        self.found.push(found);
        let limits = self.store.limits;
        let limit = if self.found.len() > limits.entries {
            format!("{} files", limits.entries)
        } else if self.bytes > limits.workspace_bytes {
            format!("{} MiB", limits.workspace_bytes >> 20)
        } else {
            return Ok(());
        };
        Err(io::Error::other(format!(
            "The workspace is too large to snapshot: it holds more than {limit}. List dependencies \
             and build output in a .gitignore."
        )))
    }
}

impl Rules<'_> {
    /// The innermost rule decides.
    fn ignore(&self, path: &[u8], is_folder: bool) -> bool {
        let verdict = self.patterns.matched(OsStr::from_bytes(&path[self.start..]), is_folder);
        match verdict.is_none() {
            true => self.outer.is_some_and(|outer| outer.ignore(path, is_folder)),
            false => verdict.is_ignore(),
        }
    }
}

fn entries(folder: &Path) -> io::Result<Vec<(Vec<u8>, DirEntry)>> {
    let named = |entry: DirEntry| (entry.file_name().into_vec(), entry);
    fs::read_dir(folder)?.map(|entry| entry.map(named)).collect()
}

/// As in git, a line that is no pattern is passed over.
fn patterns(folder: &Path) -> Gitignore {
    let mut builder = GitignoreBuilder::new(".");
    for file in [".git/info/exclude", ".gitignore"] {
        let content = read(&folder.join(file), RULES_BYTES).unwrap_or_default();
        for line in String::from_utf8_lossy(&content).trim_start_matches('\u{feff}').lines() {
            _ = builder.add_line(None, line);
        }
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
