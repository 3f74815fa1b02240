//! Whether a command runs in any terminal, which its output cannot tell: it may print nothing.

use std::{sync::LazyLock, time::Duration};

use libc::pid_t;
use tokio::{sync::watch, time::sleep};

use crate::processes;

const LOOK_AGAIN: Duration = Duration::from_secs(1);

/// The shells that have a command running.
static BUSY: LazyLock<watch::Sender<Vec<pid_t>>> = LazyLock::new(Default::default);

/// Waits until the answer is no longer `was_busy`.
pub async fn changed_from(was_busy: bool) -> bool {
    _ = BUSY.subscribe().wait_for(|shells| shells.is_empty() == was_busy).await;
    !was_busy
}

/// Follows a shell's session to its end, since a job can outlive the shell.
pub(super) async fn follow(shell: pid_t) {
    loop {
        sleep(LOOK_AGAIN).await;
        let mut session = processes::all();
        session.retain(|_, process| process.session == shell);
        let is_busy = session.iter().any(|(&pid, process)| pid != shell && process.is_running);
        BUSY.send_modify(|shells| {
            shells.retain(|&other| other != shell);
            shells.extend(is_busy.then_some(shell));
        });
        if session.is_empty() {
            return;
        }
    }
}
