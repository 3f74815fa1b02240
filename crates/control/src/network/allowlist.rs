//! Allowlists of hosts.

use ongoing_types::{ApiError, Network};
use url::Host;

use crate::{Result, fields};

const MAX_HOSTS: usize = 1_000;
const MAX_HOST_BYTES: usize = 253;

/// Brings an allowlist into its one spelling: lower case, in ASCII, sorted, without repeats.
pub fn check(network: &mut Network) -> Result<()> {
    if network.hosts.len() > MAX_HOSTS {
        return Err(ApiError::invalid(
            "network.hosts",
            format_args!("may have at most {MAX_HOSTS} entries."),
        )
        .into());
    }
    network.hosts.retain(|entry| !entry.trim().is_empty());
    for entry in &mut network.hosts {
        *entry = pattern(entry).ok_or_else(|| {
            let entry = fields::shorten(entry, 80);
            ApiError::invalid(
                "network.hosts",
                format_args!(
                    "holds “{entry}”, which is not a host like example.com or *.example.com."
                ),
            )
        })?;
    }
    network.hosts.sort();
    network.hosts.dedup();
    Ok(())
}

fn pattern(entry: &str) -> Option<String> {
    let entry = entry.trim().trim_end_matches('.');
    let (wildcard, host) = entry.strip_prefix("*.").map_or(("", entry), |host| ("*.", host));
    let host = Host::parse(host)
        .ok()
        .filter(|host| wildcard.is_empty() || matches!(host, Host::Domain(_)))?;
    Some(format!("{wildcard}{host}"))
        .filter(|it| it.len() <= MAX_HOST_BYTES && !it[wildcard.len()..].contains(['*', ',']))
}
