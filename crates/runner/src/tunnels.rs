//! Sorts the streams that the server opens: tunnels to terminals and ports, and HTTP requests.

use std::io;

use ongoing_link::{
    Stream,
    tunnel::{self, Destination},
};
use tokio::io::AsyncReadExt;

use crate::{ports, terminals, workspace};

pub async fn serve(mut stream: Stream) -> io::Result<()> {
    let first = [stream.read_u8().await?];
    if first != [tunnel::FIRST_BYTE] {
        let (rest, writer) = tokio::io::split(stream);
        workspace::serve(tokio::io::join(first.as_slice().chain(rest), writer)).await;
        return Ok(());
    }
    match tunnel::destination(&mut stream).await? {
        Destination::Terminal(terminal) => terminals::attach(&terminal, stream).await,
        Destination::Port(port) => ports::connect(port, stream).await,
    }
}
