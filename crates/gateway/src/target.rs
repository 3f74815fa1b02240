//! Where a connection is to go, in the one spelling that is both judged and dialled.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr},
};

use axum::http::{Method, Uri};
use url::{Host, Url};

const MAX_NAME_BYTES: usize = 253;

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub host: Host,
    pub port: u16,
}

impl Target {
    /// Reads a host as browsers do, so that `0x7f.1` is an address and `Example.com.` is
    /// `example.com`. What is left of a name is safe to put in a header or in Markdown.
    pub fn parse_host(text: &str) -> Option<Host> {
        let is_label = |label: &str| {
            !label.is_empty()
                && label.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
        };
        match Host::parse(text.strip_suffix('.').unwrap_or(text)).ok()? {
            Host::Domain(name) => (name.len() <= MAX_NAME_BYTES && name.split('.').all(is_label))
                .then_some(Host::Domain(name)),
            Host::Ipv6(ip) => Some(ip.to_ipv4_mapped().map_or(Host::Ipv6(ip), Host::Ipv4)),
            address => Some(address),
        }
    }

    pub(crate) fn of_url(url: &Url) -> Option<Self> {
        Some(Self { host: url.host()?.to_owned(), port: url.port_or_known_default()? })
    }

    /// Of `CONNECT host:port`, or of a request for an `http://` URL.
    pub(crate) fn of_request(method: &Method, uri: &Uri) -> Option<Self> {
        let port = match (method == Method::CONNECT, uri.scheme_str()) {
            (true, None) => uri.port_u16()?,
            (false, Some("http")) if uri.authority()?.as_str().ends_with(uri.host()?) => 80,
            (false, Some("http")) => uri.port_u16()?,
            _ => return None,
        };
        Some(Self { host: Self::parse_host(uri.host()?)?, port })
    }

    /// The address, if it is known without asking DNS.
    pub(crate) fn literal(&self) -> Option<IpAddr> {
        match &self.host {
            Host::Ipv4(ip) => Some((*ip).into()),
            Host::Ipv6(ip) => Some((*ip).into()),
            Host::Domain(name) => (name == "localhost").then_some(Ipv4Addr::LOCALHOST.into()),
        }
    }

    pub(crate) fn uri(&self) -> Uri {
        format!("http://{self}").parse().unwrap_or_default()
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn target(method: Method, uri: &str) -> Option<String> {
        Target::of_request(&method, &uri.parse().ok()?).map(|target| target.to_string())
    }

    #[test]
    fn a_request_names_one_host_and_port() {
        for (method, uri, expected) in [
            (Method::CONNECT, "Example.COM.:443", Some("example.com:443")),
            (Method::CONNECT, "[::1]:443", Some("[::1]:443")),
            (Method::CONNECT, "example.com", None),
            (Method::GET, "http://example.com/a", Some("example.com:80")),
            (Method::GET, "http://example.org@example.com:81/", Some("example.com:81")),
            (Method::GET, "http://example.com:99999/", None),
            (Method::GET, "http://a..example.com/", None),
            (Method::GET, "http://*.example.com/", None),
            (Method::GET, "ftp://example.com/", None),
        ] {
            assert_eq!(target(method, uri).as_deref(), expected, "{uri}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn every_spelling_of_an_address_is_that_address(bits: u32) {
            let ip = Ipv4Addr::from_bits(bits);
            let [a, b, c, d] = ip.octets();
            for spelling in [
                format!("{ip}."),
                format!("{bits}"),
                format!("{bits:#x}"),
                format!("0{a:o}.{b:#x}.{c}.{d}"),
                format!("{a}.{}", bits & 0xff_ffff),
                format!("[::ffff:{ip}]"),
            ] {
                prop_assert_eq!(Target::parse_host(&spelling), Some(Host::Ipv4(ip)), "{}", spelling);
            }
        }
    }
}
