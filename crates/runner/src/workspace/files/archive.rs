//! A folder as a tar archive. Links stay links, and pipes, sockets and devices are left out, as is
//! whatever cannot be read.

use std::{
    ffi::OsStr,
    io::{self, Read, Write},
    os::{
        fd::{AsFd, BorrowedFd},
        unix::ffi::OsStrExt,
    },
    path::Path,
};

use rustix::{
    fs::{FileType, Stat, fstat, readlinkat},
    io::Errno,
};
use tar::{Builder, EntryType, Header};

use super::{draft, place, tree};

/// Everything in the archive is below `name`.
pub fn write(folder: BorrowedFd, name: &str, out: impl Write) -> io::Result<()> {
    let mut archive = Builder::new(out);
    add_folder(&mut archive, folder, name.as_ref())?;
    archive.finish()
}

fn add_folder(
    archive: &mut Builder<impl Write>,
    folder: BorrowedFd,
    path: &Path,
) -> io::Result<()> {
    if path.iter().count() > tree::MAX_DEPTH {
        return Err(Errno::LOOP.into());
    }
    archive.append_data(&mut header(EntryType::Directory, &fstat(folder)?), path, io::empty())?;
    for (name, status) in tree::children(folder)?.filter(|(name, _)| !draft::is_draft(name)) {
        let path = path.join(&name);
        match place::kind(&status) {
            FileType::Directory => {
                let Ok(child) = place::open_folder(folder, &name) else { continue };
                add_folder(archive, child.as_fd(), &path)?;
            }
            FileType::RegularFile => {
                let Ok((file, status)) = place::open_file(folder, &name) else { continue };
                let (mut header, size) =
                    (header(EntryType::Regular, &status), status.st_size as u64);
                header.set_size(size);
                // A file that changes meanwhile must still fill its place exactly.
                archive.append_data(&mut header, path, file.chain(io::repeat(0)).take(size))?;
            }
            FileType::Symlink => {
                let Ok(target) = readlinkat(folder, &name, Vec::new()) else { continue };
                let target = OsStr::from_bytes(target.as_bytes());
                archive.append_link(&mut header(EntryType::Symlink, &status), path, target)?;
            }
            _ => {}
        }
    }
    Ok(())
}

fn header(kind: EntryType, status: &Stat) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(status.st_mode & 0o777);
    header.set_mtime(status.st_mtime.try_into().unwrap_or(0));
    header.set_uid(0);
    header.set_gid(0);
    header.set_size(0);
    header
}
