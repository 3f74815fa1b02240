//! The server's end of a link, against a runner that says anything at any layer.

use futures::{SinkExt, StreamExt};
use ongoing_fuzz::{Fuzzer, fuzz};
use serde_json::json;
use tokio::io::{AsyncWriteExt, duplex, split};
use tokio_util::codec::{Decoder, Encoder, FramedRead};

use crate::{
    packet::{Body, Codec, Packet},
    protocol::FromRunner,
    tunnel,
};

const CONTROL: u32 = 1;
const SYN: u16 = 1;
const ACK: u16 = 2;
const FIN: u16 = 4;

#[test]
fn whatever_a_runner_sends_the_link_ends_with_its_input() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let mut understood = 0;
    fuzz(2_000, |fuzzer| understood += runtime.block_on(converse(fuzzer)).len());
    assert!(understood > 1_000, "the cases hardly reach the protocol");
}

#[test]
fn a_terminals_frames_are_bounded_or_refused() {
    let message = br#"{"type":"exited","exitCode":3}"#;
    let sound = [sized(b"\0output"), sized(&[b"\x01", &message[..]].concat()), sized(b"\0")];
    fuzz(2_000, |fuzzer| {
        let mut input = fuzzer.bytes(&sound.concat()).as_slice().into();
        let mut codec = tunnel::Codec::<ongoing_types::TerminalMessage>::new();
        while let Ok(Some(_)) = codec.decode(&mut input) {}
        assert!(input.capacity() <= 4 * tunnel::FRAME_BYTES);
    });
}

async fn converse(fuzzer: &mut Fuzzer) -> Vec<FromRunner> {
    let (near, far) = duplex(1 << 20);
    let ((input, output), (from_server, mut to_server)) = (split(near), split(far));
    let runner = async {
        let mut packets = FramedRead::new(from_server, Codec);
        let opening = packets.next().await.unwrap().unwrap();
        let nonce = opening.nonce;
        tokio_util::codec::FramedWrite::new(&mut to_server, Codec).send(opening).await.unwrap();
        // The control stream has been opened once anything more comes.
        packets.next().await;
        for chunk in output_of_runner(fuzzer, nonce).chunks(64) {
            _ = to_server.write_all(chunk).await;
            tokio::task::yield_now().await;
        }
        _ = to_server.shutdown().await;
        packets
    };
    let server = async {
        let mut link = crate::connect(input, output).await.unwrap();
        let mut messages = Vec::new();
        while let Some(Ok(message)) = link.from_runner.recv().await {
            messages.push(message);
        }
        link.opener.closed().await;
        messages
    };
    tokio::join!(runner, server).1
}

/// Each layer is damaged now and then, and the layers below it then carry that faithfully.
fn output_of_runner(fuzzer: &mut Fuzzer, nonce: u64) -> Vec<u8> {
    let sometimes = |fuzzer: &mut Fuzzer, bytes: Vec<u8>| match fuzzer.one_in(3) {
        true => fuzzer.bytes(&bytes),
        false => bytes,
    };
    let result = json!({ "ToolResult": { "call_id": "a", "output": "b", "is_error": false } });
    let messages = fuzzer.messages(&[
        json!({ "Hello": { "boot": "a" } }),
        json!({ "Report": { "number": 1, "report": "TurnStarted" } }),
        json!({ "Report": { "number": 2, "report": result } }),
        json!({ "Report": { "number": 3, "report": { "Background": true } } }),
    ]);
    let control = messages.iter().flat_map(|it| sized(it.to_string().as_bytes())).collect();
    let control = sometimes(fuzzer, control);
    let streams = fuzzer.disorder(&[
        frame(CONTROL, ACK, &control),
        frame(2, SYN, b"GET / HTTP/1.1\r\n\r\n"),
        frame(2, FIN, b""),
        frame(4, SYN, b""),
    ]);
    let streams = sometimes(fuzzer, streams.concat());

    let (mut packets, mut total) = (bytes::BytesMut::new(), 0);
    for payload in streams.chunks(100) {
        total += payload.len() as u32;
        let body = Body::Data { total, payload: payload.to_vec().into() };
        Codec.encode(Packet { nonce, body }, &mut packets).unwrap();
    }
    sometimes(fuzzer, packets.to_vec())
}

/// A data frame of yamux.
fn frame(stream: u32, flags: u16, data: &[u8]) -> Vec<u8> {
    [&[0, 0][..], &flags.to_be_bytes(), &stream.to_be_bytes(), &sized(data)].concat()
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}
