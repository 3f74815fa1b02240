//! The ports that listen in the sandbox, and the tunnels to them. The runner's own are never among
//! them, since those lead back to the server with the sandbox's authority.

use std::{
    collections::{BTreeMap, HashMap},
    fs, io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Mutex,
    time::Duration,
};

use ongoing_link::{
    Stream,
    tunnel::{self, MAX_PORT_TUNNELS, Refusal},
};
use ongoing_types::Port;
use tokio::{
    io::AsyncWriteExt,
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    time::timeout,
};

use crate::{pause, processes, relay::proxy::pour};

/// On the loopback, only a server whose queue is full takes any time.
const CONNECT_PATIENCE: Duration = Duration::from_secs(10);

static OWN: Mutex<Vec<u16>> = Mutex::new(Vec::new());
/// A tunnel whose program reads nothing does not see that the server has dropped it. Such tunnels
/// must not use up the link's streams.
static PLACES: Semaphore = Semaphore::const_new(MAX_PORT_TUNNELS + 8);

/// For everything that the runner itself serves.
pub async fn listen() -> io::Result<TcpListener> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    OWN.lock().expect("nothing panics with it").push(listener.local_addr()?.port());
    Ok(listener)
}

/// In order. It waits for the kernel.
pub fn list() -> Vec<Port> {
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(fs::read_to_string);
    let listeners = tables.iter().flatten().flat_map(|table| table.lines().filter_map(listener));
    let sockets: BTreeMap<_, _> = listeners.filter(|(port, _)| !is_own(*port)).collect();
    let programs = if sockets.is_empty() { HashMap::new() } else { programs() };
    let port = |(port, socket): (u16, &str)| Port { port, program: programs.get(socket).cloned() };
    sockets.into_iter().map(port).collect()
}

pub async fn connect(port: u16, mut stream: Stream) -> io::Result<()> {
    let _place = PLACES.try_acquire().map_err(io::Error::other)?;
    let mut program = match dial(port).await {
        Ok(program) => program,
        Err(refusal) => return tunnel::answer(&mut stream, Err(refusal)).await,
    };
    program.set_nodelay(true)?;
    tunnel::answer(&mut stream, Ok(())).await?;

    let (from_program, mut to_program) = program.split();
    let (mut from_server, mut to_server) = tokio::io::split(stream);
    let requests = async {
        // A program may answer before it has read all of a request.
        _ = pour(&mut from_server, &mut to_program).await;
        pour(from_server, tokio::io::sink()).await
    };
    let answers = async {
        _ = pour(from_program, &mut to_server).await;
        to_server.shutdown().await?;
        std::future::pending().await
    };
    tokio::select! {
        ended = requests => ended,
        failed = answers => failed,
    }
}

async fn dial(port: u16) -> Result<TcpStream, Refusal> {
    if pause::is_on() {
        return Err(Refusal::Paused);
    }
    if is_own(port) {
        return Err(Refusal::Absent);
    }
    let loopback: [SocketAddr; 2] =
        [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()];
    let connected = timeout(CONNECT_PATIENCE, TcpStream::connect(&loopback[..])).await;
    connected.ok().and_then(Result::ok).ok_or(Refusal::Absent)
}

fn is_own(port: u16) -> bool {
    OWN.lock().expect("nothing panics with it").contains(&port)
}

/// The port and the inode in a line of the kernel's table, if that socket listens.
fn listener(line: &str) -> Option<(u16, &str)> {
    const LISTENING: &str = "0A";
    let columns: Vec<_> = line.split_whitespace().collect();
    let [_, address, _, LISTENING, _, _, _, _, _, inode, ..] = columns[..] else { return None };
    Some((u16::from_str_radix(address.rsplit(':').next()?, 16).ok()?, inode))
}

/// The names of programs, by the inodes of their sockets.
fn programs() -> HashMap<String, String> {
    let mut programs = HashMap::new();
    for pid in processes::ids() {
        let Some(name) = program_of(pid) else { continue };
        for file in fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten() {
            let target = fs::read_link(file.path()).unwrap_or_default();
            let inode = target.to_str().and_then(|it| it.strip_prefix("socket:["));
            programs.extend(inode.map(|it| (it.trim_end_matches(']').to_owned(), name.clone())));
        }
    }
    programs
}

/// Without its arguments, which may hold a secret.
fn program_of(pid: libc::pid_t) -> Option<String> {
    let command = fs::read_to_string(format!("/proc/{pid}/cmdline")).ok()?;
    let name = command.split(['\0', ' ']).next()?.rsplit('/').next()?;
    (!name.is_empty()).then(|| name.to_owned())
}
