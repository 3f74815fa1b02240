//! Counts a server's round trips to PostgreSQL.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use futures::TryStreamExt;
use ongoing_testkit::harness::Installation;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::io::{ReaderStream, StreamReader};

/// Relays the database, and counts its answers inside transactions. Gives the URL that leads there.
pub async fn count_round_trips(installation: &Installation) -> (String, Arc<AtomicU64>) {
    /// The message `ReadyForQuery`, with the status of an open transaction.
    const READY: &[u8] = b"Z\0\0\0\x05T";
    let url = installation.scratch.database_url.as_ref().expect("PostgreSQL");
    let mut url = reqwest::Url::parse(url).expect("a URL");
    let database = url.socket_addrs(|| None).expect("a host and a port")[0];
    let listener = TcpListener::bind((database.ip(), 0)).await.expect("a free port");
    url.set_port(listener.local_addr().ok().map(|it| it.port())).expect("a URL with a host");

    let count = Arc::<AtomicU64>::default();
    let relay = move |mut near: TcpStream, count: Arc<AtomicU64>| async move {
        let mut far = TcpStream::connect(database).await?;
        near.set_nodelay(true).and(far.set_nodelay(true))?;
        let (answers, questions) = far.split();
        let answers = ReaderStream::new(answers).inspect_ok(|bytes| {
            count.fetch_add(bytes.ends_with(READY).into(), Ordering::Relaxed);
        });
        let mut far = tokio::io::join(StreamReader::new(answers), questions);
        tokio::io::copy_bidirectional(&mut near, &mut far).await
    };
    let counted = count.clone();
    tokio::spawn(async move {
        while let Ok((near, _)) = listener.accept().await {
            tokio::spawn(relay(near, counted.clone()));
        }
    });
    (url.into(), count)
}
