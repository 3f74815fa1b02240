//! The files in a thread's workspace. The server itself mounts the endpoints that carry raw bytes.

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
