//! A network between a server and its database or engine, which a test can break.

use std::{
    future::pending,
    io,
    net::SocketAddr,
    sync::{Arc, OnceLock},
};

use futures::{FutureExt, future::BoxFuture};
use tokio::{
    io::{copy, copy_bidirectional, sink},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};
use url::Url;

use super::Installation;

/// A connection that has met a fault never works again, even once the cable is mended.
pub struct Cable {
    pub address: SocketAddr,
    state: watch::Sender<State>,
    _accepting: JoinSet<()>,
}

/// What a cable leads to.
pub(super) trait FarEnd: Send + Sync + 'static {
    /// Carries one connection. If it goes on over TCP, it notes the port that it does so from.
    fn carry<'a>(
        &'a self,
        near: &'a mut TcpStream,
        port: &'a OnceLock<u16>,
    ) -> BoxFuture<'a, io::Result<()>>;
}

#[derive(Clone, Copy)]
enum State {
    Working,
    Cut,
    Silent,
    SilentFor(u16),
    Hung,
}

impl Cable {
    /// The `application_name` of the connections that go through one to PostgreSQL.
    pub const NAME: &str = "cabled";

    /// To the server's database, from its next start on.
    pub async fn lay(server: &mut Installation) -> Self {
        let direct = server.scratch.database_url.clone().expect("PostgreSQL");
        let mut url = Url::parse(&direct).expect("a URL");
        let cable = Self::to(url.socket_addrs(|| None).expect("a host and a port")[0]).await;
        url.set_ip_host(cable.address.ip())
            .and(url.set_port(Some(cable.address.port())))
            .expect("a host");
        url.query_pairs_mut().append_pair("application_name", Self::NAME);
        server.settings = server.settings.replace(&direct, url.as_str());
        cable
    }

    /// Closes every connection, and each new one.
    pub fn cut(&self) {
        self.state.send_replace(State::Cut);
    }

    /// Reads nothing more, and tells neither end.
    pub fn silence(&self) {
        self.state.send_replace(State::Silent);
    }

    /// The same for the one connection that the far end sees coming from this port.
    pub fn silence_one(&self, port: u16) {
        self.state.send_replace(State::SilentFor(port));
    }

    /// Swallows all that the server sends, and closes only the far end.
    pub fn hang(&self) {
        self.state.send_replace(State::Hung);
    }

    pub fn mend(&self) {
        self.state.send_replace(State::Working);
    }

    pub(super) async fn to(far: impl FarEnd) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free loopback port");
        let address = listener.local_addr().expect("an address");
        let ((state, watched), far) = (watch::channel(State::Working), Arc::new(far));
        let mut accepting = JoinSet::new();
        accepting.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((near, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                connections.spawn(serve(near, far.clone(), watched.clone()));
            }
        });
        Self { address, state, _accepting: accepting }
    }
}

impl FarEnd for SocketAddr {
    fn carry<'a>(
        &'a self,
        near: &'a mut TcpStream,
        port: &'a OnceLock<u16>,
    ) -> BoxFuture<'a, io::Result<()>> {
        async move {
            let mut far = TcpStream::connect(self).await?;
            far.set_nodelay(true)?;
            _ = port.set(far.local_addr()?.port());
            copy_bidirectional(near, &mut far).await.map(drop)
        }
        .boxed()
    }
}

async fn serve(
    mut near: TcpStream,
    far: Arc<dyn FarEnd>,
    mut state: watch::Receiver<State>,
) -> io::Result<()> {
    near.set_nodelay(true)?;
    let port = OnceLock::new();
    let mut carried = far.carry(&mut near, &port);
    let is_fault = |state: &State| match state {
        State::Working => false,
        State::SilentFor(chosen) => port.get() == Some(chosen),
        _ => true,
    };
    let fault = tokio::select! {
        biased;
        fault = state.wait_for(is_fault) => fault.map_or(State::Cut, |fault| *fault),
        ended = &mut carried => return ended,
    };
    match fault {
        State::Silent | State::SilentFor(_) => pending().await,
        State::Hung => {
            drop(carried);
            copy(&mut near, &mut sink()).await.map(drop)
        }
        State::Working | State::Cut => Ok(()),
    }
}
