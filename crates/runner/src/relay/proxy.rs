//! The sandbox's end of the egress proxy. Unlike the relay it repeats nothing: a connection ends
//! with its link.

use std::{io, net::SocketAddrV4, rc::Rc};

use ongoing_link::{MAX_STREAMS, Opener};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::TcpStream,
    sync::{Semaphore, watch},
};

use super::{accept, environment, open};

/// More wait their turn, so the model's and the server's own streams always find room.
const MAX_ON_LINK: usize = MAX_STREAMS / 3;
/// Leaves the runner files to open.
const MAX_ACCEPTED: usize = 256;
const MAX_HEAD_BYTES: u64 = 64 * 1024;
const CHUNK_BYTES: usize = 64 * 1024;

/// `openers` holds the latest link, which may have ended.
pub async fn start(openers: watch::Receiver<Option<Opener>>) -> io::Result<()> {
    let listener = crate::ports::listen().await?;
    environment::announce(listener.local_addr()?);
    let places = Rc::new(Semaphore::new(MAX_ON_LINK));
    let serve = move |client| serve(client, openers.clone(), places.clone());
    tokio::task::spawn_local(accept(listener, MAX_ACCEPTED, serve));
    Ok(())
}

async fn serve(
    mut client: TcpStream,
    mut openers: watch::Receiver<Option<Opener>>,
    places: Rc<Semaphore>,
) -> io::Result<()> {
    let (from_client, mut to_client) = client.split();
    let mut from_client = BufReader::new(from_client);
    let head = read_head(&mut from_client).await?;

    // A server in the sandbox comes before one on the server's own loopback.
    if let Some((address, request)) = as_local(&String::from_utf8_lossy(&head))
        && let Ok(server) = TcpStream::connect(address).await
    {
        server.set_nodelay(true)?;
        if request.is_empty() {
            to_client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        }
        return splice(request.as_bytes().chain(from_client), to_client, server).await;
    }
    let _place = places.acquire().await.map_err(io::Error::other)?;
    let (_, stream) = open(&mut openers).await?;
    splice(head.as_slice().chain(from_client), to_client, stream).await
}

async fn read_head(client: &mut BufReader<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let (mut head, mut client) = (Vec::new(), client.take(MAX_HEAD_BYTES));
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
        if client.read_until(b'\n', &mut head).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

/// For a request to a loopback address: that, and the head as a server expects it, which is
/// nothing for `CONNECT`.
fn as_local(head: &str) -> Option<(SocketAddrV4, String)> {
    let mut lines = head.lines();
    let (method, rest) = lines.next()?.split_once(' ')?;
    let (target, version) = rest.split_once(' ')?;
    let target = target.strip_prefix("http://").unwrap_or(target);
    let (authority, path) = target.split_once('/').unwrap_or((target, ""));
    let address = authority.parse().or_else(|_| format!("{authority}:80").parse());
    let address = address.ok().filter(|address: &SocketAddrV4| address.ip().is_loopback())?;
    if method == "CONNECT" {
        return Some((address, String::new()));
    }
    // The client's next request may be for another host, so it must not use this connection.
    let is_for_hop = |line: &str| {
        let line = line.to_ascii_lowercase();
        line.starts_with("proxy-") || (line.starts_with("connection:") && !line.contains("upgrade"))
    };
    let fields: String = lines.filter(|it| !is_for_hop(it)).flat_map(|it| [it, "\r\n"]).collect();
    Some((address, format!("{method} /{path} {version}\r\nConnection: close\r\n{fields}")))
}

/// Ends when the server has nothing more to say.
async fn splice(
    from_client: impl AsyncRead + Unpin,
    to_client: impl AsyncWrite + Unpin,
    server: impl AsyncRead + AsyncWrite,
) -> io::Result<()> {
    let (from_server, mut to_server) = tokio::io::split(server);
    let upload = async {
        _ = pour(from_client, &mut to_server).await;
        _ = to_server.shutdown().await;
        std::future::pending().await
    };
    tokio::select! {
        never = upload => never,
        ended = pour(from_server, to_client) => ended,
    }
}

pub async fn pour(from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> io::Result<()> {
    tokio::io::copy_buf(&mut BufReader::with_capacity(CHUNK_BYTES, from), &mut to).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_request_to_loopback_is_rewritten() {
        let head = "GET http://127.0.0.1:81/a?b HTTP/1.1\r\nHost: h\r\nProxy-Connection: x\r\n\r\n";
        let (address, request) = as_local(head).unwrap();
        assert_eq!(address.port(), 81);
        assert_eq!(request, "GET /a?b HTTP/1.1\r\nConnection: close\r\nHost: h\r\n\r\n");
        assert_eq!(as_local("CONNECT 127.0.0.1:443 HTTP/1.1\r\n\r\n").unwrap().1, "");
        assert_eq!(as_local("GET http://example.com/ HTTP/1.1\r\n\r\n"), None);
        assert_eq!(as_local("CONNECT 192.0.2.1:443 HTTP/1.1\r\n\r\n"), None);
    }
}
