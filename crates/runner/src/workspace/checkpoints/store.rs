//! The git store: writing trees into it, and keeping it within its bounds.

use std::{
    env,
    ffi::OsStr,
    fs,
    io::{self, BufWriter, Write},
    os::unix::ffi::OsStrExt,
    path::PathBuf,
    process::{Child, Command, Stdio},
    thread,
    time::{SystemTime, UNIX_EPOCH},
};

use ongoing_link::checkpoints::Tree;

use super::entry::{NOTE_MODE, Note, note_path};

/// Each tree has a reference here, and their names sort by age.
const KEPT: &str = "refs/checkpoints";
const MAX_LOOSE_OBJECTS: u64 = 5_000;
const MAX_PACKS: u64 = 50;
const QUOTED_CHARS: usize = 300;

const SETTINGS: [&str; 4] = [
    "core.compression=1",
    "core.bigFileThreshold=1m",
    "core.hooksPath=/dev/null",
    // It would refuse names that are harmless here.
    "core.protectNTFS=false",
];

pub struct Store {
    pub folder: PathBuf,
    pub workspace: PathBuf,
    pub limits: Limits,
}

#[derive(Clone, Copy)]
pub struct Limits {
    /// Beyond these two, there is no snapshot.
    pub entries: usize,
    pub workspace_bytes: u64,
    /// A larger file is left out.
    pub file_bytes: u64,
    /// Beyond these two, the oldest snapshots go.
    pub snapshots: usize,
    pub store_bytes: u64,
}

/// Changes a tree, in the language of `git fast-import`.
pub struct Draft<'a>(&'a mut dyn Write);

impl Store {
    /// Where a snapshot's path is in the file system.
    pub fn place(&self, path: &[u8]) -> PathBuf {
        self.workspace.join(OsStr::from_bytes(path))
    }

