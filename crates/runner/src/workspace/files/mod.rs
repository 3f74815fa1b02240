//! The files of the workspace. The runner is the agent's own user, so all that it places is the
//! agent's to edit.

mod archive;
mod draft;
mod listing;
mod place;
pub(super) mod transfer;
mod tree;

use std::{
    fs::File,
    io::{self, Read as _, Write},
    os::{fd::AsFd, unix::fs::FileExt},
};

use ongoing_link::files::{Inspected, List, Move, Read};
use ongoing_types::{ApiError, Attachment, ErrorCode, FileEntry, WORKSPACE, WorkspacePath};
use rustix::{
    fs::{AtFlags, Mode, OFlags, RenameFlags, fsync, openat, renameat, renameat_with, statat},
    io::Errno,
};

use super::{Request, Response, Result, blocking, failed, json, read_json, unknown_operation};
use draft::Draft;
use place::Place;

pub async fn dispatch(operation: &str, request: Request) -> Result<Response> {
    match operation {
        "list" => answer(request, list).await,
        "move" => answer(request, rename).await,
        "delete" => answer(request, delete).await,
        "inspect" => answer(request, inspect).await,
        "usage" => Ok(json(&tree::usage().await?)),
        "read" => read(read_json(request).await?).await,
        "archive" => archive(read_json(request).await?).await,
        "write" => upload(request, write).await,
        "append" => upload(request, append).await,
        "attach" => upload(request, attach).await,
        _ => Err(unknown_operation()),
    }
}

async fn answer<I, O>(request: Request, operation: fn(I) -> Result<O>) -> Result<Response>
where
    I: serde::de::DeserializeOwned + Send + 'static,
    O: serde::Serialize + Send + 'static,
{
    let input = read_json(request).await?;
    Ok(json(&blocking(move || operation(input)).await?))
}

async fn upload<O: serde::Serialize + Send + 'static>(
    request: Request,
    operation: fn(&WorkspacePath, transfer::Upload) -> io::Result<O>,
) -> Result<Response> {
    let store = move |path: &_, upload| operation(path, upload).map_err(about("path", path));
    Ok(json(&transfer::receive(request, store).await?))
}

fn list(List { path, cursor, limit }: List) -> Result<ongoing_types::Page<FileEntry>> {
    draft::sweep_once();
    let after = cursor.as_deref().map(str::parse).transpose()?;
    listing::page(&path, after.as_ref(), limit).map_err(about("path", &path))
}

async fn read(Read { path, limit }: Read) -> Result<Response> {
    let (file, size) = blocking(move || open(&path).map_err(about("path", &path))).await?;
    let length = size.min(limit.unwrap_or(u64::MAX));
    Ok(transfer::send(Some(length), move |out| io::copy(&mut file.take(length), out).map(drop)))
}

async fn archive(path: WorkspacePath) -> Result<Response> {
    let name = path.name().to_owned();
    let open =
        move || Place::behind(&path).and_then(Place::into_folder).map_err(about("path", &path));
    let folder = blocking(open).await?;
    Ok(transfer::send(None, move |out| archive::write(folder.as_fd(), &name, out)))
}

fn write(path: &WorkspacePath, upload: transfer::Upload) -> io::Result<FileEntry> {
    // First to refuse at once what cannot work, and then because the upload may have taken long.
    Place::behind(path)?.file_status()?;
    let mut draft = Draft::of(upload)?;
    let place = Place::behind(path)?;
    if let Some(old) = place.file_status()? {
        draft.inherit_mode(&old)?;
    }
    let status = draft.finish()?;
    place.settle(|folder, name| draft.replace(folder, name))?;
    Ok(listing::entry(path.to_string(), &status))
}

/// Adds whole lines, even after a crash has left half of one.
fn append(path: &WorkspacePath, upload: transfer::Upload) -> io::Result<()> {
    let lines = upload.collect::<io::Result<Vec<_>>>()?.concat();
    let place = Place::behind(path)?;
    let size = place.file_status()?.map_or(0, |status| status.st_size as u64);
    let flags = OFlags::RDWR | OFlags::APPEND | OFlags::CREATE | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let file =
        place.settle(|folder, name| openat(folder, name, flags, Mode::from_raw_mode(0o666)))?;
    let (mut file, mut last) = (File::from(file), *b"\n");
    file.read_at(&mut last, size.saturating_sub(1))?;
    file.write_all(if last == *b"\n" { b"" } else { b"\n" })?;
    file.write_all(&lines)?;
    file.sync_all()
}

/// Takes the first free name of `report.pdf`, `report-2.pdf` and so on.
fn attach(path: &WorkspacePath, upload: transfer::Upload) -> io::Result<Attachment> {
    Place::at(path)?;
    let draft = Draft::of(upload)?;
    let size = draft.finish()?.st_size as u64;
    let name = Place::at(path)?.settle(|folder, _| {
        let mut names = (1..).map(|number| numbered(path.name(), number));
        loop {
            let name = names.next().expect("the numbers do not end");
            match draft.link(folder, &name) {
                Err(Errno::EXIST) => {}
                linked => return linked.map(|()| name),
            }
        }
    })?;
    let folder = path.as_str().strip_suffix(path.name()).unwrap_or_default();
    Ok(Attachment { path: format!("{folder}{name}"), size })
}

