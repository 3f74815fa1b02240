//! Output that waits for room on the link. A tool's output is read only as it is sent.

use std::collections::VecDeque;

use super::{Output, long_output::ToolOutput};

#[derive(Default)]
pub struct Backlog(VecDeque<Entry>);

enum Entry {
    One(Output),
    Result(ToolOutput),
}

impl Backlog {
    pub fn push(&mut self, output: Output) {
        self.0.push_back(Entry::One(output));
    }

    pub fn push_result(&mut self, output: ToolOutput) {
        self.0.push_back(Entry::Result(output));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn pop(&mut self) -> Option<Output> {
        Some(match self.0.pop_front()? {
            Entry::One(output) => output,
            Entry::Result(mut output) => Output::Report(match output.next_part() {
                Some(part) => {
                    self.0.push_front(Entry::Result(output));
                    part
                }
                None => output.into_result(),
            }),
        })
    }
}
