//! The end of a terminal's output, which a new viewer gets first.

use std::collections::VecDeque;

const KEPT_BYTES: usize = 256 * 1024;

#[derive(Default)]
pub struct History {
    bytes: VecDeque<u8>,
    is_cut: bool,
}

impl History {
    pub fn record(&mut self, output: &[u8]) {
        let excess = (self.bytes.len() + output.len()).saturating_sub(KEPT_BYTES);
        self.is_cut |= excess > 0;
        self.bytes.drain(..excess.min(self.bytes.len()));
        self.bytes.extend(output);
    }

    /// After a cut it starts at a line or an escape sequence, and not in the middle of one.
    pub fn replay(&mut self) -> &[u8] {
        let bytes = self.bytes.make_contiguous();
        let start = bytes.iter().position(|byte| matches!(byte, b'\n' | 0x1b));
        &bytes[start.filter(|_| self.is_cut).unwrap_or(0)..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_history_loses_its_start_up_to_a_boundary() {
        let mut history = History::default();
        history.record(b"first\n");
        assert_eq!(history.replay(), b"first\n");
        for _ in 0..KEPT_BYTES {
            history.record("\x1b[31mé\n".as_bytes());
        }
        history.record(b"end");
        let replay = str::from_utf8(history.replay()).unwrap();
        assert!(replay.starts_with(['\n', '\x1b']) && replay.ends_with("é\nend"));
        assert!((KEPT_BYTES - 8..=KEPT_BYTES).contains(&replay.len()));
    }
}
