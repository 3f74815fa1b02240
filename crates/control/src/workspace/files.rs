//! The files API. Paths are parsed here, and the runner keeps their links from leading outside.

use ongoing_link::files::{List, Move, Read};
use ongoing_types::{
    ContentQuery, DiskUsage, FileEntry, FileMove, FileQuery, Page, ThreadId, WorkspacePath,
};

use super::{Runner, readable, sizes, writable};
pub use super::{attachments::attach, runner::Answer, upload::Upload};
use crate::{Caller, Control, Result, fields, idempotency};

const PAGE_ITEMS: u32 = 200;

pub struct Download {
    pub path: WorkspacePath,
    pub content: Answer,
}

pub async fn list(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    query: FileQuery,
) -> Result<Page<FileEntry>> {
    let thread = readable(control, caller, id).await?;
    let list = List {
        path: WorkspacePath::parse("path", &query.path)?,
        cursor: query.cursor,
        limit: fields::page_size(query.limit, PAGE_ITEMS)?,
    };
    Runner::of(control, &thread).await?.json("/files/list", &list).await
}

pub async fn read(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    query: &ContentQuery,
) -> Result<Download> {
    let thread = readable(control, caller, id).await?;
    let read = Read { path: WorkspacePath::parse_entry("path", &query.path)?, limit: query.limit };
    let content = Runner::of(control, &thread).await?.download("/files/read", &read).await?;
    Ok(Download { path: read.path, content })
}

pub async fn archive(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    path: &str,
) -> Result<Download> {
    let thread = readable(control, caller, id).await?;
    let path = WorkspacePath::parse("path", path)?;
    let content = Runner::of(control, &thread).await?.download("/files/archive", &path).await?;
    Ok(Download { path, content })
}

pub async fn write(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    path: &str,
    upload: Upload,
) -> Result<FileEntry> {
    let thread = writable(control, caller, id).await?;
    upload.send(control, &thread, "/files/write", WorkspacePath::parse_entry("path", path)?).await
}

pub async fn rename(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    FileMove { from, to }: FileMove,
) -> Result<FileEntry> {
    let thread = writable(control, caller, id).await?;
    let change = Move {
        from: WorkspacePath::parse_entry("from", &from)?,
        to: WorkspacePath::parse_entry("to", &to)?,
    };
    let moved = Runner::of(control, &thread).await?.json("/files/move", &change).await?;
    idempotency::remember(control, caller, moved).await
}

pub async fn delete(control: &Control, caller: &Caller, id: &ThreadId, path: &str) -> Result<()> {
    let thread = writable(control, caller, id).await?;
    let path = WorkspacePath::parse_entry("path", path)?;
    let runner = Runner::of(control, &thread).await?;
    runner.json("/files/delete", &path).await.inspect(|()| runner.note_change())
}

pub async fn usage(control: &Control, caller: &Caller, id: &ThreadId) -> Result<DiskUsage> {
    let thread = readable(control, caller, id).await?;
    sizes::measure(control, &Runner::of(control, &thread).await?, &thread.project_id).await
}
