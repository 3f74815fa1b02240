//! Turns a tool's output into its result: whole if it is short, and otherwise as parts followed by
//! a preview. Only one part is in memory at a time.

use std::io::Read;

use ongoing_link::protocol::Report;
use ongoing_types::limits::{INLINE_OUTPUT_BYTES, OUTPUT_BYTES};

use super::bounds::{gap, head, tail};

const PART_BYTES: u64 = 128 * 1024;
/// Of each end of a preview.
const END_BYTES: usize = INLINE_OUTPUT_BYTES / 4;

pub struct ToolOutput {
    call_id: String,
    is_error: bool,
    source: Box<dyn Read + Send>,
    /// The start of a character that the last read cut through.
    carried: Vec<u8>,
    sent_bytes: usize,
    head: String,
    tail: String,
}

impl ToolOutput {
    pub fn new(call_id: &str, source: impl Read + Send + 'static, is_error: bool) -> Self {
        Self {
            call_id: call_id.into(),
            is_error,
            source: Box::new(source),
            carried: Vec::new(),
            sent_bytes: 0,
            head: String::new(),
            tail: String::new(),
        }
    }

    /// `None` once only the result is left.
    pub fn next_part(&mut self) -> Option<Report> {
        let mut text = self.read();
        if self.sent_bytes == 0 && text.len() <= INLINE_OUTPUT_BYTES {
            self.head = text;
            return None;
        }
        text.truncate(text.floor_char_boundary(OUTPUT_BYTES - self.sent_bytes));
        if text.is_empty() {
            return None;
        }
        if self.sent_bytes == 0 {
            self.head = head(&text, END_BYTES).into();
        }
        self.sent_bytes += text.len();
        self.tail = tail(&[&self.tail, tail(&text, END_BYTES)].concat(), END_BYTES).into();
        Some(Report::OutputPart { call_id: self.call_id.clone(), text })
    }

    pub fn into_result(self) -> Report {
        let Self { call_id, is_error, sent_bytes, head, tail, .. } = self;
        let output = match sent_bytes {
            0 => head,
            _ => format!("{head}{}{tail}", gap(sent_bytes - head.len() - tail.len())),
        };
        Report::ToolResult { call_id, output, is_error }
    }

    fn read(&mut self) -> String {
        let mut bytes = std::mem::take(&mut self.carried);
        // A read that fails ends the output where it got to.
        let read = self.source.by_ref().take(PART_BYTES).read_to_end(&mut bytes).unwrap_or(0);
        if read as u64 == PART_BYTES {
            let broken = bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
            self.carried = bytes.split_off(bytes.len() - broken);
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Cursor, repeat};

    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn parts_and_result(source: impl Read + Send + 'static) -> (String, String) {
        let mut output = ToolOutput::new("call", source, false);
        let mut parts = String::new();
        while let Some(Report::OutputPart { text, .. }) = output.next_part() {
            parts.push_str(&text);
        }
        let Report::ToolResult { output, .. } = output.into_result() else { panic!("no result") };
        (parts, output)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn nothing_is_lost_and_the_result_is_short(
            unit in prop_oneof![any::<Vec<u8>>(), "\\PC{1,9}".prop_map(String::into_bytes)],
            length in prop_oneof![0..40_000_usize, 131_060..131_080_usize, 0..400_000_usize],
        ) {
            let bytes: Vec<u8> = unit.into_iter().cycle().take(length).collect();
            let whole = String::from_utf8_lossy(&bytes).into_owned();
            let (parts, result) = parts_and_result(Cursor::new(bytes));
            if whole.len() <= INLINE_OUTPUT_BYTES {
                prop_assert_eq!((parts, result), (String::new(), whole));
            } else {
                prop_assert!(result.len() <= INLINE_OUTPUT_BYTES);
                prop_assert!(result.starts_with(head(&whole, 4000)) && result.ends_with(tail(&whole, 4000)));
                prop_assert!(parts == whole);
            }
        }
    }

    #[test]
    fn an_endless_output_ends_at_the_limit() {
        assert_eq!(parts_and_result(repeat(b'x')).0.len(), OUTPUT_BYTES);
    }
}
