//! Damage that knows no format.

use crate::Fuzzer;

/// What ends, opens or escapes something in one format or another, and what is not text.
const MARKS: [&[u8]; 14] = [
    b"\0",
    b"\r",
    b"\n\n",
    b"\"",
    b"'",
    b"\\",
    b"[",
    b"{",
    b"--",
    b"\\ud800",
    b"\xEF\xBB\xBF",
    b"\xF0\x9F\x98",
    b"\x7F\xFF\xFF\xFF",
    b"99999999999999999999",
];

impl Fuzzer {
    pub fn bytes(&mut self, sound: &[u8]) -> Vec<u8> {
        let mut bytes = sound.to_vec();
        for _ in 0..=self.below(3) {
            let start = self.below(bytes.len() + 1);
            let stretch = start..bytes.len().min(start + self.below(24));
            match self.below(8) {
                0 => bytes.truncate(start),
                1 => drop(bytes.drain(stretch)),
                2 => drop(bytes.splice(start..start, bytes[stretch].repeat(self.below(200)))),
                3 | 4 => drop(bytes.splice(start..start, self.pick(&MARKS).to_vec())),
                _ => bytes.iter_mut().skip(start).take(1).for_each(|it| *it ^= 1 << self.below(8)),
            }
        }
        bytes
    }

    /// Cuts bytes as a network might.
    pub fn chunks<'a>(&mut self, mut bytes: &'a [u8]) -> Vec<&'a [u8]> {
        let longest = *self.pick(&[4, 60, 1_000]);
        let mut chunks = Vec::new();
        while let Some(chunk) = bytes.split_off(..=self.below(longest)) {
            chunks.push(chunk);
        }
        chunks.push(bytes);
        chunks
    }
}
