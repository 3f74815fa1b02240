//! A file that is being uploaded. It gets its name only when it is whole and on the disk.
//!
//! Where the file system allows it, a draft has no name until then, so not even a crash leaves
//! anything. Elsewhere it has a hidden one. Its lock then tells it from one that a crash has left.

use std::{
    ffi::OsStr,
    fs::File,
    hash::{BuildHasher, RandomState},
    io::{self, Write},
    os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd},
    sync::Once,
};

use rustix::{
    fs::{self, Advice, AtFlags, CWD, Mode, OFlags, Stat},
    io::Result,
};

use super::{place, transfer::Upload, tree};

const PREFIX: &str = ".ongoing-upload-";
/// The disk is set to work after each such amount, so that the last sync is short.
const FLUSH_BYTES: usize = 16 * 1024 * 1024;

pub struct Draft {
    file: File,
    root: OwnedFd,
    /// Its name in the workspace's root, when it needs one.
    hidden: String,
    is_named: bool,
}

impl Draft {
    pub fn of(upload: Upload) -> io::Result<Self> {
        sweep_once();
        let mut draft = Self::new()?;
        let mut unflushed = 0;
        for part in upload {
            let part = part?;
            draft.file.write_all(&part)?;
            unflushed += part.len();
            if unflushed >= FLUSH_BYTES {
                fs::fadvise(&draft.file, 0, None, Advice::DontNeed).ok();
                unflushed = 0;
            }
        }
        Ok(draft)
    }

    pub fn inherit_mode(&self, old: &Stat) -> Result<()> {
        fs::fchmod(&self.file, Mode::from_raw_mode(old.st_mode & 0o777))
    }

    pub fn finish(&self) -> Result<Stat> {
        fs::fsync(&self.file)?;
        fs::fstat(&self.file)
    }

    /// Fails if the name is taken.
    pub fn link(&self, folder: BorrowedFd, name: &str) -> Result<()> {
        let own = format!("/proc/self/fd/{}", self.file.as_raw_fd());
        match self.is_named {
            true => fs::linkat(&self.root, &self.hidden, folder, name, AtFlags::empty()),
            false => fs::linkat(CWD, own, folder, name, AtFlags::SYMLINK_FOLLOW),
        }
    }

    pub fn replace(&mut self, folder: BorrowedFd, name: &OsStr) -> Result<()> {
        if !self.is_named {
            self.link(self.root.as_fd(), &self.hidden)?;
            self.is_named = true;
        }
        fs::renameat(&self.root, &self.hidden, folder, name)
    }

    fn new() -> io::Result<Self> {
        let root = place::root()?;
        let hidden = format!("{PREFIX}{:016x}", RandomState::new().hash_one(()));
        let create = |name, flags| {
            let flags = flags | OFlags::WRONLY | OFlags::CLOEXEC;
            fs::openat(&root, name, flags, Mode::from_raw_mode(0o666))
        };
        let (file, is_named) = match create(".", OFlags::TMPFILE) {
            Ok(file) => (file, false),
            Err(_) => (create(&hidden, OFlags::CREATE | OFlags::EXCL)?, true),
        };
        let draft = Self { file: file.into(), root, hidden, is_named };
        draft.file.try_lock().ok();
        Ok(draft)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if self.is_named {
            fs::unlinkat(&self.root, &self.hidden, AtFlags::empty()).ok();
        }
    }
}

pub fn is_draft(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(PREFIX.as_bytes())
}

/// Removes the drafts of sandboxes that crashed.
pub fn sweep_once() {
    static SWEPT: Once = Once::new();
    SWEPT.call_once(|| {
        let Ok(root) = place::root() else { return };
        let swept = tree::each_name(root.as_fd(), |name, _| {
            if is_draft(name)
                && let Ok((file, _)) = place::open_file(root.as_fd(), name)
                && file.try_lock().is_ok()
            {
                fs::unlinkat(&root, name, AtFlags::empty()).ok();
            }
        });
        swept.ok();
    });
}
