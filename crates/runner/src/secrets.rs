//! The secrets that an app's run has asked for. They are files in memory, which go when it ends.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    sync::Mutex,
};

use ongoing_link::files::Release;
use ongoing_types::RunId;

const FOLDER: &str = "/dev/shm/ongoing-secrets";

static RUN: Mutex<Option<RunId>> = Mutex::new(None);

/// Says which run the CLI is for from now on, and removes the secrets of any other.
pub fn belong_to(run: Option<RunId>) {
    let mut current = RUN.lock().expect("nothing panics with it");
    if *current != run {
        *current = run;
        fs::remove_dir_all(FOLDER).ok();
    }
}

/// Returns the file's path.
pub fn release(Release { run, key, value }: Release) -> io::Result<String> {
    let current = RUN.lock().expect("nothing panics with it");
    if *current != Some(run) {
        return Err(io::Error::other("the run has ended"));
    }
    DirBuilder::new().recursive(true).mode(0o700).create(FOLDER)?;
    // Anew, so that it cannot be a link which leads the value onto a disk.
    let path = format!("{FOLDER}/{key}");
    fs::remove_file(&path).ok();
    File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(&path)?
        .write_all(value.as_bytes())?;
    Ok(path)
}
