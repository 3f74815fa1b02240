//! The way from one server to PostgreSQL, which a test can break.

use std::{future::pending, io};

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};
use url::Url;

use super::Installation;

pub struct Cable {
    state: watch::Sender<State>,
    _accepting: JoinSet<()>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Working,
    Cut,
    Silent,
}

impl Cable {
    /// The `application_name` of the connections that go through one.
    pub const NAME: &str = "cabled";

    /// From the server's next start on.
    pub async fn lay(server: &mut Installation) -> Self {
        let direct = server.scratch.database_url.clone().expect("PostgreSQL");
        let mut url = Url::parse(&direct).expect("a URL");
        let database = url.socket_addrs(|| None).expect("a host and a port")[0];
        let listener = TcpListener::bind((database.ip(), 0)).await.expect("a free port");
        url.set_port(Some(listener.local_addr().expect("an address").port())).expect("a host");
        url.query_pairs_mut().append_pair("application_name", Self::NAME);
        server.settings = server.settings.replace(&direct, url.as_str());

        let (state, watched) = watch::channel(State::Working);
        let mut accepting = JoinSet::new();
        accepting.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((near, _)) = listener.accept().await {
                connections.spawn(carry(near, database, watched.clone()));
            }
        });
        Self { state, _accepting: accepting }
    }

    /// Closes every connection, and each new one.
    pub fn cut(&self) {
        self.state.send_replace(State::Cut);
    }

    /// A connection that meets this never carries anything again, and neither end is told.
    pub fn silence(&self) {
        self.state.send_replace(State::Silent);
    }

    pub fn mend(&self) {
        self.state.send_replace(State::Working);
    }
}

async fn carry(
    mut near: TcpStream,
    database: std::net::SocketAddr,
    mut state: watch::Receiver<State>,
) -> io::Result<()> {
    let mut far = TcpStream::connect(database).await?;
    near.set_nodelay(true).and(far.set_nodelay(true))?;
    let is_silent = tokio::select! {
        biased;
        fault = state.wait_for(|it| *it != State::Working) => fault.is_ok_and(|it| *it == State::Silent),
        _ = copy_bidirectional(&mut near, &mut far) => false,
    };
    if is_silent { pending().await } else { Ok(()) }
}
