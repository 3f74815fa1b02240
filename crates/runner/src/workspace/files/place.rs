//! Finding a path without leaving the workspace.
//!
//! Each step opens one name in a folder that is open already, and never lets the kernel follow a
//! link or go up. So nothing that the agent changes meanwhile can lead outside, on any kernel, and
//! links with an absolute path into the workspace still work.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io,
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::Path,
};

use ongoing_types::{WORKSPACE, WorkspacePath};
use rustix::{
    fs::{self, AtFlags, CWD, FileType, Mode, OFlags, Stat},
    io::{Errno, Result},
};

/// The path leads out of the workspace.
pub const OUTSIDE: Errno = Errno::XDEV;
/// It is neither a file nor a folder.
pub const SPECIAL: Errno = Errno::NXIO;

const MAX_LINKS: usize = 40;

/// Where a path's last name is, or would be.
pub struct Place {
    /// The deepest folder on the way that exists.
    reached: OwnedFd,
    /// The folders below it that do not.
    missing: Vec<OsString>,
    /// It is `.` if the path ends in the folder that was reached.
    pub name: OsString,
}

impl Place {
    /// If the last name is a link, this is the link's own place.
    pub fn at(path: &WorkspacePath) -> io::Result<Self> {
        Ok(Self::find(path, false)?)
    }

    /// If the last name is a link, this is the place that it leads to.
    pub fn behind(path: &WorkspacePath) -> io::Result<Self> {
        Ok(Self::find(path, true)?)
    }

    /// The folder that holds the name.
    pub fn folder(&self) -> Result<BorrowedFd<'_>> {
        if self.missing.is_empty() { Ok(self.reached.as_fd()) } else { Err(Errno::NOENT) }
    }

    /// Opens what has the name, as a folder.
    pub fn into_folder(self) -> io::Result<OwnedFd> {
        Ok(open_folder(self.folder()?, &self.name)?)
    }

    /// `None` if nothing has the name, and an error if anything but a plain file has.
    pub fn file_status(&self) -> Result<Option<Stat>> {
        let status = |folder| fs::statat(folder, &self.name, AtFlags::SYMLINK_NOFOLLOW);
        match self.folder().and_then(status) {
            Err(Errno::NOENT) => Ok(None),
            status => plain(status?).map(Some),
        }
    }

    /// Makes the missing folders, has `put` give something the name, and syncs it all. A failure
    /// leaves none of the new folders.
    pub fn settle<T>(self, put: impl FnOnce(BorrowedFd, &OsStr) -> Result<T>) -> io::Result<T> {
        Ok(settle(self.reached.as_fd(), &self.missing, |folder| put(folder, &self.name))?)
    }

    fn find(path: &WorkspacePath, follows_last: bool) -> Result<Self> {
        let backwards = |path: &Path| Vec::from_iter(path.iter().rev().map(OsStr::to_owned));
        let mut ahead = backwards(Path::new(path.as_str()));
        let mut folders = vec![root()?];
        let (mut missing, mut name, mut links) = (Vec::new(), OsString::from("."), 0);
        while let Some(next) = ahead.pop() {
            let (folder, is_last) = (&folders[folders.len() - 1], ahead.is_empty());
            if next == "." {
                continue;
            }
            if next == ".." {
                match (missing.is_empty(), folders.len()) {
                    (false, _) => return Err(Errno::NOENT),
                    (true, 1) => return Err(OUTSIDE),
                    (true, _) => drop(folders.pop()),
                }
            } else if missing.is_empty()
                && (follows_last || !is_last)
                && let Ok(target) = fs::readlinkat(folder, &next, Vec::new())
            {
                links += 1;
                if links > MAX_LINKS {
                    return Err(Errno::LOOP);
                }
                let mut target = Path::new(OsStr::from_bytes(target.as_bytes()));
                if target.is_absolute() {
                    target = target.strip_prefix(WORKSPACE).map_err(|_| OUTSIDE)?;
                    folders.truncate(1);
                }
                ahead.extend(backwards(target));
            } else if is_last {
                name = next;
            } else {
                match missing.is_empty().then(|| open_folder(folder.as_fd(), &next)) {
                    None | Some(Err(Errno::NOENT)) => missing.push(next),
                    Some(opened) => folders.push(opened?),
                }
            }
        }
        Ok(Self { reached: folders.pop().expect("the root stays"), missing, name })
    }
}

pub fn root() -> Result<OwnedFd> {
    open_folder(CWD, WORKSPACE.as_ref())
}

pub fn open_folder(parent: BorrowedFd, name: &OsStr) -> Result<OwnedFd> {
    fs::openat(parent, name, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())
}

/// Opens a plain file, and does not wait for a pipe that has taken its place.
pub fn open_file(folder: BorrowedFd, name: &OsStr) -> Result<(File, Stat)> {
    let flags = OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let file = fs::openat(folder, name, flags, Mode::empty())?;
    let status = plain(fs::fstat(&file)?)?;
    Ok((file.into(), status))
}

pub fn kind(status: &Stat) -> FileType {
    FileType::from_raw_mode(status.st_mode)
}

fn plain(status: Stat) -> Result<Stat> {
    match kind(&status) {
        FileType::RegularFile => Ok(status),
        FileType::Directory => Err(Errno::ISDIR),
        _ => Err(SPECIAL),
    }
}

fn settle<T>(
    folder: BorrowedFd,
    missing: &[OsString],
    put: impl FnOnce(BorrowedFd) -> Result<T>,
) -> Result<T> {
    let done = match missing {
        [] => put(folder)?,
        [name, deeper @ ..] => {
            // Another upload may be making the same folder.
            let made = fs::mkdirat(folder, name, Mode::from_raw_mode(0o777));
            made.or_else(|error| if error == Errno::EXIST { Ok(()) } else { Err(error) })?;
            let done = open_folder(folder, name).and_then(|new| settle(new.as_fd(), deeper, put));
            if done.is_err() && made.is_ok() {
                fs::unlinkat(folder, name, AtFlags::REMOVEDIR).ok();
            }
            done?
        }
    };
    fs::fsync(folder).map(|()| done)
}
