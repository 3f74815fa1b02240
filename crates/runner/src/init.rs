//! The duties of a container's first process, which shares its user with the agent.
//!
//! The kernel gives that process only the signals that it has handlers for, even `SIGKILL`, unless
//! they come from outside the container. So the agent cannot end it.

use std::{
    fs::File,
    io,
    os::fd::{AsFd, AsRawFd, OwnedFd},
    panic::{self, AssertUnwindSafe},
    process, ptr, thread,
};

use libc::{SIGBUS, SIGCHLD, SIGSEGV, SIGTERM, c_int};
use signal_hook::iterator::{SignalsInfo, exfiltrator::WithRawSiginfo};
use tokio::sync::oneshot;

/// Moves standard input and output, which are the link, out of the reach of every other process.
pub fn take_link() -> io::Result<(OwnedFd, OwnedFd)> {
    // This closes `/proc/1/fd`, `/proc/1/mem` and ptrace to processes of the same user.
    // SAFETY: The call takes only numbers.
    check(unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong) })?;
    Ok((take(io::stdin())?, take(io::stdout())?))
}

pub fn forbid_core_dumps() -> io::Result<()> {
    // SAFETY: The limit outlives the call.
    check(unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) })
}

/// Runs `work` and exits when it returns. Its argument says when the engine asks for a stop.
///
/// The work gets a thread of its own, because each child belongs to the thread that spawned it,
/// while orphans go to the main one. This one can then reap every orphan without taking the exit
/// status of a CLI.
pub fn supervise(
    work: impl FnOnce(oneshot::Receiver<()>) -> io::Result<()> + Send + 'static,
) -> io::Result<()> {
    // Rust handles these to report a stack overflow, on a stack so small that a burst of signals
    // from the agent would overflow it.
    for signal in [SIGBUS, SIGSEGV] {
        // SAFETY: Restoring a default action runs no code of ours.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    let mut signals = SignalsInfo::<WithRawSiginfo>::new([SIGCHLD, SIGTERM])?;
    let (stop, stopped) = oneshot::channel();
    thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(stopped)));
        if let Ok(Err(error)) = &outcome {
            eprintln!("the runner failed: {error}");
        }
        process::exit(if matches!(outcome, Ok(Ok(()))) { 0 } else { 1 })
    })?;

    let mut stop = Some(stop);
    for signal in &mut signals {
        reap_orphans();
        if signal.si_signo == SIGTERM
            && is_from_outside(&signal)
            && let Some(stop) = stop.take()
        {
            stop.send(()).ok();
        }
    }
    Ok(())
}

/// What a main thread would have. Only the pages that are used take memory.
const STACK_BYTES: usize = 8 * 1024 * 1024;

/// Returns a non-blocking copy that children do not inherit, and leaves `/dev/null` in its place.
fn take(standard: impl AsFd) -> io::Result<OwnedFd> {
    let copy = standard.as_fd().try_clone_to_owned()?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    // SAFETY: Both descriptors are open, and the standard one stays so.
    check(unsafe { libc::dup2(null.as_raw_fd(), standard.as_fd().as_raw_fd()) })?;
    // SAFETY: The descriptor is open, and the call takes only numbers.
    check(unsafe { libc::fcntl(copy.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) })?;
    Ok(copy)
}

fn reap_orphans() {
    // SAFETY: A null pointer declines the exit status.
    while unsafe { libc::waitpid(-1, ptr::null_mut(), libc::WNOHANG | libc::__WNOTHREAD) } > 0 {}
}

/// A sender outside the container has no id in it. Only under `SI_USER` is it the kernel that fills
/// the id in.
fn is_from_outside(signal: &libc::siginfo_t) -> bool {
    // SAFETY: A signal with this code has a sender's id.
    signal.si_code == libc::SI_USER && unsafe { signal.si_pid() } == 0
}

fn check(result: c_int) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
