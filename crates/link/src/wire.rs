//! The byte stream that outlives connections, and the carrying of one connection over it.

use std::io;

use bytes::{BufMut, BytesMut};
use futures::{SinkExt, TryStreamExt};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream};
use tokio_util::codec::{FramedRead, FramedWrite};

use crate::{
    VERSION,
    packet::{Body, Codec, MAX_PAYLOAD_BYTES, Packet},
};

pub struct Wire<R, W> {
    input: FramedRead<R, Codec>,
    output: FramedWrite<W, Codec>,
}

#[derive(Clone, Copy)]
pub struct Opening {
    pub nonce: u64,
    pub version: u32,
}

/// The two ends of one connection's bytes: one for `Wire::carry`, one for the multiplexer.
pub fn pipe() -> (DuplexStream, DuplexStream) {
    tokio::io::duplex(MAX_PAYLOAD_BYTES)
}

impl<R: AsyncRead + Unpin, W: AsyncWrite + Unpin> Wire<R, W> {
    pub fn new(input: R, output: W) -> Self {
        Self { input: FramedRead::new(input, Codec), output: FramedWrite::new(output, Codec) }
    }

    pub async fn open(&mut self, nonce: u64) -> io::Result<()> {
        self.output.send(Packet { nonce, body: Body::Open { version: VERSION } }).await
    }

    /// Drops everything up to the other side's next opening.
    pub async fn next_opening(&mut self) -> io::Result<Opening> {
        while let Some(Packet { nonce, body }) = self.input.try_next().await? {
            if let Body::Open { version } = body {
                return Ok(Opening { nonce, version });
            }
        }
        Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the other side is gone"))
    }

    /// Carries a connection until it ends, and returns the opening that replaced it, if one did.
    pub async fn carry(&mut self, nonce: u64, pipe: DuplexStream) -> io::Result<Option<Opening>> {
        let (from_mux, to_mux) = tokio::io::split(pipe);
        let replacement = tokio::select! {
            received = receive(&mut self.input, nonce, to_mux) => received?,
            sent = send(&mut self.output, nonce, from_mux) => sent.map(|()| None)?,
        };
        self.output.send(Packet { nonce, body: Body::Close }).await?;
        Ok(replacement)
    }
}

async fn receive(
    input: &mut FramedRead<impl AsyncRead + Unpin, Codec>,
    nonce: u64,
    mut to_mux: impl AsyncWrite + Unpin,
) -> io::Result<Option<Opening>> {
    let mut received = 0u32;
    while let Some(packet) = input.try_next().await? {
        match packet.body {
            Body::Open { version } => return Ok(Some(Opening { nonce: packet.nonce, version })),
            _ if packet.nonce != nonce => {}
            Body::Data { total, payload } => {
                received = received.wrapping_add(payload.len() as u32);
                if received != total || to_mux.write_all(&payload).await.is_err() {
                    break;
                }
            }
            Body::Close => break,
        }
    }
    Ok(None)
}

async fn send(
    output: &mut FramedWrite<impl AsyncWrite + Unpin, Codec>,
    nonce: u64,
    mut from_mux: impl AsyncRead + Unpin,
) -> io::Result<()> {
    let mut total = 0u32;
    let mut buffer = BytesMut::new();
    loop {
        buffer.reserve(MAX_PAYLOAD_BYTES);
        if from_mux.read_buf(&mut (&mut buffer).limit(MAX_PAYLOAD_BYTES)).await? == 0 {
            return Ok(());
        }
        let payload = buffer.split().freeze();
        total = total.wrapping_add(payload.len() as u32);
        output.send(Packet { nonce, body: Body::Data { total, payload } }).await?;
    }
}
