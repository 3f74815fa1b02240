//! The files in a thread's workspace.
//!
//! The server itself mounts the endpoints that carry raw bytes, below `agents/threads/{threadId}`:
//!
//! - `GET files/content?path=` downloads a file. With `limit=BYTES` it gives only the file's start,
//!   and with `inline=true` a raster image has its own type, for an `<img>`.
//! - `PUT files/content?path=` writes the body to a file, and answers with its `FileEntry`.
//! - `DELETE files/content?path=` deletes a file or a folder.
//! - `GET files/archive?path=` downloads a folder as a tar archive.
//! - `POST attachments?path=` stores the body below `attachments/`, at `path` or a free name like
//!   it, and answers with the `Attachment`, whose `path` goes into a message's `attachments`.

#[cfg(feature = "ssr")]
use ongoing_control::{Caller, workspace::files};
use ongoing_types::*;

operations! {
    "Files"

    /// Lists a folder of the workspace: its folders first, and then the rest, each by name.
    GET "agents/threads/{threadId}/files" 200
    fn list_files(id: ThreadId; query: FileQuery) -> Page<FileEntry>
        = |control, caller: Caller| files::list(control, caller, &id, query);

    /// Moves or renames a file or a folder. It never overwrites.
    POST "agents/threads/{threadId}/files/move" 200
    fn move_file(id: ThreadId; change: FileMove) -> FileEntry
        = |control, caller: Caller| files::rename(control, caller, &id, change);

    /// Measures the project's workspace and the thread's home.
    GET "agents/threads/{threadId}/files/usage" 200
    fn measure_files(id: ThreadId) -> DiskUsage
        = |control, caller: Caller| files::usage(control, caller, &id);
}
