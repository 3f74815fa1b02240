//! A page of a folder. All names are read, but only the page's are kept and looked up.

use std::{
    cmp::Ordering,
    ffi::OsStr,
    io,
    os::{fd::AsFd, unix::ffi::OsStrExt},
    str::FromStr,
};

use ongoing_types::{ApiError, FileEntry, FileKind, Page, Timestamp, WorkspacePath};
use rustix::fs::{AtFlags, FileType, Stat, statat};

use super::{
    draft,
    place::{self, Place},
    tree,
};

/// A place in the order, which stays valid when files come and go.
pub struct Position {
    is_folder: bool,
    name: Vec<u8>,
}

pub fn page(
    path: &WorkspacePath,
    after: Option<&Position>,
    limit: usize,
) -> io::Result<Page<FileEntry>> {
    let folder = Place::behind(path)?.into_folder()?;
    let status = |name: &OsStr| statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW).ok();

    // One more than fits, which shows that there is a next page.
    let mut first = Vec::<Position>::new();
    tree::each_name(folder.as_fd(), |name, kind| {
        let kind = match kind {
            FileType::Unknown => status(name).map_or(kind, |status| place::kind(&status)),
            known => known,
        };
        let is_folder = kind == FileType::Directory;
        let follows = |other: &Position| other.compare(is_folder, name.as_bytes()).is_lt();
        if after.is_none_or(follows)
            && !first.get(limit).is_some_and(follows)
            && !draft::is_draft(name)
        {
            let position = Position { is_folder, name: name.as_bytes().to_owned() };
            first.insert(first.partition_point(follows), position);
            first.truncate(limit + 1);
        }
    })?;

    let has_more = first.len() > limit;
    first.truncate(limit);
    let separator = if path.is_root() { "" } else { "/" };
    let items = first.iter().filter_map(|Position { name, .. }| {
        let name = OsStr::from_bytes(name);
        Some(entry(format!("{path}{separator}{}", name.display()), &status(name)?))
    });
    let next_cursor = first.last().filter(|_| has_more).map(Position::cursor);
    Ok(Page { items: items.collect(), next_cursor })
}

pub fn entry(path: String, status: &Stat) -> FileEntry {
    let kind = match place::kind(status) {
        FileType::Directory => FileKind::Folder,
        FileType::RegularFile => FileKind::File,
        FileType::Symlink => FileKind::Link,
        _ => FileKind::Other,
    };
    let millis = status.st_mtime.clamp(0, Timestamp::LAST_SECOND) * 1_000
        + status.st_mtime_nsec as i64 / 1_000_000;
    FileEntry {
        name: path.rsplit('/').next().unwrap_or_default().to_owned(),
        path,
        kind,
        size: if kind == FileKind::File { status.st_size as u64 } else { 0 },
        modified_at: Timestamp(millis),
    }
}

impl Position {
    /// Folders come first. Capitals matter only between names that are otherwise the same.
    fn compare(&self, is_folder: bool, name: &[u8]) -> Ordering {
        let lower = u8::to_ascii_lowercase;
        (is_folder.cmp(&self.is_folder))
            .then_with(|| self.name.iter().map(lower).cmp(name.iter().map(lower)))
            .then_with(|| self.name[..].cmp(name))
    }

    /// In hexadecimal, since a name need not be text.
    fn cursor(&self) -> String {
        let bytes = [u8::from(self.is_folder)].into_iter().chain(self.name.iter().copied());
        bytes.map(|byte| format!("{byte:02x}")).collect()
    }
}

impl FromStr for Position {
    type Err = ApiError;

    fn from_str(cursor: &str) -> Result<Self, ApiError> {
        let byte = |at| u8::from_str_radix(cursor.get(at..at + 2)?, 16).ok();
        let bytes: Option<Vec<_>> = (0..cursor.len()).step_by(2).map(byte).collect();
        match bytes.as_deref() {
            Some([kind @ (0 | 1), name @ ..]) => {
                Ok(Self { is_folder: *kind == 1, name: name.to_owned() })
            }
            _ => Err(ApiError::invalid("cursor", "is not a `nextCursor` of this list.")),
        }
    }
}
