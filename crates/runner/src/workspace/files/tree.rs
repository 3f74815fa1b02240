//! Going through a folder and all below it, without following a link.

use std::{
    collections::HashSet,
    env,
    ffi::{OsStr, OsString},
    os::{
        fd::{AsFd, BorrowedFd},
        unix::ffi::OsStrExt,
    },
    thread,
};

use ongoing_types::{DiskUsage, WORKSPACE};
use rustix::{
    fs::{self, AtFlags, CWD, FileType, Mode, RawDir, Stat},
    io::{Errno, Result},
};
use tokio::sync::oneshot;

use super::{super::failed, place};

/// Each level takes a descriptor and some stack.
pub const MAX_DEPTH: usize = 256;

const BUFFER_BYTES: usize = 32 * 1024;
const BLOCK_BYTES: u64 = 512;
const LOWEST_PRIORITY: i32 = 19;

/// The kind is `Unknown` on file systems that do not tell it with the name.
pub fn each_name(folder: BorrowedFd, mut visit: impl FnMut(&OsStr, FileType)) -> Result<()> {
    let mut buffer = Vec::with_capacity(BUFFER_BYTES);
    let mut entries = RawDir::new(folder, buffer.spare_capacity_mut());
    while let Some(entry) = entries.next().transpose()? {
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        if name != "." && name != ".." {
            visit(name, entry.file_type());
        }
    }
    Ok(())
}

/// By name, and without those that have gone meanwhile.
pub fn children(folder: BorrowedFd) -> Result<impl Iterator<Item = (OsString, Stat)>> {
    let mut names = Vec::new();
    each_name(folder, |name, _| names.push(name.to_owned()))?;
    names.sort_unstable();
    Ok(names.into_iter().filter_map(move |name| {
        let status = fs::statat(folder, &name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
        Some((name, status))
    }))
}

/// Removes a file, a link or a whole folder.
pub fn remove(folder: BorrowedFd, name: &OsStr) -> Result<()> {
    remove_below(folder, name, 0)
}

/// Measures on a thread that gives way to the agent's work.
pub async fn usage() -> super::Result<DiskUsage> {
    let (reply, usage) = oneshot::channel();
    let measure = move || {
        // SAFETY: The call takes only numbers. On Linux it affects only the calling thread.
        unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, LOWEST_PRIORITY) };
        let bytes = |path: &OsStr| bytes_below(CWD, path, 0, &mut HashSet::new()).unwrap_or(0);
        let home_bytes = env::var_os("HOME").map_or(0, |home| bytes(&home));
        reply.send(DiskUsage { workspace_bytes: bytes(WORKSPACE.as_ref()), home_bytes }).ok();
    };
    thread::Builder::new().spawn(measure).map_err(failed)?;
    usage.await.map_err(failed)
}

fn remove_below(parent: BorrowedFd, name: &OsStr, depth: usize) -> Result<()> {
    match fs::unlinkat(parent, name, AtFlags::empty()) {
        Err(Errno::ISDIR) if depth < MAX_DEPTH => {}
        Err(Errno::ISDIR) => return Err(Errno::LOOP),
        Err(Errno::NOENT) if depth > 0 => return Ok(()),
        done => return done,
    }
    let folder = place::open_folder(parent, name)?;
    // Package managers leave read-only folders, which would stop this halfway.
    fs::fchmod(&folder, Mode::from_raw_mode(0o755)).ok();
    for (child, _) in children(folder.as_fd())? {
        remove_below(folder.as_fd(), &child, depth + 1)?;
    }
    fs::unlinkat(parent, name, AtFlags::REMOVEDIR)
}

/// A file with several names counts once, and a folder that cannot be read counts as empty.
fn bytes_below(
    parent: BorrowedFd,
    name: &OsStr,
    depth: usize,
    linked: &mut HashSet<u64>,
) -> Result<u64> {
    let folder = place::open_folder(parent, name)?;
    let mut bytes = 0;
    for (child, status) in children(folder.as_fd())? {
        let is_folder = place::kind(&status) == FileType::Directory;
        if is_folder || status.st_nlink == 1 || linked.insert(status.st_ino) {
            bytes += status.st_blocks as u64 * BLOCK_BYTES;
        }
        if is_folder && depth < MAX_DEPTH {
            bytes += bytes_below(folder.as_fd(), &child, depth + 1, linked).unwrap_or(0);
        }
    }
    Ok(bytes)
}
