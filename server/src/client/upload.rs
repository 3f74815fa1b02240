//! The local files that go to a thread before its message does.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use ongoing_types::{ThreadId, WorkspacePath, limits};
use reqwest::{Method, RequestBuilder, header::CONTENT_LENGTH};
use serde::Deserialize;
use walkdir::WalkDir;

use super::{
    api::{Api, thread_path, with_query},
    terminal::note,
};

const AT_ONCE: usize = 8;

pub struct Uploads {
    put: Vec<Upload>,
    attached: Vec<Upload>,
}

struct Upload {
    local: PathBuf,
    remote: WorkspacePath,
}

impl Uploads {
    pub fn find(put: &[PathBuf], attach: &[PathBuf]) -> Result<Self> {
        let uploads = Self { put: files_at(put)?, attached: files_at(attach)? };
        ensure!(
            uploads.attached.len() <= limits::ATTACHMENTS,
            "a message can have {} attachments; send more files with --put",
            limits::ATTACHMENTS
        );
        Ok(uploads)
    }

    /// Gives the paths that the attachments got.
    pub async fn send(self, api: &Api, thread: &ThreadId) -> Result<Vec<String>> {
        let thread = thread_path(thread);
        send_all(api, Method::PUT, &format!("{thread}/files/content"), &self.put).await?;
        send_all(api, Method::POST, &format!("{thread}/attachments"), &self.attached).await
    }
}

/// Each goes under its own name, or if it has none, like `.`, without a folder.
fn files_at(paths: &[PathBuf]) -> Result<Vec<Upload>> {
    let mut files = Vec::new();
    for path in paths {
        let above = path.file_name().and(path.parent()).unwrap_or(path);
        for entry in WalkDir::new(path).sort_by_file_name() {
            let entry = entry?;
            let local = entry.path();
            // A link that was named is followed. One inside a folder may lead to what is private.
            if entry.file_type().is_file() || entry.depth() == 0 && local.is_file() {
                let remote = remote_path(local.strip_prefix(above)?);
                let remote = remote.with_context(|| format!("cannot send {}", local.display()))?;
                files.push(Upload { local: local.to_owned(), remote });
            } else if !entry.file_type().is_dir() && entry.depth() > 0 {
                note(format!("Left out {}, which is not a plain file.", local.display()));
            } else {
                ensure!(local.is_dir(), "{} is neither a file nor a folder", local.display());
            }
        }
    }
    Ok(files)
}

fn remote_path(relative: &Path) -> Result<WorkspacePath> {
    Ok(WorkspacePath::parse_entry("path", relative.to_str().context("its name is not UTF-8")?)?)
}

async fn send_all(api: &Api, method: Method, path: &str, files: &[Upload]) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Stored {
        path: String,
    }

    let send = async |Upload { local, remote }: &Upload| {
        let with_body = |request: RequestBuilder| {
            let file = File::open(local)?;
            let request = request.header(CONTENT_LENGTH, file.metadata()?.len());
            Ok(request.body(tokio::fs::File::from_std(file)))
        };
        let path = with_query(path, &[("path", Some(remote.as_str()))]);
        let stored = api.upload::<Stored>(method.clone(), &path, with_body).await;
        stored.map(|it| it.path).with_context(|| format!("cannot send {}", local.display()))
    };
    stream::iter(files).map(send).buffered(AT_ONCE).try_collect().await
}
