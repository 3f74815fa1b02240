//! Files that come with a message: uploaded one by one, and then named by the message.

use std::{collections::HashSet, fmt::Write};

use ongoing_link::files::Inspected;
use ongoing_types::{
    ATTACHMENTS_FOLDER, ApiError, Attachment, ErrorCode, ThreadId, WorkspacePath, limits,
};

use super::{Runner, upload::Upload, writable};
use crate::{Caller, Control, Result, idempotency, threads::ThreadRow};

/// The agent is told the paths of any more, like those of other files.
const MAX_IMAGES: usize = 20;

/// A message's attachments, which were found to exist.
#[derive(Default)]
pub struct Attached(Vec<(WorkspacePath, Inspected)>);

pub async fn attach(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    path: &str,
    upload: Upload,
) -> Result<Attachment> {
    let thread = writable(control, caller, id).await?;
    let path = WorkspacePath::parse_entry("path", path)?;
    let path = WorkspacePath::parse("path", &format!("{ATTACHMENTS_FOLDER}/{path}"))?;
    let attachment = upload.send(control, &thread, "/files/attach", path).await?;
    idempotency::remember(control, caller, attachment).await
}

impl Attached {
    /// Looks for the files if there are any, in the workspace of the thread that `thread` gives.
    /// That may take long, so no transaction may be open.
    pub async fn find(
        control: &Control,
        field: &str,
        paths: &[String],
        thread: impl Future<Output = Result<ThreadRow>>,
    ) -> Result<Self> {
        let paths = parse(field, paths)?;
        if paths.is_empty() {
            return Ok(Self::default());
        }
        let runner = Runner::of(control, &thread.await?).await?;
        let found: Vec<Inspected> =
            runner.json("/files/inspect", &paths).await.map_err(|error| match error.0.field {
                Some(_) => error.0.at(field),
                None => error.0,
            })?;
        Ok(Self(paths.into_iter().zip(found).collect()))
    }

    /// For a title.
    pub fn first_name(&self) -> Option<&str> {
        self.0.first().map(|(path, _)| path.name())
    }

    pub fn list(&self) -> Vec<Attachment> {
        let files = self.0.iter();
        files.map(|(path, found)| Attachment { path: path.to_string(), size: found.size }).collect()
    }

    pub fn images(&self) -> Vec<String> {
        let images = self.0.iter().filter(|(_, found)| found.is_image);
        images.take(MAX_IMAGES).map(|(path, _)| path.absolute()).collect()
    }

    /// The message as the agent gets it.
    pub fn appended_to(&self, text: &str) -> String {
        if self.0.is_empty() {
            return text.to_owned();
        }
        let mut message = format!("{text}\n\nAttached files:").trim_start().to_owned();
        for (path, _) in &self.0 {
            let _ = write!(message, "\n- {}", path.absolute().replace('\n', "\\n"));
        }
        message
    }
}

/// A file that is named twice counts once.
fn parse(field: &str, paths: &[String]) -> Result<Vec<WorkspacePath>, ApiError> {
    if paths.len() > limits::ATTACHMENTS {
        let message = format!(
            "The message has {} attachments, and the limit is {}. Send the rest with another one.",
            paths.len(),
            limits::ATTACHMENTS
        );
        return Err(ErrorCode::TooManyAttachments.because(message).at(field));
    }
    let mut seen = HashSet::new();
    let paths = paths.iter().map(|path| WorkspacePath::parse_entry(field, path));
    paths.filter(|path| path.as_ref().map_or(true, |path| seen.insert(path.clone()))).collect()
}
