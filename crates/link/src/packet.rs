//! Packets, which keep successive connections apart on one byte stream.
//!
//! A container's standard input outlives each server that attaches to it, so a new connection may
//! begin in the middle of whatever a killed server was writing. Every packet therefore lies between
//! two marker bytes that are escaped everywhere else. A reader finds the next packet from any
//! position, and no payload can pose as one, whoever chose its bytes.

use std::io;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use memchr::{memchr, memchr3, memrchr};
use tokio_util::codec::{Decoder, Encoder};

pub const MAX_PAYLOAD_BYTES: usize = 32 * 1024;

#[derive(Clone, Debug, PartialEq)]
pub struct Packet {
    /// Names the connection. The server picks it and the runner repeats it.
    pub nonce: u64,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    /// Each side's first packet. Its layout must never change, so that any two releases can tell
    /// that they differ.
    Open {
        version: u32,
    },
    /// `total` counts the connection's bytes up to the end of this payload, which exposes a packet
    /// that was lost or that another writer's bytes landed in.
    Data {
        total: u32,
        payload: Bytes,
    },
    Close,
}

/// Drops whatever is not a whole packet, and never holds more than one.
pub struct Codec;

// UTF-8 uses none of these, so text passes without escapes.
const START: u8 = 0xC0;
const END: u8 = 0xC1;
const ESCAPE: u8 = 0xF5;
const ESCAPED_BIT: u8 = 0x80;

const OPEN: u8 = 0;
const DATA: u8 = 1;
const CLOSE: u8 = 2;

const HEADER_BYTES: usize = 1 + 8 + 4;
const MAX_ENCODED_BYTES: usize = 2 * (HEADER_BYTES + MAX_PAYLOAD_BYTES) + 2;

impl Encoder<Packet> for Codec {
    type Error = io::Error;

    fn encode(&mut self, packet: Packet, output: &mut BytesMut) -> io::Result<()> {
        let (kind, number, payload) = match packet.body {
            Body::Open { version } => (OPEN, version, Bytes::new()),
            Body::Data { total, payload } => (DATA, total, payload),
            Body::Close => (CLOSE, 0, Bytes::new()),
        };
        output.put_u8(START);
        for field in [&[kind][..], &packet.nonce.to_be_bytes(), &number.to_be_bytes(), &payload] {
            escape(field, output);
        }
        output.put_u8(END);
        Ok(())
    }
}

impl Decoder for Codec {
    type Item = Packet;
    type Error = io::Error;

    fn decode(&mut self, input: &mut BytesMut) -> io::Result<Option<Packet>> {
        while let Some(end) = memchr(END, input) {
            let candidate = input.split_to(end + 1);
            let packet = memrchr(START, &candidate)
                .and_then(|start| parse(unescape(&candidate[start + 1..end])?));
            if packet.is_some() {
                return Ok(packet);
            }
        }
        input.advance(input.len().saturating_sub(MAX_ENCODED_BYTES));
        Ok(None)
    }

    fn decode_eof(&mut self, input: &mut BytesMut) -> io::Result<Option<Packet>> {
        self.decode(input)
    }
}

fn escape(mut bytes: &[u8], output: &mut BytesMut) {
    while let Some(at) = memchr3(START, END, ESCAPE, bytes) {
        output.put_slice(&bytes[..at]);
        output.put_slice(&[ESCAPE, bytes[at] ^ ESCAPED_BIT]);
        bytes = &bytes[at + 1..];
    }
    output.put_slice(bytes);
}

fn unescape(mut bytes: &[u8]) -> Option<Bytes> {
    let mut output = BytesMut::with_capacity(bytes.len());
    while let Some(at) = memchr(ESCAPE, bytes) {
        output.put_slice(&bytes[..at]);
        output.put_u8(bytes.get(at + 1)? ^ ESCAPED_BIT);
        bytes = &bytes[at + 2..];
    }
    output.put_slice(bytes);
    Some(output.freeze())
}

fn parse(mut bytes: Bytes) -> Option<Packet> {
    let kind = bytes.try_get_u8().ok()?;
    let nonce = bytes.try_get_u64().ok()?;
    let number = bytes.try_get_u32().ok()?;
    let body = match kind {
        OPEN if bytes.is_empty() => Body::Open { version: number },
        DATA => Body::Data { total: number, payload: bytes },
        CLOSE if bytes.is_empty() => Body::Close,
        _ => return None,
    };
    Some(Packet { nonce, body })
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};

    use super::*;

    fn encode(packets: &[Packet]) -> Vec<u8> {
        let mut output = BytesMut::new();
        for packet in packets {
            Codec.encode(packet.clone(), &mut output).unwrap();
        }
        output.to_vec()
    }

    fn decode(bytes: &[u8], chunk_size: usize) -> Vec<Packet> {
        let mut input = BytesMut::new();
        let mut packets = Vec::new();
        for chunk in bytes.chunks(chunk_size) {
            input.extend_from_slice(chunk);
            packets.extend(std::iter::from_fn(|| Codec.decode(&mut input).unwrap()));
            assert!(input.len() <= MAX_ENCODED_BYTES);
        }
        packets
    }

    /// Bytes that are rich in markers, or that are themselves an encoded opening.
    fn payload() -> impl Strategy<Value = Vec<u8>> {
        let byte = prop_oneof![any::<u8>(), Just(START), Just(END), Just(ESCAPE)];
        let opening = |nonce| encode(&[Packet { nonce, body: Body::Open { version: 1 } }]);
        prop_oneof![vec(byte, 0..200), any::<u64>().prop_map(opening)]
    }

    fn packets() -> impl Strategy<Value = Vec<Packet>> {
        let body = prop_oneof![
            any::<u32>().prop_map(|version| Body::Open { version }),
            (any::<u32>(), payload())
                .prop_map(|(total, payload)| Body::Data { total, payload: payload.into() }),
            Just(Body::Close),
        ];
        vec((any::<u64>(), body).prop_map(|(nonce, body)| Packet { nonce, body }), 1..8)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_writer_cut_anywhere_loses_only_its_unfinished_packet(
            old in packets(), new in packets(), cut: Index, chunk_size in 1..300usize,
        ) {
            let written = encode(&old);
            let written = &written[..cut.index(written.len() + 1)];
            let finished = written.iter().filter(|byte| **byte == END).count();
            let read = decode(&[written, &encode(&new)].concat(), chunk_size);
            prop_assert_eq!(read, [&old[..finished], &new].concat());
        }

        #[test]
        fn a_reader_that_joins_anywhere_gets_every_later_packet(
            packets in packets(), cut: Index, chunk_size in 1..300usize,
        ) {
            let written = encode(&packets);
            let (missed, seen) = written.split_at(cut.index(written.len() + 1));
            let begun = missed.iter().filter(|byte| **byte == START).count();
            prop_assert_eq!(decode(seen, chunk_size), &packets[begun..]);
        }

        #[test]
        fn noise_does_not_hide_what_follows(
            noise in payload(), packets in packets(), chunk_size in 1..300usize,
        ) {
            prop_assert!(decode(&[noise, encode(&packets)].concat(), chunk_size).ends_with(&packets));
        }
    }

    #[test]
    fn the_longest_packet_follows_an_endless_one() {
        let payload = vec![ESCAPE; MAX_PAYLOAD_BYTES].into();
        let longest = [Packet { nonce: 7, body: Body::Data { total: 0, payload } }];
        let bytes = [vec![START], vec![b'x'; 1 << 20], encode(&longest)].concat();
        assert_eq!(decode(&bytes, 4096), longest);
    }
}
