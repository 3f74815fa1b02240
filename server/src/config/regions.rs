//! The `[[regions]]` tables, each a Docker engine or a Kubernetes namespace.

use std::{collections::HashSet, env, path::PathBuf};

use anyhow::{Context, ensure};
use ongoing_types::RegionKind;
use serde::Deserialize;
use url::{Host, Url};

use super::kubernetes::Kubernetes;

const MAX_NAME_CHARS: usize = 60;

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Region {
    pub id: String,
    /// What people see. By default the id.
    pub name: Option<String>,
    pub capacity: Option<u16>,
    /// Another container runtime, such as gVisor's `runsc`, or in Kubernetes a runtime class.
    pub runtime: Option<String>,
    /// By default `DOCKER_HOST`, or else the usual socket.
    pub docker_host: Option<String>,
    /// A folder with `ca.pem`, `cert.pem` and `key.pem`.
    pub docker_certificates: Option<PathBuf>,
    /// Something else, such as a VPN, protects the way to the engine.
    #[serde(default)]
    pub accept_plain_tcp: bool,
    /// In place of Docker.
    pub kubernetes: Option<Kubernetes>,
}

pub(super) fn check(regions: &[Region]) -> anyhow::Result<()> {
    ensure!(!regions.is_empty(), "`regions` is empty; leave it out to use the local Docker");
    let (mut ids, mut names) = (HashSet::new(), HashSet::new());
    for region in regions {
        let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_.".contains(it);
        ensure!(
            region.id.starts_with(char::is_alphanumeric) && region.id.chars().all(is_plain),
            "a region's `id` must be letters, digits and dashes, like `eu-1`, not `{}`",
            region.id
        );
        ensure!(ids.insert(&region.id), "two regions have the id `{}`", region.id);
        ensure!(names.insert(region.name()), "two regions have the `name` “{}”", region.name());
        region.check().with_context(|| format!("in the region `{}`", region.id))?;
    }
    Ok(())
}

impl Region {
    pub fn local() -> Self {
        Self { id: "local".to_owned(), ..Self::default() }
    }

    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.id)
    }

    pub fn kind(&self) -> RegionKind {
        if self.kubernetes.is_some() { RegionKind::Kubernetes } else { RegionKind::Docker }
    }

    /// Where its Docker engine is, if that is reached over TCP.
    pub fn docker_url(&self) -> Option<Url> {
        let host = self.docker_host.clone().or_else(|| env::var("DOCKER_HOST").ok());
        let host = host.filter(|_| self.kubernetes.is_none())?;
        // Under this scheme a numeric host is read as an address.
        let address = host.strip_prefix("tcp://").or(host.strip_prefix("http://"))?;
        format!("http://{address}").parse().ok()
    }

    /// Docker's own variables go with `DOCKER_HOST`, and say nothing of an engine that is named here.
    pub fn certificates(&self) -> Option<PathBuf> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        self.docker_certificates.clone().or_else(|| {
            variable("DOCKER_TLS_VERIFY").filter(|_| self.docker_host.is_none())?;
            self.docker_url()?;
            variable("DOCKER_CERT_PATH")
                .map(PathBuf::from)
                .or(env::home_dir().map(|it| it.join(".docker")))
        })
    }

    /// Fails if prompts and files cross a network in the clear, to an engine that anyone there can use.
    pub fn check_privacy(&self) -> anyhow::Result<()> {
        let is_elsewhere = self.docker_url().is_some_and(|url| match url.host() {
            Some(Host::Ipv4(address)) => !address.is_loopback(),
            Some(Host::Ipv6(address)) => !address.is_loopback(),
            host => host != Some(Host::Domain("localhost")),
        });
        ensure!(
            !is_elsewhere || self.accept_plain_tcp || self.certificates().is_some(),
            "Docker is reached without TLS, so whoever is on that network can read every prompt, and \
             is root on its host. Set the region's `docker_certificates`, or `accept_plain_tcp = \
             true` if a VPN protects it."
        );
        Ok(())
    }

    fn check(&self) -> anyhow::Result<()> {
        let is_name = |name: &String| {
            !name.trim().is_empty()
                && name.chars().count() <= MAX_NAME_CHARS
                && !name.contains(char::is_control)
        };
        ensure!(
            self.name.as_ref().is_none_or(is_name),
            "`name` must be one line of 1 to {MAX_NAME_CHARS} characters"
        );
        ensure!(self.capacity != Some(0), "`capacity` must be at least 1");
        let Some(cluster) = &self.kubernetes else { return self.check_docker() };
        ensure!(
            self.docker_host.is_none()
                && self.docker_certificates.is_none()
                && !self.accept_plain_tcp,
            "a region with `kubernetes` takes none of `docker_host`, `docker_certificates` and `accept_plain_tcp`"
        );
        cluster.check()
    }

    fn check_docker(&self) -> anyhow::Result<()> {
        let url = self.docker_url();
        if self.docker_host.as_ref().is_some_and(|host| !host.starts_with("unix://")) {
            let is_bare = |url: &Url| url.username().is_empty() && url.password().is_none();
            ensure!(
                url.as_ref().is_some_and(is_bare),
                "`docker_host` must start with unix:// or tcp://, like tcp://docker.example.com:2376"
            );
        }
        let has_tls = self.docker_certificates.is_some();
        ensure!(
            url.is_some() || !(has_tls || self.accept_plain_tcp),
            "`docker_certificates` and `accept_plain_tcp` are for a `docker_host` that starts with tcp://"
        );
        ensure!(
            !(has_tls && self.accept_plain_tcp),
            "set `docker_certificates` or `accept_plain_tcp`, not both"
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Region;

    #[test]
    fn only_this_machine_is_reached_without_tls_unless_that_is_accepted() {
        let at = |host: &str| Region { docker_host: Some(host.to_owned()), ..Region::local() };
        for host in [
            "unix:///docker.sock",
            "tcp://127.0.0.1:2375",
            "tcp://[::1]:2375",
            "tcp://localhost:2375",
        ] {
            assert!(at(host).check_privacy().is_ok(), "{host}");
        }
        for host in [
            "tcp://192.0.2.1:2375",
            "http://docker.example.com:2375",
            "tcp://localhost.example.com",
        ] {
            assert!(at(host).check_privacy().is_err(), "{host}");
            assert!(Region { accept_plain_tcp: true, ..at(host) }.check_privacy().is_ok());
            assert!(
                Region { docker_certificates: Some("tls".into()), ..at(host) }
                    .check_privacy()
                    .is_ok()
            );
        }
    }
}
