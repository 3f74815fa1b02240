//! Putting files back: first a plan, which is a tree, and then the workspace is made to match it.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    fs::{self, File, Permissions},
    io::{self, BufRead, BufReader, Read, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{OpenOptionsExt, PermissionsExt, symlink},
    },
    process::{ChildStdin, ChildStdout},
};

use ongoing_link::checkpoints::{Author, Span, Tree};

use super::{
    compare::Difference,
    entry::{LINK_MODE, Note, PROGRAM_MODE, Paths, RESERVED, Version, parents},
    store::Store,
};

pub struct Plan {
    /// The workspace as it is.
    pub from: Tree,
    pub to: Tree,
    /// What would be replaced although someone else may have changed it.
    pub conflicts: Paths,
    /// What the thread changed and no snapshot holds.
    pub unrecorded: Paths,
}

impl Store {
    /// Takes back to `target` what the thread may have changed in these spans, and nothing else.
    pub fn plan(&self, target: &Tree, spans: &[Span]) -> io::Result<Plan> {
        let from = self.snapshot()?;
        let touched_but_by = |excluded: Author| {
            let spans = spans.iter().filter(|span| span.by != excluded);
            let pairs = spans.map(|span| (&span.from, span.to.as_ref().unwrap_or(&from)));
            self.touched(&Vec::from_iter(pairs))
        };
        let (own, foreign) = (touched_but_by(Author::Others)?, touched_but_by(Author::Thread)?);
        let Difference { paths, unrecorded } = self.difference(&from, target)?;
        let (paths, unrecorded) = (&paths & &own, &unrecorded & &own);
        if paths.is_empty() {
            return Ok(Plan { to: from.clone(), from, conflicts: Paths::new(), unrecorded });
        }

        let (present, wanted) = (self.versions(&from, &paths)?, self.versions(target, &paths)?);
        let to = self.derive(&from, |draft| {
            present.keys().try_for_each(|path| draft.remove(path))?;
            wanted.iter().try_for_each(|(path, Version { blob, note })| {
                blob.iter().try_for_each(|(mode, id)| draft.object(path, mode, id))?;
                note.iter().try_for_each(|note| draft.note(path, *note))
            })
        })?;
        // It may be more than `paths`, where a file takes a folder's place or the reverse.
        let conflicts = &self.difference(&from, &to)?.paths & &foreign;
        Ok(Plan { from, to, conflicts, unrecorded })
    }

    /// Carries out a plan, or the rest of one that was cut short. Returns the paths that it had to
    /// leave: those that changed after the plan was made, and those that cannot be written.
    pub fn restore(&self, from: &Tree, to: &Tree) -> io::Result<Paths> {
        let now = self.snapshot()?;
        let due = &self.difference(from, to)?.paths & &self.difference(&now, to)?.paths;
        let changed_since = &due & &self.touched(&[(from, &now)])?;
        let mut left = Paths::from_iter(self.versions(&now, &changed_since)?.into_keys());
        let due = &due - &left;

        let wanted = self.versions(to, &due)?;
        let needed = BTreeSet::from_iter(wanted.keys().flat_map(|path| parents(path)));
        for path in due.iter().filter(|path| !wanted.contains_key(*path)) {
            if self.remove(path, &needed).is_err() {
                left.insert(path.clone());
            }
        }
        self.write_all(&wanted, &mut left)?;
        Ok(left)
    }

    /// Takes the folders along that it leaves empty.
    fn remove(&self, path: &[u8], needed: &BTreeSet<&[u8]>) -> io::Result<()> {
        match fs::remove_file(self.place(path)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        for folder in parents(path).rev() {
            if needed.contains(folder) || fs::remove_dir(self.place(folder)).is_err() {
                break;
            }
        }
        Ok(())
    }

    fn write_all(&self, wanted: &BTreeMap<Vec<u8>, Version>, left: &mut Paths) -> io::Result<()> {
        let mut git = self.spawn(&["cat-file", "--batch"])?;
        let (Some(input), Some(output)) = (git.stdin.take(), git.stdout.take()) else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let mut blobs = Blobs { input, output: BufReader::new(output) };
        for (path, version) in wanted {
            if self.write(path, version, &mut blobs).is_err() {
                left.insert(path.clone());
            }
        }
        drop(blobs);
        git.wait().map(drop)
    }

    /// A file is replaced in one step, so that it is never half written.
    fn write(&self, path: &[u8], version: &Version, blobs: &mut Blobs) -> io::Result<()> {
        for folder in parents(path).map(|folder| self.place(folder)) {
            // A link in a folder's place is not followed: making the folder fails.
            if !fs::symlink_metadata(&folder).is_ok_and(|metadata| metadata.is_dir()) {
                fs::create_dir(folder)?;
            }
        }
        let Some((mode, id)) = &version.blob else { return Ok(()) };
        let (place, content) = (self.place(path), blobs.read(id)?);
        let unfinished = place.with_file_name(RESERVED);
        _ = fs::remove_file(&unfinished);
        let written = if mode == LINK_MODE {
            symlink(OsStr::from_bytes(&content), &unfinished)
        } else {
            let permissions = match version.note {
                Some(Note::Permissions(bits)) => bits,
                _ if mode == PROGRAM_MODE => 0o755,
                _ => 0o644,
            };
            let created =
                File::options().write(true).create_new(true).mode(0o600).open(&unfinished);
            created.and_then(|mut file| {
                file.write_all(&content)?;
                file.set_permissions(Permissions::from_mode(permissions))
            })
        };
        written
            .and_then(|()| fs::rename(&unfinished, place))
            .inspect_err(|_| _ = fs::remove_file(&unfinished))
    }
}

/// A running `git cat-file --batch`.
struct Blobs {
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Blobs {
    fn read(&mut self, id: &str) -> io::Result<Vec<u8>> {
        self.input.write_all(format!("{id}\n").as_bytes())?;
        let mut head = String::new();
        self.output.read_line(&mut head)?;
        let length = head.split_whitespace().nth(2).and_then(|length| length.parse::<usize>().ok());
        let mut content = vec![0; length.ok_or(io::ErrorKind::NotFound)? + 1];
        self.output.read_exact(&mut content)?;
        content.pop();
        Ok(content)
    }
}
