//! Connects to a target. A name is looked up once, and only the addresses that passed are dialled,
//! so it cannot point somewhere else after it was judged.

use std::{io, net::SocketAddr, time::Duration};

use axum::http::HeaderValue;
use futures::{StreamExt, stream::FuturesUnordered};
use tokio::{net::TcpStream, time};

use crate::{AddressRules, Gateway, PrivateAddress, Target};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The head start of each address over the next, so that a dead route costs little.
const STAGGER: Duration = Duration::from_millis(250);
const MAX_ATTEMPTS: usize = 8;

pub enum Dialled {
    Target(TcpStream),
    /// The operator's proxy, with its `Proxy-Authorization`.
    Proxy(TcpStream, Option<HeaderValue>),
}

#[derive(Debug, thiserror::Error)]
pub enum DialError {
    #[error(transparent)]
    Private(#[from] PrivateAddress),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Gateway {
    /// A name that is vouched for is left to the operator's proxy to look up, if there is one.
    pub(crate) async fn dial(
        &self,
        target: &Target,
        vouched_for: bool,
    ) -> Result<Dialled, DialError> {
        let Some(proxy) = self.proxies.intercept(&target.uri()) else {
            let addresses = self.rules.sift(look_up(target).await?)?;
            return Ok(Dialled::Target(connect(addresses).await?));
        };
        if !vouched_for {
            self.rules.vet_every_address(target).await?;
        }
        let (host, port) = (proxy.uri().host().unwrap_or_default(), proxy.uri().port_u16());
        let connected = async {
            let address = format!("{host}:{}", port.unwrap_or(80));
            connect(tokio::net::lookup_host(address).await?.collect()).await
        };
        let stream = (connected.await)
            .map_err(|error| io::Error::other(format!("the operator's proxy failed: {error}")))?;
        Ok(Dialled::Proxy(stream, proxy.basic_auth().cloned()))
    }
}

impl AddressRules {
    /// For a name that a proxy will look up again, and so may take any address of. A name that
    /// only the proxy can resolve passes.
    pub(crate) async fn vet_every_address(&self, target: &Target) -> Result<(), PrivateAddress> {
        let found = look_up(target).await.unwrap_or_default();
        found.into_iter().all(|address| self.allow(address)).then_some(()).ok_or(PrivateAddress)
    }
}

pub async fn look_up(target: &Target) -> io::Result<Vec<SocketAddr>> {
    if let Some(ip) = target.literal() {
        return Ok(vec![(ip, target.port).into()]);
    }
    let found = tokio::net::lookup_host((target.host.to_string(), target.port));
    Ok(time::timeout(CONNECT_TIMEOUT, found).await??.collect())
}

async fn connect(mut addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    // The other family is tried second, since it is usually a whole family that has no route.
    if let Some(other) = addresses.iter().position(|it| it.is_ipv4() != addresses[0].is_ipv4()) {
        addresses.swap(1, other);
    }
    let mut attempts = FuturesUnordered::new();
    for (address, place) in addresses.into_iter().take(MAX_ATTEMPTS).zip(0..) {
        attempts.push(async move {
            if place > 0 {
                time::sleep(STAGGER * place).await;
            }
            time::timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await?
        });
    }
    let mut failure = io::ErrorKind::AddrNotAvailable.into();
    while let Some(attempt) = attempts.next().await {
        match attempt {
            Ok(stream) => return stream.set_nodelay(true).map(|()| stream),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}
