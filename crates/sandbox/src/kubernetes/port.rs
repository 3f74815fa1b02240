//! The port that runners dial. A stranger gets a few seconds for one short message, and causes no
//! request to any cluster.

use std::{
    collections::{HashMap, VecDeque},
    io,
    net::SocketAddr,
    sync::Arc,
    time::Duration,
};

use ongoing_link::{
    Link, Opener,
    dial::{self, Answer, Greeting, HEARTBEAT, fingerprint},
};
use parking_lot::Mutex;
use socket2::{SockRef, TcpKeepalive};
use tokio::{
    io::{AsyncReadExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::{mpsc, watch},
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

/// Clones share the port, and the last one closes it.
#[derive(Clone)]
pub struct LinkPort {
    address: SocketAddr,
    directory: Directory,
    _listening: Arc<AbortOnDropHandle<()>>,
}

/// What a pod's annotations say.
#[derive(Clone, Default)]
pub(super) struct Listing {
    pub version: u64,
    /// The fingerprint of the ticket or the secret that is good now.
    pub token: String,
    /// `None` is this server.
    pub server: Option<SocketAddr>,
}

/// A runner that has proven itself, and waits to be told that this is its link.
pub(super) struct Dial {
    pub line: TcpStream,
    pub greeting: Greeting,
}

/// By the pod's UID.
type Directory = Arc<Mutex<HashMap<String, watch::Sender<Entry>>>>;

#[derive(Default)]
struct Entry {
    listing: Listing,
    /// Counts the runner's lines. Only the latest is kept.
    lines: u64,
    /// Closed unless someone here wants a link.
    caller: Option<mpsc::Sender<Dial>>,
    /// Of the latest link that this server made.
    opener: Option<Opener>,
}

const GREETING_TIMEOUT: Duration = Duration::from_secs(5);
/// One more ends the oldest. A runner greets at once, so those who stay silent cannot keep it out.
const MAX_STRANGERS: usize = 256;
/// After a failure to accept, which means that no descriptor is left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// A link to a node that has vanished ends after about this long.
const DEAD_AFTER: Duration = Duration::from_secs(30);

impl LinkPort {
    pub async fn open(address: SocketAddr) -> io::Result<Self> {
        let (listener, directory) = (TcpListener::bind(address).await?, Directory::default());
        let address = listener.local_addr()?;
        let listening = AbortOnDropHandle::new(tokio::spawn(listen(listener, directory.clone())));
        Ok(Self { address, directory, _listening: Arc::new(listening) })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Answers and the watch overtake each other, so an older listing is ignored.
    pub(super) fn list(&self, sandbox: &str, listing: Listing) {
        self.directory.lock().entry(sandbox.to_owned()).or_default().send_if_modified(|entry| {
            let is_newer = listing.version >= entry.listing.version;
            if is_newer {
                entry.listing = listing;
            }
            is_newer
        });
    }

    /// The runner's next line is kept for as long as this link lasts.
    pub(super) fn note_link(&self, sandbox: &str, link: &Link) {
        if let Some(entry) = self.directory.lock().get(sandbox) {
            entry.send_modify(|entry| entry.opener = Some(link.opener.clone()));
        }
    }

    pub(super) fn forget(&self, sandbox: &str) {
        self.directory.lock().remove(sandbox);
    }

    /// Waits for the runner's line. That is for ever if the sandbox is forgotten, or a later call
    /// takes this one's place.
    pub(super) async fn call(&self, sandbox: &str) -> Dial {
        let (caller, mut dials) = mpsc::channel(1);
        if let Some(entry) = self.directory.lock().get(sandbox) {
            entry.send_modify(|entry| entry.caller = Some(caller));
        }
        match dials.recv().await {
            Some(dial) => dial,
            None => std::future::pending().await,
        }
    }
}

async fn listen(listener: TcpListener, directory: Directory) {
    let mut strangers: VecDeque<AbortOnDropHandle<_>> = VecDeque::new();
    loop {
        let Ok((line, _)) = listener.accept().await else {
            sleep(ACCEPT_PAUSE).await;
            continue;
        };
        strangers.retain(|stranger| !stranger.is_finished());
        if strangers.len() == MAX_STRANGERS {
            strangers.pop_front();
        }
        strangers.push_back(AbortOnDropHandle::new(tokio::spawn(admit(line, directory.clone()))));
        // When every runner dials at once, each is heard before the later ones push it out.
        tokio::task::yield_now().await;
    }
}

async fn admit(mut line: TcpStream, directory: Directory) -> Option<()> {
    let greeting = dial::receive(BufReader::with_capacity(512, &mut line));
    let greeting: Greeting = timeout(GREETING_TIMEOUT, greeting).await.ok()?.ok()?;
    tune(&line).ok()?;

    let tokens = [&greeting.ticket, &greeting.secret].map(fingerprint);
    let directory = directory.lock();
    let entry = directory.get(&greeting.sandbox)?;
    if tokens.contains(&entry.borrow().listing.token) {
        entry.send_modify(|entry| entry.lines += 1);
        let number = entry.borrow().lines;
        tokio::spawn(hold(Dial { line, greeting }, tokens, number, entry.subscribe()));
    }
    Some(())
}

/// Keeps a line on standby, until it is wanted here or elsewhere.
async fn hold(
    mut dial: Dial,
    tokens: [String; 2],
    number: u64,
    mut entry: watch::Receiver<Entry>,
) -> Option<()> {
    loop {
        let (server, caller) = {
            let Entry { listing, lines, caller, .. } = &*entry.borrow_and_update();
            if *lines != number || !tokens.contains(&listing.token) {
                return None;
            }
            (listing.server, caller.clone())
        };
        if let Some(server) = server {
            return dial::send(&mut dial.line, &Answer::Elsewhere(server)).await.ok();
        }
        if let Some(permit) = caller.and_then(|caller| caller.try_reserve_owned().ok()) {
            permit.send(dial);
            return Some(());
        }
        timeout(HEARTBEAT, dial::send(&mut dial.line, &Answer::Wait)).await.ok()?.ok()?;
        tokio::select! {
            changed = entry.changed() => changed.ok()?,
            // Without a link, this server may have lost the sandbox and not have heard of it.
            () = sleep(HEARTBEAT) => if entry.borrow().opener.as_ref().is_none_or(Opener::is_closed) {
                return None;
            },
            // The runner has hung up.
            _ = dial.line.read_u8() => return None,
        }
    }
}

fn tune(line: &TcpStream) -> io::Result<()> {
    let socket = SockRef::from(line);
    let probes = TcpKeepalive::new().with_time(DEAD_AFTER / 2).with_interval(DEAD_AFTER / 6);
    socket.set_tcp_keepalive(&probes.with_retries(3))?;
    #[cfg(target_os = "linux")]
    socket.set_tcp_user_timeout(Some(DEAD_AFTER))?;
    line.set_nodelay(true)
}

#[cfg(test)]
mod tests;
