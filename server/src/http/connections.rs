//! Accepts connections and answers their requests. `axum::serve` would keep a silent one for ever,
//! such as that of a phone which has left the network.

use std::{net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use axum::{Router, extract::ConnectInfo, http::Request, serve::Listener};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tower::Service;

use super::forwarded::{self, TrustedProxy};

/// How long a connection may take to bring its next request's head. Proxies keep an idle one for
/// less, so they do not send a request just as it closes.
const PATIENCE: Duration = Duration::from_secs(3 * 60);

#[derive(Clone)]
pub struct Site {
    router: Router,
    trusted: Arc<[TrustedProxy]>,
    draining: CancellationToken,
}

impl Site {
    pub fn new(router: Router, trusted: &[TrustedProxy], draining: CancellationToken) -> Self {
        // Until a router has its state, it makes each handler's service anew for every request.
        Self { router: router.with_state(()), trusted: trusted.into(), draining }
    }

    /// Returns once the server is draining, and the requests under way have their answers.
    pub async fn serve(self, mut listener: TcpListener) {
        let connections = TaskTracker::new();
        while let Some((socket, peer)) =
            self.draining.run_until_cancelled(Listener::accept(&mut listener)).await
        {
            // Tokens are tiny writes, which Nagle's algorithm would hold back.
            _ = socket.set_nodelay(true);
            connections.spawn(self.clone().answer(socket, peer));
        }
        drop(listener);
        connections.close();
        connections.wait().await;
    }

    /// Every handler finds the client's address in `ConnectInfo`.
    async fn answer<S>(self, socket: S, peer: SocketAddr)
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let Self { router, trusted, draining } = self;
        let service = service_fn(move |mut request: Request<Incoming>| {
            let client = forwarded::client(peer.ip(), request.headers(), &trusted);
            request.extensions_mut().insert(ConnectInfo(SocketAddr::new(client, peer.port())));
            router.clone().call(request)
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(PATIENCE);
        let connection = http.serve_connection(TokioIo::new(socket), service);
        let mut connection = pin!(connection.with_upgrades());
        // A token of its own, so that connections do not meet at one lock whenever they are polled.
        if draining.child_token().run_until_cancelled(connection.as_mut()).await.is_none() {
            connection.as_mut().graceful_shutdown();
            _ = connection.await;
        }
    }
}

#[cfg(test)]
mod tests {
    use axum::{body::Body, routing::get};
    use futures::stream;
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt, duplex},
        time::{Instant, sleep},
    };

    use super::*;

    /// All that the server says before it hangs up, and how many times its patience that takes.
    async fn after(sent: &str) -> (String, u64) {
        let late = async || {
            Body::from_stream(stream::once(async {
                sleep(2 * PATIENCE).await;
                Ok::<_, std::io::Error>("late")
            }))
        };
        let site = Site::new(Router::new().route("/", get(late)), &[], CancellationToken::new());
        let ((mut client, socket), start) = (duplex(4096), Instant::now());
        tokio::spawn(site.answer(socket, ([127, 0, 0, 1], 1).into()));
        client.write_all(sent.as_bytes()).await.unwrap();
        let mut said = String::new();
        client.read_to_string(&mut said).await.unwrap();
        (said, start.elapsed().as_secs() / PATIENCE.as_secs())
    }

    #[tokio::test(start_paused = true)]
    async fn a_silent_connection_is_closed_but_a_slow_answer_is_not() {
        assert_eq!(after("").await, (String::new(), 1));
        assert_eq!(after("GET / HTTP/1.1\r\nHost: ").await, (String::new(), 1));
        let (said, waited) = after("GET / HTTP/1.1\r\nHost: here\r\n\r\n").await;
        assert!(said.contains("late"), "{said}");
        assert_eq!(waited, 3);
    }
}