    /// Makes a tree out of another. Its commit has no parent, so that it can go by itself.
    pub fn derive(
        &self,
        base: &Tree,
        change: impl FnOnce(&mut Draft) -> io::Result<()> + Send,
    ) -> io::Result<Tree> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        let output =
            self.exchange(&["fast-import", "--quiet", "--done", "--depth=0"], |input| {
                writeln!(input, "commit {KEPT}/{now:024}\ncommitter Ongoing <> 0 +0000\ndata 0")?;
                writeln!(input, "M 040000 {base} \"\"")?;
                change(&mut Draft(input))?;
                writeln!(input, "ls \"\"\n\ndone")
            })?;
        let listing = String::from_utf8_lossy(&output);
        let id = listing.split_whitespace().nth(2).unwrap_or_default();
        Tree::try_from(id.to_owned()).map_err(io::Error::other)
    }

    /// Drops the oldest trees while there are too many or they take too much room.
    pub fn tidy(&self) -> io::Result<()> {
        let names = self.run(&["for-each-ref", "--format=%(refname)", KEPT])?;
        let names = String::from_utf8_lossy(&names);
        let mut names = &Vec::from_iter(names.lines())[..];
        let (mut bytes, mut is_scattered) = self.size()?;
        loop {
            let keep = match bytes > self.limits.store_bytes {
                true => names.len().div_ceil(2),
                // A tenth goes at once, so that not every turn has to pack the store.
                false if names.len() > self.limits.snapshots => self.limits.snapshots * 9 / 10,
                false => names.len(),
            };
            if keep == names.len() && !is_scattered {
                return Ok(());
            }
            let dropped;
            (dropped, names) = names.split_at(names.len() - keep);
            self.exchange(&["update-ref", "--stdin"], |input| {
                dropped.iter().try_for_each(|name| writeln!(input, "delete {name}"))
            })?;
            self.run(&["repack", "-a", "-d", "-q", "-n", "--window=0", "--no-write-bitmap-index"])?;
            self.run(&["prune"])?;
            (bytes, is_scattered) = (self.size()?.0, false);
            if self.latest().is_none_or(|latest| self.require([&latest]).is_err()) {
                self.forget_latest();
            }
        }
    }

    pub fn run(&self, arguments: &[&str]) -> io::Result<Vec<u8>> {
        self.exchange(arguments, |_| Ok(()))
    }

    /// Runs git with what `feed` writes as its input, and returns its output.
    pub fn exchange(
        &self,
        arguments: &[&str],
        feed: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send,
    ) -> io::Result<Vec<u8>> {
        let mut child = self.spawn(arguments)?;
        let mut input = BufWriter::new(child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?);
        let (fed, output) = thread::scope(|scope| {
            let feeding = thread::Builder::new()
                .spawn_scoped(scope, move || feed(&mut input).and_then(|()| input.flush()));
            let output = child.wait_with_output();
            (feeding.and_then(|it| it.join().unwrap_or(Err(io::ErrorKind::Other.into()))), output)
        });
        let output = output?;
        if output.status.success() {
            return fed.map(|()| output.stdout);
        }
        let words = String::from_utf8_lossy(&output.stderr);
        let words = words.lines().next().unwrap_or_default().chars().take(QUOTED_CHARS);
        Err(io::Error::other(format!("Git failed: {}.", String::from_iter(words))))
    }

    /// Makes the store first, or what it has lost of itself.
    pub fn spawn(&self, arguments: &[&str]) -> io::Result<Child> {
        if ["HEAD", "objects", "refs"].iter().any(|part| !self.folder.join(part).exists()) {
            self.start(&["init", "--quiet", "--bare", "--template="])?.wait()?;
        }
        self.start(arguments)
    }

    fn start(&self, arguments: &[&str]) -> io::Result<Child> {
        let spawned = Command::new("git")
            .env_clear()
            .envs(env::var_os("PATH").map(|path| ("PATH", path)))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_DIR", &self.folder)
            .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
            .args(arguments)
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        spawned.map_err(|error| io::Error::other(format!("Git could not be run: {error}.")))
    }

    /// Its bytes, and whether they are in so many files that git would be slow.
    fn size(&self) -> io::Result<(u64, bool)> {
        let report = self.run(&["count-objects", "-v"])?;
        let report = String::from_utf8_lossy(&report);
        let figure = |name: &str| {
            let value = report.lines().find_map(|line| line.strip_prefix(name)?.parse().ok());
            value.unwrap_or(0_u64)
        };
        // What an import that was cut short has left.
        let leftovers = fs::read_dir(self.folder.join("objects/pack"))?.flatten();
        for file in leftovers.filter(|file| file.file_name().as_bytes().starts_with(b"tmp_")) {
            fs::remove_file(file.path())?;
        }
        let is_scattered = figure("count: ") > MAX_LOOSE_OBJECTS || figure("packs: ") > MAX_PACKS;
        Ok(((figure("size: ") + figure("size-pack: ")) * 1024, is_scattered))
    }
}

impl Draft<'_> {
    pub fn content(&mut self, path: &[u8], mode: &str, content: &[u8]) -> io::Result<()> {
        writeln!(self.0, "M {mode} inline {}\ndata {}", quoted(path), content.len())?;
        self.0.write_all(content)
    }

    pub fn object(&mut self, path: &[u8], mode: &str, id: &str) -> io::Result<()> {
        writeln!(self.0, "M {mode} {id} {}", quoted(path))
    }

    pub fn note(&mut self, path: &[u8], note: Note) -> io::Result<()> {
        self.object(&note_path(path), NOTE_MODE, &note.id())
    }

    /// With its note.
    pub fn remove(&mut self, path: &[u8]) -> io::Result<()> {
        writeln!(self.0, "D {}\nD {}", quoted(path), quoted(&note_path(path)))
    }
}

fn quoted(path: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in path {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => text.push(byte.into()),
            _ => text += &format!("\\{byte:03o}"),
        }
    }
    text + "\""
}
