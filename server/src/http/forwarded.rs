//! Finds the client behind a reverse proxy, so that rate limits and logs go by its address.

use std::{
    net::{IpAddr, SocketAddr},
    str::FromStr,
};

use axum::http::HeaderMap;
use ipnet::IpNet;

/// The addresses of proxies whose `X-Forwarded-For` is believed.
#[derive(Clone)]
pub struct TrustedProxy(IpNet);

impl FromStr for TrustedProxy {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let range = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        range.map(Self).map_err(|_| {
            format!("`{text}` is not an address like `127.0.0.1`, or a range like `10.0.0.0/8`")
        })
    }
}

/// Each proxy appends its own peer, so the list is read from its end, and only for as long as the
/// one who wrote the entry is trusted. What comes before is the client's own claim.
pub(super) fn client(peer: IpAddr, headers: &HeaderMap, trusted: &[TrustedProxy]) -> IpAddr {
    let lines = headers.get_all("x-forwarded-for").into_iter().rev();
    let mut hops = lines.flat_map(|line| line.as_bytes().rsplit(|&byte| byte == b','));
    let mut client = peer.to_canonical();
    while trusted.iter().any(|proxy| proxy.0.contains(&client))
        && let Some(hop) = hops.next().and_then(address)
    {
        client = hop.to_canonical();
    }
    client
}

/// Some proxies add the port.
fn address(hop: &[u8]) -> Option<IpAddr> {
    let hop = str::from_utf8(hop).ok()?.trim();
    hop.parse().or_else(|_| hop.parse().map(|with_port: SocketAddr| with_port.ip())).ok()
}
