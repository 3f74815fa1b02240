//! The HTTP clients for addresses that people enter. The rules are applied to the address that is
//! dialled, inside the resolver, so a name cannot point somewhere else after it was checked.

use std::{collections::HashMap, net::SocketAddr, sync::Arc, time::Duration};

use parking_lot::Mutex;
use reqwest::{
    Client,
    dns::{Addrs, Name, Resolve, Resolving},
    redirect,
};
use url::{Host, Url};

use crate::AddressRules;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Long enough for a model that thinks in silence.
const READ_TIMEOUT: Duration = Duration::from_secs(5 * 60);

pub struct GuardedClients {
    rules: Arc<AddressRules>,
    /// By port, because a rule may name one and a resolver is not told it. `None` is unguarded.
    clients: Mutex<HashMap<Option<u16>, Client>>,
}

#[derive(Debug)]
pub struct PrivateAddress;

impl GuardedClients {
    pub fn new(rules: AddressRules) -> Self {
        Self { rules: Arc::new(rules), clients: Mutex::default() }
    }

    pub fn guarded(&self, url: &Url) -> Result<Client, PrivateAddress> {
        let port = url.port_or_known_default().unwrap_or_default();
        // A literal address never reaches the resolver.
        let allowed = match url.host() {
            Some(Host::Ipv4(ip)) => self.rules.allow((ip, port).into()),
            Some(Host::Ipv6(ip)) => self.rules.allow((ip, port).into()),
            _ => true,
        };
        if allowed { Ok(self.client(Some(port))) } else { Err(PrivateAddress) }
    }

    pub fn unguarded(&self) -> Client {
        self.client(None)
    }

    /// Refuses an address that is known to be private now, so that its author hears of it at once.
    pub async fn vet(&self, url: &Url) -> Result<(), PrivateAddress> {
        self.guarded(url)?;
        let (Some(name), Some(port)) = (url.domain(), url.port_or_known_default()) else {
            return Ok(());
        };
        let resolver = Resolver { rules: self.rules.clone(), port };
        match tokio::time::timeout(CONNECT_TIMEOUT, resolver.lookup(name)).await {
            Ok(Err(error)) if error.is::<PrivateAddress>() => Err(PrivateAddress),
            _ => Ok(()),
        }
    }

    fn client(&self, guarded_port: Option<u16>) -> Client {
        let build = || {
            let mut builder = Client::builder()
                .no_proxy()
                .redirect(redirect::Policy::none())
                .connect_timeout(CONNECT_TIMEOUT)
                .read_timeout(READ_TIMEOUT);
            if let Some(port) = guarded_port {
                builder = builder.dns_resolver(Resolver { rules: self.rules.clone(), port });
            }
            builder.build().expect("the system has CA certificates")
        };
        self.clients.lock().entry(guarded_port).or_insert_with(build).clone()
    }
}

#[derive(Clone)]
struct Resolver {
    rules: Arc<AddressRules>,
    port: u16,
}

impl Resolver {
    async fn lookup(&self, name: &str) -> Result<Addrs, Box<dyn std::error::Error + Send + Sync>> {
        let found = tokio::net::lookup_host((name, self.port)).await?;
        let allowed: Vec<SocketAddr> = found.filter(|&address| self.rules.allow(address)).collect();
        if allowed.is_empty() {
            Err(PrivateAddress.into())
        } else {
            Ok(Box::new(allowed.into_iter()))
        }
    }
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let resolver = self.clone();
        Box::pin(async move { resolver.lookup(name.as_str()).await })
    }
}

impl std::fmt::Display for PrivateAddress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(
            "it is a private or loopback address, which only the installation's owner may enter \
             unless the operator lists it in `network.allow_private`",
        )
    }
}

impl std::error::Error for PrivateAddress {}
