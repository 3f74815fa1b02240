//! What the runner has to tell the server. Reports are numbered and kept until they are
//! acknowledged; deltas are sent once, or not at all.

use std::{collections::VecDeque, io};

use ongoing_link::{
    Encoded,
    protocol::{FromRunner, Report},
};
use ongoing_types::Delta;

use crate::agents::bounds;

/// With this much unacknowledged, the adapter has to wait.
const CAPACITY_BYTES: usize = 2 * 1024 * 1024;
/// With this much unsent, the server is gone or too far behind for live text to matter.
const DELTA_BACKLOG_BYTES: usize = 512 * 1024;

pub struct Outbox {
    hello: Encoded,
    last_number: u64,
    /// The reports up to `last_number`, without gaps.
    unacknowledged: Queue,
    /// `None` while the link is known to be down.
    unsent: Option<Queue>,
}

impl Outbox {
    pub fn new(boot: String) -> io::Result<Self> {
        let hello = Encoded::new(&FromRunner::Hello { boot })?;
        Ok(Self { hello, last_number: 0, unacknowledged: Queue::default(), unsent: None })
    }

    pub fn connect(&mut self) {
        let unsent = self.unsent.insert(Queue::default());
        for message in [&self.hello].into_iter().chain(&self.unacknowledged.messages) {
            unsent.push(message.clone());
        }
    }

    pub fn disconnect(&mut self) {
        self.unsent = None;
    }

    pub fn is_empty(&self) -> bool {
        self.unacknowledged.messages.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.unacknowledged.bytes >= CAPACITY_BYTES
    }

    pub fn push_report(&mut self, report: Report) {
        self.last_number += 1;
        let message = FromRunner::Report { number: self.last_number, report: bounds::fit(report) };
        let message = Encoded::new(&message).expect("it has been made to fit");
        if let Some(unsent) = &mut self.unsent {
            unsent.push(message.clone());
        }
        self.unacknowledged.push(message);
    }

    pub fn push_delta(&mut self, delta: Delta) {
        if let Some(unsent) = &mut self.unsent
            && unsent.bytes < DELTA_BACKLOG_BYTES
            && let Ok(message) = Encoded::new(&FromRunner::Delta(delta))
        {
            unsent.push(message);
        }
    }

    pub fn take_unsent(&mut self) -> Option<Encoded> {
        self.unsent.as_mut()?.pop()
    }

    pub fn acknowledge(&mut self, number: u64) {
        while self.unacknowledged.messages.len() as u64 > self.last_number.saturating_sub(number) {
            self.unacknowledged.pop();
        }
    }
}

#[derive(Default)]
struct Queue {
    messages: VecDeque<Encoded>,
    bytes: usize,
}

impl Queue {
    fn push(&mut self, message: Encoded) {
        self.bytes += message.as_bytes().len();
        self.messages.push_back(message);
    }

    fn pop(&mut self) -> Option<Encoded> {
        self.messages.pop_front().inspect(|message| self.bytes -= message.as_bytes().len())
    }
}

#[cfg(test)]
mod tests {
    use ongoing_link::protocol::MAX_MESSAGE_BYTES;

    use super::*;

    fn outbox() -> Outbox {
        Outbox::new("boot".into()).unwrap()
    }

    fn sent(outbox: &mut Outbox) -> Vec<FromRunner> {
        let decode = |message: Encoded| serde_json::from_slice(message.as_bytes()).unwrap();
        std::iter::from_fn(|| outbox.take_unsent()).map(decode).collect()
    }

    fn hello() -> FromRunner {
        FromRunner::Hello { boot: "boot".into() }
    }

    fn ready(number: u64) -> FromRunner {
        FromRunner::Report { number, report: Report::Ready }
    }

    #[test]
    fn each_connection_gets_the_unacknowledged_reports_and_no_old_deltas() {
        let mut outbox = outbox();
        outbox.push_delta(Delta::default());
        outbox.push_report(Report::Ready);
        outbox.connect();
        outbox.push_delta(Delta::default());
        outbox.push_report(Report::Ready);
        let delta = FromRunner::Delta(Delta::default());
        assert_eq!(sent(&mut outbox), [hello(), ready(1), delta, ready(2)]);

        outbox.acknowledge(1);
        outbox.acknowledge(0);
        outbox.disconnect();
        outbox.push_report(Report::Ready);
        assert_eq!(sent(&mut outbox), []);
        outbox.connect();
        assert_eq!(sent(&mut outbox), [hello(), ready(2), ready(3)]);
    }

    #[test]
    fn only_an_acknowledgement_makes_room() {
        let mut outbox = outbox();
        outbox.connect();
        outbox.push_report(Report::Notice("x".repeat(CAPACITY_BYTES)));
        sent(&mut outbox);
        assert!(outbox.is_full());
        outbox.acknowledge(u64::MAX);
        assert!(!outbox.is_full());
    }

    #[test]
    fn deltas_do_not_pile_up_behind_a_dead_server() {
        let mut outbox = outbox();
        outbox.connect();
        for _ in 0..10 {
            outbox.push_delta(Delta { text: "x".repeat(DELTA_BACKLOG_BYTES), ..Delta::default() });
        }
        assert_eq!(sent(&mut outbox).len(), 2);
    }

    #[test]
    fn an_overlong_report_is_shortened_and_keeps_its_kind() {
        let mut outbox = outbox();
        outbox.push_report(Report::Exited { cause: "é\0".repeat(MAX_MESSAGE_BYTES / 2) });
        outbox.connect();
        let FromRunner::Report { number: 1, report: Report::Exited { cause } } =
            &sent(&mut outbox)[1]
        else {
            panic!("the report changed its kind");
        };
        assert!(cause.starts_with("é\0é") && cause.contains("bytes left out"));
    }
}
