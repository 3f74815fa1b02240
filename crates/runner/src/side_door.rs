//! A second way in, for a server that takes the sandbox over. Docker copies a container's output to
//! everyone who is attached, and stalls it for all if one stops reading, as a frozen or vanished
//! server does. So the next one has Docker run this program as root, which nothing in the sandbox can
//! become, and that carries the link to the first process.

use std::{
    env,
    fs::File,
    io::{self, Read, Write},
    os::{
        fd::AsFd,
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixListener, UnixStream},
    },
    process, thread,
};

use ongoing_link::{RunnerLink, SIDE_DOOR};
use tokio::sync::mpsc;

const ROOT: u32 = 0;

/// `None` unless this process was started for it.
pub fn carry_if_asked() -> Option<io::Result<()>> {
    env::args().skip(1).eq([SIDE_DOOR]).then(carry)
}

/// Adds the links that come this way to `attached`, and ends with those. Called before anything else
/// runs, so nothing can have taken the socket's name.
pub fn open(mut attached: mpsc::Receiver<RunnerLink>) -> io::Result<mpsc::Receiver<RunnerLink>> {
    let door = UnixListener::bind_addr(&address()?)?;
    door.set_nonblocking(true)?;
    let door = tokio::net::UnixListener::from_std(door)?;
    let ((merged, links), (_, mut carried)) = (mpsc::channel(1), mpsc::channel(1));
    tokio::spawn(async move {
        while !merged.is_closed() {
            tokio::select! {
                link = attached.recv() => merged.send(link?).await.ok()?,
                Some(link) = carried.recv() => merged.send(link).await.ok()?,
                Ok((carrier, _)) = door.accept() => {
                    if carrier.peer_cred().is_ok_and(|carrier| carrier.uid() == ROOT) {
                        let (input, output) = carrier.into_split();
                        carried = ongoing_link::listen(input, output);
                    }
                }
            }
        }
        Some(())
    });
    Ok(links)
}

fn carry() -> io::Result<()> {
    let runner = UnixStream::connect_addr(&address()?)?;
    let to_runner = runner.try_clone()?;
    thread::Builder::new().spawn(move || {
        _ = pass_on(io::stdin(), to_runner);
        process::exit(0)
    })?;
    // Past the buffer of standard output, which waits for the end of a line.
    pass_on(runner, File::from(io::stdout().as_fd().try_clone_to_owned()?))
}

/// `io::copy` would splice, which can hold a pipe's lock while it waits.
fn pass_on(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut buffer = vec![0; 64 * 1024];
    loop {
        match from.read(&mut buffer)? {
            0 => return Ok(()),
            length => to.write_all(&buffer[..length])?,
        }
    }
}

fn address() -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(SIDE_DOOR)
}
