//! The sandbox's processes, as `/proc` shows them.

use std::{collections::HashMap, fs};

use libc::{c_int, pid_t};

pub struct Process {
    pub is_running: bool,
    pub parent: pid_t,
    pub session: pid_t,
}

pub fn ids() -> impl Iterator<Item = pid_t> {
    let folders = fs::read_dir("/proc").into_iter().flatten().flatten();
    folders.filter_map(|folder| folder.file_name().to_str()?.parse().ok())
}

pub fn all() -> HashMap<pid_t, Process> {
    ids().filter_map(|pid| Some((pid, read(pid)?))).collect()
}

pub fn signal(pid: pid_t, signal: c_int) {
    // SAFETY: `kill` takes no pointers.
    unsafe { libc::kill(pid, signal) };
}

fn read(pid: pid_t) -> Option<Process> {
    let status = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // What follows its name, which may hold anything.
    let status = str::from_utf8(status.rsplit(|&byte| byte == b')').next()?).ok()?;
    let [state, parent, _, session, ..] = Vec::from_iter(status.split_whitespace())[..] else {
        return None;
    };
    let is_running = !matches!(state, "T" | "t" | "Z" | "X");
    Some(Process { is_running, parent: parent.parse().ok()?, session: session.parse().ok()? })
}
