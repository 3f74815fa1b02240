//! The address at which the other servers of an installation reach this one.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

use url::Url;

use crate::Config;

const POSTGRES_PORT: u16 = 5432;

/// `None` on SQLite, where there are no others.
pub(crate) fn address(config: &Config, listening: SocketAddr) -> Option<String> {
    let database = config.database_url.as_deref()?;
    let found = || match listening.ip().is_unspecified() {
        true => {
            let ip = facing(database, listening).unwrap_or(Ipv4Addr::LOCALHOST.into());
            SocketAddr::new(ip, listening.port())
        }
        false => listening,
    };
    Some(config.peer_address.clone().unwrap_or_else(|| found().to_string()))
}

/// This machine's address on the way to the database, a network that all servers are likely to share.
fn facing(database: &str, listening: SocketAddr) -> Option<IpAddr> {
    let targets = Url::parse(database).ok()?.socket_addrs(|| Some(POSTGRES_PORT)).ok()?;
    let target = targets.into_iter().find(|target| target.is_ipv4() || listening.is_ipv6())?;
    let any: IpAddr =
        if target.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    // This only looks up the route. Nothing is sent.
    let socket = UdpSocket::bind((any, 0)).ok()?;
    socket.connect(target).ok()?;
    Some(socket.local_addr().ok()?.ip())
}
