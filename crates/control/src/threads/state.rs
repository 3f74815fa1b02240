//! Which state follows which.

use ongoing_types::{ApiError, ErrorCode, ThreadState};

#[derive(Clone, Copy, Debug)]
pub enum Trigger {
    /// A message, a resume, or anything else that needs the agent.
    Wake,
    AgentReady,
    /// The sandbox was removed on request.
    Slept,
    /// The sandbox or the CLI died, or never came up.
    Died,
    End,
}

impl Trigger {
    /// The state after this happens in `state`, which may be the same one.
    pub fn after(self, state: ThreadState) -> Result<ThreadState, ApiError> {
        use {ThreadState::*, Trigger::*};
        Ok(match (state, self) {
            (_, End) => Ended,
            (Ended, _) => return Err(ended()),
            (Idle | SpawnFailed, Wake) => Starting,
            (Starting, AgentReady) => Live,
            (Starting, Died) => SpawnFailed,
            (Starting | Live, Slept) | (Live, Died) => Idle,
            (Starting | Live, Wake)
            | (Live, AgentReady)
            | (Idle | SpawnFailed, AgentReady | Slept | Died) => state,
        })
    }
}

pub fn ended() -> ApiError {
    ErrorCode::ThreadEnded.because(
        "This thread has ended. Start a new one in the same project: its files are still there.",
    )
}

#[cfg(test)]
mod tests {
    use ongoing_types::ThreadState::*;

    use super::Trigger::*;

    #[test]
    fn every_trigger_in_every_state() {
        let triggers = [Wake, AgentReady, Slept, Died, End];
        for (state, expected) in [
            (Starting, [Some(Starting), Some(Live), Some(Idle), Some(SpawnFailed), Some(Ended)]),
            (Live, [Some(Live), Some(Live), Some(Idle), Some(Idle), Some(Ended)]),
            (Idle, [Some(Starting), Some(Idle), Some(Idle), Some(Idle), Some(Ended)]),
            (
                SpawnFailed,
                [
                    Some(Starting),
                    Some(SpawnFailed),
                    Some(SpawnFailed),
                    Some(SpawnFailed),
                    Some(Ended),
                ],
            ),
            (Ended, [None, None, None, None, Some(Ended)]),
        ] {
            assert_eq!(triggers.map(|trigger| trigger.after(state).ok()), expected, "from {state}");
        }
    }
}
