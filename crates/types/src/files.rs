//! The files in a thread's workspace, and the rule for their paths.

use std::fmt;

use crate::{ApiError, ErrorCode, Timestamp};

/// Where a sandbox has the workspace.
pub const WORKSPACE: &str = "/workspace";
/// The folder of the workspace in which uploaded attachments land.
pub const ATTACHMENTS_FOLDER: &str = "attachments";

const PATH_BYTES: usize = 2_048;

answers! {
    pub struct FileEntry {
        /// Bytes that are not UTF-8 appear as U+FFFD, and such a file cannot be reached by its path.
        pub name: String,
        /// Relative to `/workspace`.
        pub path: String,
        pub kind: FileKind,
        /// In bytes. It is 0 for all but files.
        pub size: u64,
        pub modified_at: Timestamp,
    }

    /// A file that came with a message.
    pub struct Attachment {
        /// Relative to `/workspace`.
        pub path: String,
        pub size: u64,
    }

    /// The disk space in use, in bytes.
    #[derive(Copy)]
    pub struct DiskUsage {
        /// The project's volume, which its threads share.
        pub workspace_bytes: u64,
        /// The thread's own volume, with the agent's memory and caches.
        pub home_bytes: u64,
    }
}

words! {
    FileKind {
        Folder = "folder",
        File = "file",
        /// A symbolic link. It can be read or listed as what it leads to, within the workspace.
        Link = "link",
        /// A pipe, a socket or a device, which cannot be read.
        Other = "other",
    }
}

requests! {
    #[derive(Default)]
    pub struct FileQuery {
        /// A folder, relative to `/workspace`. By default, the workspace itself.
        #[serde(default)]
        pub path: String,
        /// A page's `nextCursor`.
        pub cursor: Option<String>,
        /// 200 by default.
        pub limit: Option<u32>,
    }

    #[derive(Default)]
    pub struct PathQuery {
        /// Relative to `/workspace`.
        #[serde(default)]
        pub path: String,
    }

    #[derive(Default)]
    pub struct ContentQuery {
        /// Relative to `/workspace`.
        #[serde(default)]
        pub path: String,
        /// Reads no more than this many bytes, from the file's start.
        pub limit: Option<u64>,
        /// Has a browser show a PNG, JPEG, GIF or WebP image rather than download it.
        #[serde(default)]
        pub inline: bool,
    }

    pub struct FileMove {
        pub from: String,
        /// The whole new path, at which nothing may be yet. Missing folders are made.
        pub to: String,
    }
}

/// A path below `/workspace`, as names joined by `/`. No name is empty, `.` or `..`. The workspace
/// itself is the empty path.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct WorkspacePath(String);

impl WorkspacePath {
    pub const NAME_BYTES: usize = 255;

    /// Takes a path that is relative to `/workspace` or starts with it, from the request's `field`.
    pub fn parse(field: &str, text: &str) -> Result<Self, ApiError> {
        let relative = text
            .strip_prefix(WORKSPACE)
            .filter(|rest| rest.is_empty() || rest.starts_with('/'))
            .map_or(text, |rest| rest.trim_start_matches('/'));
        let names: Vec<_> = relative.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
        if relative.starts_with('/') || names.contains(&"..") {
            let message = format!(
                "`{field}` must stay inside {WORKSPACE}. Give a path relative to it, without `..`."
            );
            return Err(ErrorCode::OutsideWorkspace.because(message).at(field));
        }
        let path = names.join("/");
        if path.contains('\0') {
            return Err(ApiError::invalid(field, "cannot hold a null character."));
        }
        if path.len() > PATH_BYTES || names.iter().any(|name| name.len() > Self::NAME_BYTES) {
            let problem = format!(
                "is too long. A name has up to {} bytes, a path {PATH_BYTES}.",
                Self::NAME_BYTES
            );
            return Err(ApiError::invalid(field, problem));
        }
        Ok(Self(path))
    }

    /// Like `parse`, but refuses the workspace itself.
    pub fn parse_entry(field: &str, text: &str) -> Result<Self, ApiError> {
        Some(Self::parse(field, text)?).filter(|path| !path.is_root()).ok_or_else(|| {
            ApiError::invalid(field, format_args!("must name something inside {WORKSPACE}."))
        })
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// The last name. The workspace's own is `workspace`.
    pub fn name(&self) -> &str {
        self.0.rsplit('/').next().filter(|name| !name.is_empty()).unwrap_or(&WORKSPACE[1..])
    }

    /// As the agent sees it.
    pub fn absolute(&self) -> String {
        if self.is_root() { WORKSPACE.to_owned() } else { format!("{WORKSPACE}/{}", self.0) }
    }
}

impl TryFrom<String> for WorkspacePath {
    type Error = ApiError;

    fn try_from(text: String) -> Result<Self, ApiError> {
        Self::parse("path", &text)
    }
}

impl fmt::Display for WorkspacePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The media type of a file whose name says that it is an image which models and browsers take.
pub fn image_type(path: &str) -> Option<&'static str> {
    match path.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
        "png" => Some("image/png"),
        "jpg" | "jpeg" => Some("image/jpeg"),
        "gif" => Some("image/gif"),
        "webp" => Some("image/webp"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::path::{Component, Path};

    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2_000, failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_path_is_taken_exactly_if_it_stays_inside(text in r"(/workspace|/|\.|\.\.|[a é\\-]){0,8}") {
            // The standard library's reading of the path is the reference.
            let given = Path::new(WORKSPACE).join(&text);
            let stays = given.starts_with(WORKSPACE)
                && !given.components().any(|part| part == Component::ParentDir);
            match WorkspacePath::parse("path", &text) {
                Ok(path) => {
                    let absolute = path.absolute();
                    prop_assert!(stays);
                    prop_assert_eq!(Path::new(&absolute), given);
                    prop_assert_eq!(&WorkspacePath::parse("path", path.as_str())?, &path);
                    prop_assert_eq!(&WorkspacePath::parse("path", &absolute)?, &path);
                }
                Err(error) => {
                    prop_assert_eq!(error.code, ErrorCode::OutsideWorkspace);
                    // An absolute path has to begin with the workspace's own, letter for letter.
                    prop_assert!(!stays || text.starts_with('/') && !text.starts_with(WORKSPACE));
                }
            }
        }
    }
}
