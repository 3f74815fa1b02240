//! Taking a snapshot. A listing of the latest one tells which files need not be read again, so an
//! unchanged workspace costs one walk, and starts no git.

use std::{collections::HashMap, fs, io, os::unix::ffi::OsStrExt, path::PathBuf};

use ongoing_link::checkpoints::Tree;

use super::{
    entry::{FILE_MODE, LINK_MODE, Note, PROGRAM_MODE},
    store::{Draft, Store},
    walk::{self, Found, Kind},
};

/// In a listing, in place of a stamp that cannot be relied on.
const NO_STAMP: u64 = 0;

impl Store {
    pub fn snapshot(&self) -> io::Result<Tree> {
        let found = walk::walk(self)?;
        let listing = fs::read(self.listing()).unwrap_or_default();
        match parse(&listing) {
            // If that fails, the store may have lost the tree that the listing is of.
            Some((latest, stamps)) => self.record(&found, latest, stamps).or_else(|_| {
                self.forget_latest();
                self.record(&found, Tree::empty(), HashMap::new())
            }),
            None => self.record(&found, Tree::empty(), HashMap::new()),
        }
    }

    pub fn latest(&self) -> Option<Tree> {
        Some(parse(&fs::read(self.listing()).ok()?)?.0)
    }

    pub fn forget_latest(&self) {
        _ = fs::remove_file(self.listing());
    }

    fn record(
        &self,
        found: &[Found],
        latest: Tree,
        mut outdated: HashMap<&[u8], u64>,
    ) -> io::Result<Tree> {
        let mut changed = Vec::new();
        for entry in found {
            match outdated.remove_entry(&entry.path[..]) {
                Some((_, stamp)) if Some(stamp) == entry.stamp => {}
                known => {
                    outdated.extend(known);
                    changed.push(entry);
                }
            }
        }
        if changed.is_empty() && outdated.is_empty() {
            return Ok(latest);
        }
        let tree = self.derive(&latest, |draft| {
            outdated.keys().try_for_each(|path| draft.remove(path))?;
            changed.iter().try_for_each(|entry| self.add(draft, entry))
        })?;
        let unfinished = self.listing().with_extension("new");
        fs::write(&unfinished, listing(&tree, found))?;
        fs::rename(unfinished, self.listing())?;
        Ok(tree)
    }

    fn add(&self, draft: &mut Draft, Found { path, kind, stamp }: &Found) -> io::Result<()> {
        let place = self.place(path);
        let (mode, content) = match *kind {
            Kind::Other(note) => return draft.note(path, note),
            Kind::Link => {
                (LINK_MODE, fs::read_link(place).map(|to| to.as_os_str().as_bytes().to_vec()))
            }
            Kind::File { permissions } => {
                if !matches!(permissions, 0o644 | 0o755) {
                    draft.note(path, Note::Permissions(permissions))?;
                }
                let mode = if permissions & 0o100 == 0 { FILE_MODE } else { PROGRAM_MODE };
                (mode, walk::read(&place, self.limits.file_bytes))
            }
        };
        match content {
            Ok(content) => draft.content(path, mode, &content),
            Err(error) if error.kind() == io::ErrorKind::NotFound => draft.remove(path),
            Err(_) => draft.note(path, Note::Unrecorded(stamp.unwrap_or(NO_STAMP))),
        }
    }

    fn listing(&self) -> PathBuf {
        self.folder.join("listing")
    }
}

/// The tree, then each entry's stamp and path, and a last NUL that shows it to be whole.
fn listing(tree: &Tree, found: &[Found]) -> Vec<u8> {
    let mut bytes = format!("{tree}\0").into_bytes();
    for Found { path, stamp, .. } in found {
        bytes.extend(format!("{:016x}", stamp.unwrap_or(NO_STAMP)).bytes());
        bytes.extend(path);
        bytes.push(0);
    }
    bytes.push(0);
    bytes
}

fn parse(listing: &[u8]) -> Option<(Tree, HashMap<&[u8], u64>)> {
    let mut records = listing.strip_suffix(b"\0\0")?.split(|byte| *byte == 0);
    let tree = Tree::try_from(str::from_utf8(records.next()?).ok()?.to_owned()).ok()?;
    let stamps = records.map(|record| {
        let (stamp, path) = record.split_at_checked(16)?;
        Some((path, u64::from_str_radix(str::from_utf8(stamp).ok()?, 16).ok()?))
    });
    Some((tree, stamps.collect::<Option<_>>()?))
}
