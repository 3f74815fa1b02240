//! The address at which the other servers of an installation reach this one.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use ongoing_sandbox::own_address_towards;
use url::Url;

use crate::Config;

const POSTGRES_PORT: u16 = 5432;

pub(crate) fn address(config: &Config, listening: SocketAddr) -> String {
    let found = || match listening.ip().is_unspecified() {
        true => {
            let ip = facing_database(config, listening).unwrap_or(Ipv4Addr::LOCALHOST.into());
            SocketAddr::new(ip, listening.port())
        }
        false => listening,
    };
    config.peer_address.clone().unwrap_or_else(|| found().to_string())
}

/// This machine's address on the way to the database, a network that all servers are likely to share.
fn facing_database(config: &Config, listening: SocketAddr) -> Option<IpAddr> {
    let database = Url::parse(config.database_url.as_ref()?).ok()?;
    let targets = database.socket_addrs(|| Some(POSTGRES_PORT)).ok()?;
    let target = targets.into_iter().find(|target| target.is_ipv4() || listening.is_ipv6())?;
    own_address_towards(target).ok()
}
