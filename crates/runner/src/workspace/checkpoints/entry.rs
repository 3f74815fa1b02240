//! How a snapshot says what git's trees cannot.
//!
//! Files and links are at their own paths. What else is known of a path is a `Note`, at the same
//! path under `RESERVED`. A note is a submodule's entry, whose id git never looks up, so the id can
//! be the note itself.

use std::collections::BTreeSet;

/// No snapshot holds a workspace's own entry of this name. Inside a folder's path, it marks an
/// empty folder.
pub const RESERVED: &str = ".ongoing-checkpoint";

pub const FILE_MODE: &str = "100644";
pub const PROGRAM_MODE: &str = "100755";
pub const LINK_MODE: &str = "120000";
pub const NOTE_MODE: &str = "160000";

/// Relative to the workspace. A name need not be UTF-8.
pub type Paths = BTreeSet<Vec<u8>>;

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub enum Note {
    EmptyFolder,
    /// Without this, a file would seem new when it merely stops being ignored.
    Ignored,
    /// Too large or unreadable. The number changes when the file does.
    Unrecorded(u64),
    /// Other than the two that git knows.
    Permissions(u32),
}

/// All that a snapshot has at one path.
#[derive(Default)]
pub struct Version {
    /// Git's mode and id.
    pub blob: Option<(String, String)>,
    pub note: Option<Note>,
}

impl Note {
    pub fn id(self) -> String {
        let (kind, value) = match self {
            Self::EmptyFolder => (1, 0),
            Self::Ignored => (2, 0),
            Self::Unrecorded(stamp) => (3, stamp),
            Self::Permissions(bits) => (4, bits.into()),
        };
        format!("{kind}{value:039x}")
    }

    pub fn from_id(id: &str) -> Option<Self> {
        let (kind, value) = id.split_at_checked(1)?;
        let value = u64::from_str_radix(value, 16).ok()?;
        Some(match kind {
            "1" => Self::EmptyFolder,
            "2" => Self::Ignored,
            "3" => Self::Unrecorded(value),
            "4" => Self::Permissions(value.try_into().ok()?),
            _ => return None,
        })
    }
}

pub fn note_path(path: &[u8]) -> Vec<u8> {
    join(RESERVED.as_bytes(), path)
}

/// The path that a tree's entry is a note on, if it is one.
pub fn noted_path(in_tree: &[u8]) -> Option<&[u8]> {
    in_tree.strip_prefix(RESERVED.as_bytes())?.strip_prefix(b"/")
}

pub fn is_folder_mark(path: &[u8]) -> bool {
    path.strip_suffix(RESERVED.as_bytes()).is_some_and(|folder| folder.ends_with(b"/"))
}

pub fn join(folder: &[u8], name: &[u8]) -> Vec<u8> {
    if folder.is_empty() { name.to_vec() } else { [folder, b"/", name].concat() }
}

/// The folders on the way to a path, outermost first.
pub fn parents(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    (0..path.len()).filter(|index| path[*index] == b'/').map(|index| &path[..index])
}
