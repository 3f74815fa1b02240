//! Finds what is published at a path of the apps origin. Whoever knows the address may read it.

use axum::body::Body;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use crate::{Control, Result, store::Json};

/// Organization, user, thread and app.
const ADDRESS_SEGMENTS: usize = 4;

/// One version of an app's files.
#[derive(Serialize, Deserialize)]
pub(super) struct Site {
    pub blob: String,
    pub main: String,
    pub files: Vec<File>,
}

#[derive(Serialize, Deserialize)]
pub struct File {
    pub path: String,
    pub(super) offset: u64,
    pub size: u64,
    pub hash: String,
}

pub enum Found {
    File(Published),
    /// The path lacks the slash at its end, without which the page's relative links would break.
    Folder,
}

pub struct Published {
    pub file: File,
    blob: String,
}

/// `path` is as the request has it, with its escapes.
pub async fn find(control: &Control, path: &str) -> Result<Option<Found>> {
    let path = percent_decode_str(path.trim_start_matches('/')).decode_utf8_lossy();
    let end = path.match_indices('/').nth(ADDRESS_SEGMENTS - 1).map(|(index, _)| index);
    let (address, name) = end.map_or((&*path, None), |end| (&path[..end], Some(&path[end + 1..])));
    let query = sql!(
        "SELECT site FROM apps JOIN app_versions ON app_versions.id = version_id WHERE address = $1",
        address
    );
    let site: Option<(Json<Site>,)> = query.optional(&mut *control.store.read().await?).await?;
    let Some((Json(Site { blob, main, files }),)) = site else { return Ok(None) };

    let wanted = match name {
        None => return Ok(Some(Found::Folder)),
        Some("") => main,
        Some(folder) if folder.ends_with('/') => format!("{folder}index.html"),
        Some(name) => name.to_owned(),
    };
    let index = format!("{wanted}/index.html");
    let is_folder = files.iter().any(|file| file.path == index);
    let file = files.into_iter().find(|file| file.path == wanted);
    Ok(file
        .map(|file| Found::File(Published { file, blob }))
        .or(is_folder.then_some(Found::Folder)))
}

impl Published {
    pub async fn content(&self, control: &Control) -> Result<Body> {
        match self.file {
            File { size: 0, .. } => Ok(Body::empty()),
            File { offset, size, .. } => {
                control.read_blob(&self.blob, Some(offset..offset + size)).await
            }
        }
    }
}
