//! Tunnels: streams that the server opens to a terminal or to a port, and that last. One starts with
//! a byte that no HTTP request does, then names its `Destination`, and is accepted or refused.

use std::{io, marker::PhantomData};

use bytes::{Buf, Bytes, BytesMut};
use ongoing_types::{TerminalId, UserId};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio_util::codec::{Decoder, Encoder, FramedRead, FramedWrite, LengthDelimitedCodec};

use crate::{MAX_STREAMS, Stream, git::GitDefaults};

pub const FIRST_BYTE: u8 = 0;
/// In one sandbox, of all people together.
pub const MAX_TERMINALS: usize = 8;
/// The connections to one sandbox's ports. More wait their turn.
pub const MAX_PORT_TUNNELS: usize = MAX_STREAMS / 4;
/// The most that one `Frame::Bytes` holds.
pub const FRAME_BYTES: usize = 32 * 1024;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Destination {
    /// Carries `Frame`s.
    Terminal(OwnTerminal),
    /// Carries the bytes of one TCP connection.
    Port(u16),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Refusal {
    Absent,
    /// An app's run has the sandbox.
    Paused,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OwnTerminal {
    pub id: TerminalId,
    pub owner: UserId,
}

/// The body of `/terminals/open`.
#[derive(Serialize, Deserialize)]
pub struct NewTerminal {
    pub terminal: OwnTerminal,
    pub environment: Vec<(String, String)>,
    pub git: GitDefaults,
}

pub enum Frame<T> {
    Bytes(Bytes),
    Message(T),
}

pub type Reader<T> = FramedRead<ReadHalf<Stream>, Codec<T>>;
pub type Writer<T> = FramedWrite<WriteHalf<Stream>, Codec<T>>;

/// The server's part of the opening.
pub async fn ask(stream: &mut Stream, to: &Destination) -> io::Result<Result<(), Refusal>> {
    stream.write_u8(FIRST_BYTE).await?;
    write(stream, to).await?;
    read(stream).await
}

/// The runner's part, once it has read `FIRST_BYTE`.
pub async fn destination(stream: &mut Stream) -> io::Result<Destination> {
    read(stream).await
}

pub async fn answer(stream: &mut Stream, answer: Result<(), Refusal>) -> io::Result<()> {
    write(stream, &answer).await
}

/// Both halves are for one task, since a stream wakes only one.
pub fn frames<In, Out>(stream: Stream) -> (Reader<In>, Writer<Out>) {
    let (reader, writer) = tokio::io::split(stream);
    (FramedRead::new(reader, Codec::new()), FramedWrite::new(writer, Codec::new()))
}

/// A frame is its length, a byte that says whether JSON follows, and the rest.
pub struct Codec<T>(LengthDelimitedCodec, PhantomData<T>);

impl<T> Codec<T> {
    pub(crate) fn new() -> Self {
        let lengths = LengthDelimitedCodec::builder().max_frame_length(FRAME_BYTES + 1).new_codec();
        Self(lengths, PhantomData)
    }
}

impl<T: Serialize> Encoder<Frame<T>> for Codec<T> {
    type Error = io::Error;

    fn encode(&mut self, frame: Frame<T>, output: &mut BytesMut) -> io::Result<()> {
        let encoded = match frame {
            Frame::Bytes(bytes) => [&[0], &*bytes].concat(),
            Frame::Message(message) => [vec![1], serde_json::to_vec(&message)?].concat(),
        };
        self.0.encode(Bytes::from(encoded), output)
    }
}

impl<T: DeserializeOwned> Decoder for Codec<T> {
    type Item = Frame<T>;
    type Error = io::Error;

    fn decode(&mut self, input: &mut BytesMut) -> io::Result<Option<Frame<T>>> {
        let Some(mut frame) = self.0.decode(input)? else { return Ok(None) };
        Ok(Some(match frame.try_get_u8()? {
            0 => Frame::Bytes(frame.freeze()),
            _ => Frame::Message(serde_json::from_slice(&frame)?),
        }))
    }
}

/// Behind a length of one byte, so that nothing after it is read.
async fn write(stream: &mut Stream, message: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_vec(message)?;
    let length = u8::try_from(json.len()).map_err(io::Error::other)?;
    stream.write_all(&[vec![length], json].concat()).await
}

async fn read<T: DeserializeOwned>(stream: &mut Stream) -> io::Result<T> {
    let mut json = vec![0; stream.read_u8().await?.into()];
    stream.read_exact(&mut json).await?;
    Ok(serde_json::from_slice(&json)?)
}