fn numbered(name: &str, number: u64) -> String {
    const EXTENSION_BYTES: usize = 16;
    if number == 1 {
        return name.to_owned();
    }
    let dot = name.rfind('.').filter(|&dot| dot > 0 && name.len() - dot <= EXTENSION_BYTES);
    let (stem, extension) = name.split_at(dot.unwrap_or(name.len()));
    let end = format!("-{number}{extension}");
    format!("{}{end}", &stem[..stem.floor_char_boundary(WorkspacePath::NAME_BYTES - end.len())])
}

fn rename(Move { from, to }: Move) -> Result<FileEntry> {
    let find = || {
        let source = Place::at(&from)?;
        let status = statat(source.folder()?, &source.name, AtFlags::SYMLINK_NOFOLLOW)?;
        Ok((source, status))
    };
    let (source, status) = find().map_err(about("from", &from))?;
    let moved = || {
        let origin = source.folder()?;
        Place::at(&to)?.settle(|folder, name| {
            match renameat_with(origin, &source.name, folder, name, RenameFlags::NOREPLACE) {
                // NFS takes no flags, but the kernel has by then seen that the name is free.
                Err(Errno::INVAL) => renameat(origin, &source.name, folder, name),
                renamed => renamed,
            }?;
            fsync(origin)
        })
    };
    match moved() {
        Ok(()) => Ok(listing::entry(to.to_string(), &status)),
        Err(error) if Errno::from_io_error(&error) == Some(Errno::INVAL) => {
            Err(ApiError::invalid("to", "lies inside the folder that is to move."))
        }
        Err(error) => Err(about("to", &to)(error)),
    }
}

fn delete(path: WorkspacePath) -> Result<()> {
    let deleted = Place::at(&path).and_then(|place| {
        tree::remove(place.folder()?, &place.name)?;
        Ok(fsync(place.folder()?)?)
    });
    deleted.map_err(about("path", &path))
}

fn inspect(paths: Vec<WorkspacePath>) -> Result<Vec<Inspected>> {
    let inspect = |path| {
        let ((file, size), mut start) = (open(path)?, Vec::new());
        file.take(12).read_to_end(&mut start)?;
        let is_image = crate::images::media_type(&start).is_some();
        Ok(Inspected { size, is_image })
    };
    paths.iter().map(|path| inspect(path).map_err(about("attachments", path))).collect()
}

/// A plain file, with its size.
fn open(path: &WorkspacePath) -> io::Result<(File, u64)> {
    let place = Place::behind(path)?;
    place.file_status()?;
    let (file, status) = place::open_file(place.folder()?, &place.name)?;
    Ok((file, status.st_size as u64))
}

/// Words the system's error about the path in a request's field.
fn about(field: &str, path: &WorkspacePath) -> impl Fn(io::Error) -> ApiError {
    use ErrorCode::*;
    move |error| {
        let (code, problem) = match Errno::from_io_error(&error) {
            Some(place::OUTSIDE) => (
                OutsideWorkspace,
                &*format!("leads out of {WORKSPACE} by a symbolic link. Copy what it leads to in."),
            ),
            Some(Errno::NOENT) => {
                (FileNotFound, "does not exist. List its folder to see what does.")
            }
            Some(Errno::EXIST) => {
                (FileExists, "exists already. Delete it, or choose another name.")
            }
            Some(Errno::ISDIR) => (NotAFile, "is a folder. List it, or download it as an archive."),
            Some(place::SPECIAL) => (NotAFile, "is a pipe, a socket or a device, with no content."),
            Some(Errno::NOTDIR) => (NotAFolder, "has a file in a place where a folder is needed."),
            Some(Errno::LOOP) => {
                (InvalidInput, "has links that go in a circle, or is nested over 256 folders deep.")
            }
            Some(Errno::ACCESS | Errno::PERM) => {
                (FileProtected, "is protected by its permissions. Ask the agent to change them.")
            }
            Some(Errno::NOSPC | Errno::DQUOT) => (
                StorageFull,
                "was not stored, because the workspace's disk is full. Delete files, then try again.",
            ),
            _ => return failed(error),
        };
        code.because(format!("`{}` {problem}", path.absolute())).at(field)
    }
}

#[cfg(test)]
mod tests {
    use super::numbered;

    #[test]
    fn a_number_goes_before_the_extension_and_the_name_still_fits() {
        assert_eq!(numbered("a.b.pdf", 2), "a.b-2.pdf");
        assert_eq!(numbered(".env", 3), ".env-3");
        let long = numbered(&format!("{}.png", "é".repeat(125)), 10);
        assert!(long.len() <= 255 && long.ends_with("é-10.png"));
    }
}
