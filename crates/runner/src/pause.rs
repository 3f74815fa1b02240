//! Holds still what people have started, for as long as an app's run has the sandbox. Those
//! processes share the run's user, so they could otherwise read its secrets and use its grant.

use std::{
    collections::HashMap,
    iter,
    sync::{LazyLock, Mutex},
    time::Duration,
};

use libc::{SIGCONT, SIGSTOP, pid_t};
use tokio::sync::watch;

use crate::processes::{self, signal};

const LOOK_AGAIN: Duration = Duration::from_millis(2);
/// A process that waits in the kernel stops only when it comes out, which it need not be seen to do.
const MAX_LOOKS: usize = 200;

static IS_ON: LazyLock<watch::Sender<bool>> = LazyLock::new(Default::default);
static STOPPED: Mutex<Vec<pid_t>> = Mutex::new(Vec::new());

pub fn is_on() -> bool {
    *IS_ON.borrow()
}

pub fn watch() -> watch::Receiver<bool> {
    IS_ON.subscribe()
}

/// Parents stop first and go on last, or a shell would take its job for suspended.
pub async fn begin() {
    IS_ON.send_replace(true);
    for look in 0..MAX_LOOKS {
        let running = running();
        if running.is_empty() {
            return;
        }
        for (&pid, parent) in &running {
            if !running.contains_key(parent) || look > MAX_LOOKS / 2 {
                signal(pid, SIGSTOP);
                STOPPED.lock().expect("nothing panics with it").push(pid);
            }
        }
        tokio::time::sleep(LOOK_AGAIN).await;
    }
}

pub fn end() {
    for pid in STOPPED.lock().expect("nothing panics with it").drain(..).rev() {
        signal(pid, SIGCONT);
    }
    IS_ON.send_replace(false);
}

/// The runner's descendants that run outside its session, each with its parent. Its own helpers stay
/// inside, and nothing from a terminal can get back in.
fn running() -> HashMap<pid_t, pid_t> {
    let all = processes::all();
    let runner = std::process::id().cast_signed();
    let own_session = all.get(&runner).map(|runner| runner.session);
    let descends = |pid| {
        let line = iter::successors(Some(pid), |pid| Some(all.get(pid)?.parent));
        line.take(all.len()).any(|ancestor| ancestor == runner)
    };
    (all.iter())
        .filter(|&(&pid, it)| it.is_running && Some(it.session) != own_session && descends(pid))
        .map(|(&pid, it)| (pid, it.parent))
        .collect()
}
