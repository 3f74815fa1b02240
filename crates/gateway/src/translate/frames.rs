//! Cuts an answer's bytes into its JSON documents: the data of server-sent events, or the whole body
//! of a server that does not stream, whether or not it was asked to.

use std::mem::take;

const BYTE_ORDER_MARK: &str = "\u{FEFF}";

#[derive(Default)]
pub struct Frames {
    unread: Vec<u8>,
    /// Known from the first byte that counts.
    is_whole: Option<bool>,
    data: String,
}

impl Frames {
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<String> {
        if self.is_whole.is_none() {
            let first = bytes
                .iter()
                .find(|it| !it.is_ascii_whitespace() && !BYTE_ORDER_MARK.as_bytes().contains(it));
            self.is_whole = first.map(|first| *first == b'{');
        }
        let lines_end = memchr::memrchr(b'\n', bytes).filter(|_| self.is_whole == Some(false));
        let (lines, rest) = bytes.split_at(lines_end.map_or(0, |at| at + 1));
        let mut documents = Vec::new();
        if !lines.is_empty() {
            self.unread.extend(lines);
            for line in self.take_text().lines() {
                documents.extend(self.read_line(line));
            }
        }
        self.unread.extend(rest);
        documents
    }

    /// What is left when the body ends. The last event may lack its blank line.
    pub fn end(&mut self) -> Option<String> {
        let rest = self.take_text();
        match self.is_whole {
            Some(true) => Some(rest.trim_start_matches(BYTE_ORDER_MARK).into()),
            _ => self.read_line(rest.trim_end()).or_else(|| self.read_line("")),
        }
    }

    fn take_text(&mut self) -> String {
        String::from_utf8_lossy(&take(&mut self.unread)).into_owned()
    }

    fn read_line(&mut self, line: &str) -> Option<String> {
        let line = line.trim_start_matches(BYTE_ORDER_MARK);
        match line.split_once(':') {
            Some(("data", data)) => self.data.push_str(data.trim_start()),
            // Older versions of llama.cpp.
            Some(("error", error)) => self.data = format!(r#"{{"error":{error}}}"#),
            _ => {}
        }
        (line.is_empty() && !self.data.is_empty()).then(|| take(&mut self.data))
    }
}
