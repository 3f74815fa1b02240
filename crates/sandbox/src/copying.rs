//! What the engines share in copying volumes, so that each can restore the other's backups.

use std::io::{self, Read};

use tokio::io::{AsyncWrite, AsyncWriteExt};

use crate::EngineError;

/// Where the volume is mounted.
pub const FOLDER: &str = "/volume";
/// Its status 1 means only that a file changed while it was read.
pub const PACK: &str = "tar --create --format=posix --sparse --numeric-owner --file=- .";
pub const CHUNK_BYTES: usize = 1 << 18;

pub async fn feed(mut source: impl Read, input: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
    let mut buffer = vec![0; CHUNK_BYTES];
    while let length @ 1.. = source.read(&mut buffer)? {
        input.write_all(&buffer[..length]).await?;
    }
    input.flush().await
}

pub fn failure(said: &str) -> EngineError {
    EngineError::Failed(format!(
        "tar failed ({}). Check that the volume's disk has room, and that the base image has GNU tar.",
        said.trim().escape_debug()
    ))
}
