//! Which addresses may be dialled on a member's word: the public ones, and those that the operator
//! lists.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    str::FromStr,
    sync::LazyLock,
};

use ipnet::IpNet;
use serde::Deserialize;

#[derive(Clone, Debug, Default)]
pub struct AddressRules {
    pub allow_private: Vec<PrivateRange>,
}

impl AddressRules {
    pub fn allow(&self, address: SocketAddr) -> bool {
        let ip = address.ip().to_canonical();
        is_public(ip)
            || self.allow_private.iter().any(|range| {
                range.network.contains(&ip) && range.port.is_none_or(|port| port == address.port())
            })
    }

    /// Whether something on the server's own loopback is listed.
    pub fn list_loopback(&self) -> bool {
        self.allow_private.iter().any(|range| {
            range.network.addr().is_loopback()
                || range.network.contains(&IpAddr::from(Ipv4Addr::LOCALHOST))
        })
    }

    /// Those of a name's addresses that may be dialled.
    pub(crate) fn sift(
        &self,
        mut found: Vec<SocketAddr>,
    ) -> Result<Vec<SocketAddr>, PrivateAddress> {
        found.retain(|&address| self.allow(address));
        if found.is_empty() { Err(PrivateAddress) } else { Ok(found) }
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "it is a private or loopback address, which only the installation's owner may enter unless the \
     operator lists it in `network.allow_private`"
)]
pub struct PrivateAddress;

/// A CIDR range or a single address, with an optional port: `10.0.0.0/8`, `127.0.0.1:11434`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct PrivateRange {
    network: IpNet,
    port: Option<u16>,
}

impl FromStr for PrivateRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let network = |text: &str| {
            let address = || text.trim_matches(['[', ']']).parse::<IpAddr>().ok().map(IpNet::from);
            text.parse().ok().or_else(address)
        };
        let with_port = || {
            let (range, port) = text.rsplit_once(':')?;
            Some(Self { network: network(range)?, port: Some(port.parse().ok()?) })
        };
        network(text).map(|network| Self { network, port: None }).or_else(with_port).ok_or_else(
            || {
                format!(
                    "`{text}` is not a range like `10.0.0.0/8`, or `127.0.0.1/32:11434` with a port"
                )
            },
        )
    }
}

impl TryFrom<String> for PrivateRange {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// The ranges that IANA's special-purpose registries do not call globally reachable, with
/// multicast, and the tunnels that embed an IPv4 address.
static SPECIAL: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24
     192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3
     ::/3 2001::/23 2001:db8::/32 2002::/16 3fff::/20 4000::/2 8000::/1"
        .split_whitespace()
        .map(|range| range.parse().expect("a valid range"))
        .collect()
});

fn is_public(ip: IpAddr) -> bool {
    match ip {
        // NAT64, by which a network without IPv4 reaches the address in the last four bytes.
        IpAddr::V6(ip) if ip.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            is_public(Ipv4Addr::from_bits(ip.to_bits() as u32).into())
        }
        _ => !SPECIAL.iter().any(|range| range.contains(&ip)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowed(ranges: &[&str], address: &str) -> bool {
        let allow_private = ranges.iter().map(|range| range.parse().unwrap()).collect();
        AddressRules { allow_private }.allow(address.parse().unwrap())
    }

    #[test]
    fn only_public_addresses_are_allowed_by_default() {
        for public in ["8.8.8.8:443", "172.32.0.1:80", "[2606:4700::1]:443", "[64:ff9b::808:808]:1"]
        {
            assert!(allowed(&[], public), "{public}");
        }
        for private in [
            "127.0.0.1:80",
            "0.0.0.0:80",
            "10.1.2.3:80",
            "100.64.0.1:80",
            "169.254.1.1:80",
            "172.31.255.255:80",
            "192.168.0.1:80",
            "255.255.255.255:80",
            "[::]:80",
            "[::1]:80",
            "[::ffff:127.0.0.1]:80",
            "[64:ff9b::a00:1]:80",
            "[2002:7f00:1::]:80",
            "[fd00::1]:80",
            "[fe80::1]:80",
        ] {
            assert!(!allowed(&[], private), "{private}");
        }
    }

    #[test]
    fn of_mixed_addresses_only_the_allowed_ones_are_left() {
        let [public, private] = ["8.8.8.8:443", "10.0.0.1:443"].map(|it| it.parse().unwrap());
        assert_eq!(AddressRules::default().sift(vec![private, public]).unwrap(), [public]);
        assert!(AddressRules::default().sift(vec![private]).is_err());
    }

    #[test]
    fn a_listed_range_opens_its_addresses_and_only_its_port() {
        assert!(allowed(&["10.0.0.0/8"], "10.9.9.9:1"));
        assert!(!allowed(&["10.0.0.0/8"], "192.168.0.1:1"));
        for range in ["127.0.0.1/32:11434", "127.0.0.1:11434"] {
            assert!(allowed(&[range], "127.0.0.1:11434"));
            assert!(allowed(&[range], "[::ffff:127.0.0.1]:11434"));
            assert!(!allowed(&[range], "127.0.0.1:5432"));
        }
        for range in ["::1", "::1/128:80", "[::1]:80"] {
            assert!(allowed(&[range], "[::1]:80"), "{range}");
        }
        assert!("localhost".parse::<PrivateRange>().unwrap_err().contains("10.0.0.0/8"));
    }
}
