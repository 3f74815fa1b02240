//! How a sandbox's latest model requests went. The CLIs word failures poorly, and send a request
//! again when its answer breaks off, however long that took.

use ongoing_types::{ApiError, ErrorCode};
use parking_lot::Mutex;

const MAX_BROKEN_ANSWERS: u32 = 3;

#[derive(Default)]
pub struct Faults(Mutex<State>);

#[derive(Default)]
struct State {
    latest: Option<ApiError>,
    /// In a row.
    broken_answers: u32,
}

impl Faults {
    /// Refuses the retry that follows a stall, or too many broken answers, and so ends the turn.
    pub fn admit(&self) -> Result<(), ApiError> {
        let mut state = self.0.lock();
        match state.latest.clone() {
            Some(fault) if state.broken_answers >= MAX_BROKEN_ANSWERS => {
                state.broken_answers = 0;
                Err(fault)
            }
            _ => Ok(()),
        }
    }

    /// `None` if an answer has begun.
    pub fn request_ended(&self, fault: Option<ApiError>) {
        self.0.lock().latest = fault;
    }

    pub fn answer_ended(&self, fault: Option<ApiError>) {
        let mut state = self.0.lock();
        state.broken_answers = match &fault {
            Some(fault) if fault.code == ErrorCode::ProviderTimedOut => MAX_BROKEN_ANSWERS,
            Some(_) => state.broken_answers + 1,
            None => 0,
        };
        state.latest = fault;
    }

    /// Why the latest request failed, if it did. The next turn starts afresh.
    pub fn take(&self) -> Option<ApiError> {
        std::mem::take(&mut *self.0.lock()).latest
    }
}
