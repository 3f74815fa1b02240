//! Copies files from a workspace into a local folder. They are an agent's work, and the sandbox
//! made the archive, so no name, link or mode in it is trusted.

use std::{
    fs::{self, File, Metadata, Permissions},
    io::{self, Read, Seek, Write},
    os::unix::fs::PermissionsExt,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use ongoing_types::{ApiError, ErrorCode, ThreadId, WorkspacePath};
use reqwest::Method;
use tar::EntryType;

use super::{
    api::{Api, thread_path, with_query},
    terminal::note,
};

/// Says whether all of them came. One that fails does not keep the others away.
pub async fn bring_back(
    api: &Api,
    thread: &ThreadId,
    paths: &[WorkspacePath],
    into: &Path,
) -> bool {
    let mut all_came = true;
    for path in paths {
        let brought = bring(api, thread, path, into).await;
        all_came &= brought.is_ok();
        note(match brought {
            Ok(()) => format!("Brought {} into {}", path.absolute(), into.display()),
            Err(error) => format!("error: cannot bring back {}: {error:#}", path.absolute()),
        });
    }
    all_came
}

async fn bring(api: &Api, thread: &ThreadId, path: &WorkspacePath, into: &Path) -> Result<()> {
    fs::create_dir_all(into)?;
    // To a file without a name, so that a broken transfer changes nothing.
    let download = async |endpoint: &str| -> Result<File> {
        let endpoint = format!("{}/files/{endpoint}", thread_path(thread));
        let request = with_query(&endpoint, &[("path", Some(path.as_str()))]);
        let mut response = api.open(Method::GET, &request).await?;
        let mut file = tempfile::tempfile_in(into)?;
        while let Some(chunk) = response.chunk().await? {
            file.write_all(&chunk)?;
        }
        file.rewind()?;
        Ok(file)
    };
    if path.is_root() {
        return unpack(download("archive").await?, into, Path::new(""));
    }
    let name = Path::new(path.name());
    match download("content").await {
        Err(error) if error.downcast_ref().is_some_and(is_no_file) => {
            unpack(download("archive").await?, into, name)
        }
        content => write(into, name, false, content?),
    }
}

fn is_no_file(error: &ApiError) -> bool {
    error.code == ErrorCode::NotAFile
}

/// What the archive's one folder holds lands in `root/name`, whatever that folder is called.
fn unpack(archive: impl Read, root: &Path, name: &Path) -> Result<()> {
    for entry in tar::Archive::new(archive).entries()? {
        let entry = entry?;
        let (listed, header) = (entry.path()?.into_owned(), entry.header());
        ensure!(
            listed.components().all(|part| matches!(part, Component::Normal(_))),
            "its archive names {}, which is outside it",
            listed.display()
        );
        let inner: PathBuf = listed.iter().skip(1).collect();
        // Git would run what a repository's own folder configures.
        if inner.iter().any(|part| part.eq_ignore_ascii_case(".git")) {
            continue;
        }
        let path: PathBuf = name.iter().chain(&inner).collect();
        match header.entry_type() {
            EntryType::Directory => _ = make_folders(root, &path)?,
            EntryType::Regular => write(root, &path, header.mode()? & 0o100 != 0, entry)?,
            _ => note(format!("Left out {}, which is not a plain file.", path.display())),
        }
    }
    Ok(())
}

/// A link that is in the file's place is replaced, not followed. A file that is there keeps its
/// permissions, which the workspace never knew.
fn write(root: &Path, path: &Path, executable: bool, mut content: impl Read) -> Result<()> {
    let folder = make_folders(root, path.parent().context("a file has no name")?)?;
    let mode = Permissions::from_mode(if executable { 0o777 } else { 0o666 });
    let mut draft = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
    if let Some(old) = root.join(path).symlink_metadata().ok().filter(Metadata::is_file) {
        let mode = old.permissions().mode() & 0o777;
        let for_readers = if executable { (mode & 0o444) >> 2 } else { 0 };
        draft.as_file().set_permissions(Permissions::from_mode(mode | for_readers))?;
    }
    io::copy(&mut content, &mut draft)?;
    let placed = draft.persist(root.join(path)).map_err(|failure| failure.error);
    placed.map(drop).with_context(|| format!("cannot write {}", path.display()))
}

fn make_folders(root: &Path, path: &Path) -> Result<PathBuf> {
    let mut folder = root.to_owned();
    for name in path {
        folder.push(name);
        match folder.symlink_metadata() {
            Ok(found) => ensure!(found.is_dir(), "{} is a link or a file", folder.display()),
            Err(_) => fs::create_dir(&folder)?,
        }
    }
    Ok(folder)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use rand::{SeedableRng, rngs::StdRng, seq::IndexedRandom};

    use super::*;

    #[test]
    fn no_archive_changes_anything_outside_the_folder() {
        let (mut random, mut unpacked) = (StdRng::seed_from_u64(1), 0);
        for _ in 0..300 {
            let scratch = tempfile::tempdir().unwrap();
            let [root, outside] = ["root", "outside"].map(|name| scratch.path().join(name));
            for folder in [&root, &outside] {
                fs::create_dir(folder).unwrap();
            }
            fs::write(outside.join("a"), "kept").unwrap();
            symlink(&outside, root.join("folder-link")).unwrap();
            symlink(outside.join("a"), root.join("file-link")).unwrap();

            let mut archive = tar::Builder::new(Vec::new());
            for depth in [1, 2, 3] {
                let names = ["a", "a", "..", "outside", "folder-link", "file-link", ".GIT", ""];
                let path = (0..depth).map(|_| format!("/{}", names.choose(&mut random).unwrap()));
                let path = ["top".to_owned()].into_iter().chain(path).collect::<String>();
                let kinds =
                    [EntryType::Regular, EntryType::Directory, EntryType::Symlink, EntryType::Link];
                let mut header = tar::Header::new_gnu();
                // The library's own setters refuse such names.
                header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
                header.set_entry_type(*kinds.choose(&mut random).unwrap());
                header.set_link_name("../outside").unwrap();
                header.set_mode(0o4755);
                header.set_size(0);
                header.set_cksum();
                archive.append(&header, io::empty()).unwrap();
            }
            let outcome = unpack(&archive.into_inner().unwrap()[..], &root, Path::new(""));
            unpacked += usize::from(outcome.is_ok());

            assert_eq!(fs::read_to_string(outside.join("a")).unwrap(), "kept");
            let counts = [scratch.path(), &outside].map(|it| fs::read_dir(it).unwrap().count());
            assert_eq!(counts, [2, 1]);
            for entry in walkdir::WalkDir::new(&root).into_iter().flatten() {
                assert!(!entry.path_is_symlink() || entry.depth() == 1, "{entry:?}");
                assert!(
                    entry.file_name() != ".GIT"
                        && entry.metadata().unwrap().permissions().mode() & 0o4000 == 0
                );
            }
        }
        assert!(unpacked > 30, "only {unpacked} archives were harmless");
    }
}
