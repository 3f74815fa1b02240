//! The control stream: JSON messages, each behind its length.

use std::io;

use bytes::Bytes;
use futures::{SinkExt, StreamExt, TryStreamExt};
use serde::{Serialize, de::DeserializeOwned};
use tokio::{io::AsyncRead, sync::mpsc};
use tokio_util::codec::{FramedRead, FramedWrite, LengthDelimitedCodec};

use crate::{Stream, protocol::MAX_MESSAGE_BYTES};

/// How many received messages may wait for their reader.
pub const QUEUE_LENGTH: usize = 16;

/// A message that is known to fit. Cloning it is cheap.
#[derive(Clone, Debug)]
pub struct Encoded(Bytes);

impl Encoded {
    /// Fails if the message is longer than `MAX_MESSAGE_BYTES`.
    pub fn new(message: &impl Serialize) -> io::Result<Self> {
        let json = serde_json::to_vec(message)?;
        if json.len() > MAX_MESSAGE_BYTES {
            let problem = format!("a message of {} bytes is too long for the link", json.len());
            return Err(io::Error::new(io::ErrorKind::InvalidInput, problem));
        }
        Ok(Self(json.into()))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

/// Runs until the stream ends, a message is malformed, or nobody reads `incoming` any more.
pub async fn exchange<T: DeserializeOwned>(
    stream: Stream,
    outgoing: impl futures::Stream<Item = io::Result<Encoded>>,
    incoming: &mpsc::Sender<io::Result<T>>,
) -> io::Result<()> {
    let (reader, writer) = tokio::io::split(stream);
    let send = async {
        let mut writer = FramedWrite::new(writer, codec());
        let mut outgoing = std::pin::pin!(outgoing);
        while let Some(Encoded(message)) = outgoing.try_next().await? {
            if writer.send(message).await.is_err() {
                break;
            }
        }
        // What the other side said before it went is still to be read.
        std::future::pending().await
    };
    tokio::select! {
        unsendable = send => unsendable,
        received = receive(reader, incoming) => received,
        () = incoming.closed() => Ok(()),
    }
}

async fn receive<T: DeserializeOwned>(
    reader: impl AsyncRead + Unpin,
    incoming: &mpsc::Sender<io::Result<T>>,
) -> io::Result<()> {
    let mut frames = FramedRead::new(reader, codec());
    while let Some(frame) = frames.next().await {
        let frame = match frame {
            Ok(frame) => frame,
            Err(too_long) if too_long.kind() == io::ErrorKind::InvalidData => return Err(too_long),
            // A connection that is cut in the middle of a message has merely ended.
            Err(_) => break,
        };
        if incoming.send(Ok(serde_json::from_slice(&frame)?)).await.is_err() {
            break;
        }
    }
    Ok(())
}

fn codec() -> LengthDelimitedCodec {
    LengthDelimitedCodec::builder().max_frame_length(MAX_MESSAGE_BYTES).new_codec()
}
