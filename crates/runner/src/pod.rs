//! What the runner does on Kubernetes only: it dials the server, and keeps the limits that a pod's
//! specification has no words for.

use std::{
    env, fs,
    io::{self, Read},
    net::SocketAddr,
    os::unix::fs::MetadataExt,
    process,
    str::FromStr,
    thread,
    time::Duration,
};

use ongoing_link::dial::{Greeting, TOO_MANY_PROCESSES, fingerprint, variables};

use crate::{init, processes};

const COUNT_INTERVAL: Duration = Duration::from_millis(200);

/// Returns whom to dial and what to say, if this is a pod. There must be no other thread yet.
pub fn enter() -> io::Result<Option<(SocketAddr, Greeting)>> {
    if env::var_os(variables::ADDRESS).is_none() {
        return Ok(None);
    }
    let mut random = [0; 32];
    fs::File::open("/dev/urandom")?.read_exact(&mut random)?;
    let greeting = Greeting {
        sandbox: take(variables::SANDBOX)?,
        ticket: take(variables::TICKET)?,
        secret: fingerprint(random),
        runner: fingerprint(fs::read(env::current_exe()?)?),
        was_blocked: false,
    };
    let (address, processes) = (take(variables::ADDRESS)?, take(variables::PROCESSES)?);
    init::forbid_core_dumps()?;
    thread::Builder::new().spawn(move || limit_processes(processes))?;
    Ok(Some((address, greeting)))
}

fn take<T: FromStr>(name: &str) -> io::Result<T> {
    let value = env::var(name).ok().and_then(|value| value.parse().ok());
    // SAFETY: No other thread runs that could read the environment.
    unsafe { env::remove_var(name) };
    value.ok_or_else(|| io::Error::other(format!("{name} is missing or malformed")))
}

/// `RLIMIT_NPROC` will not do, since it counts the same user's processes in every sandbox of the
/// node. When the first process exits the kernel ends all others, however fast they multiply.
fn limit_processes(limit: u64) {
    while count_threads() <= limit {
        thread::sleep(COUNT_INTERVAL);
    }
    process::exit(TOO_MANY_PROCESSES)
}

fn count_threads() -> u64 {
    let tasks = processes::ids().filter_map(|pid| fs::metadata(format!("/proc/{pid}/task")).ok());
    // A folder has two links, and one more for each folder in it.
    tasks.map(|threads| threads.nlink().saturating_sub(2)).sum()
}
