//! Allowlists of hosts.

use ongoing_gateway::Target;
use ongoing_types::{ApiError, Network};
use url::Host;

use crate::{Result, fields};

/// An entry that only an app's list may have.
pub const EVERY_HOST: &str = "*";

const MAX_HOSTS: usize = 1_000;

pub fn check(network: &mut Network) -> Result<()> {
    normalize("network.hosts", &mut network.hosts, MAX_HOSTS)
}

/// Brings an allowlist into its one spelling: lower case, in ASCII, sorted, without repeats.
pub fn normalize(field: &str, hosts: &mut Vec<String>, most: usize) -> Result<()> {
    if hosts.len() > most {
        let problem = format!("may have at most {most} entries.");
        return Err(ApiError::invalid(field, problem).into());
    }
    hosts.retain(|entry| !entry.trim().is_empty());
    for entry in hosts.iter_mut() {
        *entry = pattern(entry).ok_or_else(|| {
            let entry = fields::shorten(entry, 80);
            let problem =
                format!("holds “{entry}”, which is not a host like example.com or *.example.com.");
            ApiError::invalid(field, problem)
        })?;
    }
    hosts.sort();
    hosts.dedup();
    Ok(())
}

/// Both are in their one spelling. `host` may be a wildcard too.
pub fn covers(entry: &str, host: &str) -> bool {
    entry.strip_prefix('*').map_or(entry == host, |suffix| host.ends_with(suffix))
}

/// Whether every one of `hosts` is covered by some entry.
pub fn cover(entries: &[String], hosts: &[String]) -> bool {
    hosts.iter().all(|host| entries.iter().any(|entry| covers(entry, host)))
}

/// One or more hosts, for a title.
pub fn named(hosts: &[String]) -> String {
    match hosts {
        [first, rest @ ..] if !rest.is_empty() => format!("{first} and {} more", rest.len()),
        _ => hosts.concat(),
    }
}

fn pattern(entry: &str) -> Option<String> {
    let entry = entry.trim();
    let (wildcard, host) = entry.strip_prefix("*.").map_or(("", entry), |host| ("*.", host));
    let host = Target::parse_host(host)?;
    (wildcard.is_empty() || matches!(host, Host::Domain(_))).then(|| format!("{wildcard}{host}"))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn an_entry_is_a_host_or_a_wildcard() {
        assert_eq!(pattern(" *.Bücher.Example. ").unwrap(), "*.xn--bcher-kva.example");
        assert_eq!(pattern("0x7f.1").unwrap(), "127.0.0.1");
        for wrong in ["*", "*.0.0.1", "a.*.example", "https://a.example", "a.example:443", "a,b"] {
            assert_eq!(pattern(wrong), None, "{wrong}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_wildcard_covers_subdomains_and_nothing_else(
            label in "[a-c]{1,4}",
            domain in "[a-c]{1,4}\\.[x-z]{2}",
        ) {
            let (wildcard, below) = (format!("*.{domain}"), format!("{label}.{domain}"));
            for covered in [&below, &format!("{label}.{below}"), &format!("*.{below}")] {
                prop_assert!(covers(&wildcard, covered) && !covers(&domain, covered));
            }
            for other in [format!("{label}{domain}"), format!("{below}.{label}")] {
                prop_assert!(!covers(&wildcard, &other) && !covers(&domain, &other));
            }
            prop_assert!(covers(&domain, &domain) && !covers(&wildcard, &domain));
            prop_assert_eq!(pattern(&wildcard.to_uppercase()), Some(wildcard));
        }
    }
}
