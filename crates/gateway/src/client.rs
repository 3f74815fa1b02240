//! The HTTP clients for addresses that people enter. The rules are applied to the address that is
//! dialled, inside the resolver, so a name cannot point somewhere else after it was checked.

use std::{sync::Arc, time::Duration};

use axum::{
    body::{Body, to_bytes},
    http,
};
use hyper_util::client::proxy::matcher::Intercept;
use reqwest::{
    Client, Proxy,
    dns::{Addrs, Name, Resolve, Resolving},
    redirect,
};
use url::{Host, Url};

use crate::{
    AddressRules, Gateway, PrivateAddress, Target,
    dial::{CONNECT_TIMEOUT, look_up},
    root_cause,
};

const READ_TIMEOUT: Duration = Duration::from_secs(5 * 60);

const FETCH_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_FETCHED_BYTES: usize = 1024 * 1024;

/// Each has a client, and so a pool of connections, of its own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Route {
    /// By port, because a rule may name one and a resolver is not told it.
    Guarded(u16),
    Unguarded,
    Proxied,
}

impl Gateway {
    /// A client for `url`'s origin and no other. It follows no redirect. `vouched_for` says that
    /// the installation's owner entered the address, which may then be a private one.
    pub async fn client(&self, url: &Url, vouched_for: bool) -> Result<Client, PrivateAddress> {
        self.client_with(url, vouched_for, Some(READ_TIMEOUT)).await
    }

    /// The same for a caller that sets its own limit of time. A read timeout also runs while a
    /// request's body is sent, so it would end every long upload.
    pub async fn client_for_uploads(&self, url: &Url) -> Result<Client, PrivateAddress> {
        self.client_with(url, false, None).await
    }

    /// One small exchange, such as with an issuer of tokens. An error is the cause, in words.
    pub async fn fetch(
        &self,
        request: http::Request<Vec<u8>>,
        vouched_for: bool,
    ) -> Result<http::Response<Vec<u8>>, String> {
        let cause = |why: &(dyn std::error::Error + 'static)| root_cause(why).to_string();
        let mut request = reqwest::Request::try_from(request).map_err(|why| cause(&why))?;
        *request.timeout_mut() = Some(FETCH_TIMEOUT);
        request
            .headers_mut()
            .insert(http::header::USER_AGENT, http::HeaderValue::from_static("Ongoing"));
        let client = self.client(request.url(), vouched_for).await.map_err(|why| cause(&why))?;
        let answer = client.execute(request).await.map_err(|why| cause(&why))?;
        let (head, body) = http::Response::from(answer).into_parts();
        let body = to_bytes(Body::new(body), MAX_FETCHED_BYTES).await.map_err(|why| cause(&why))?;
        Ok(http::Response::from_parts(head, body.into()))
    }

    /// Refuses an address that is known to be private now, so that its author hears of it at once.
    pub async fn vet_url(&self, url: &Url, vouched_for: bool) -> Result<(), PrivateAddress> {
        if vouched_for {
            return Ok(());
        }
        match look_up(&Target::of_url(url).ok_or(PrivateAddress)?).await {
            Ok(found) => self.rules.sift(found).map(drop),
            Err(_) => Ok(()),
        }
    }

    pub(crate) async fn client_with(
        &self,
        url: &Url,
        vouched_for: bool,
        read_timeout: Option<Duration>,
    ) -> Result<Client, PrivateAddress> {
        let target = Target::of_url(url).ok_or(PrivateAddress)?;
        let proxy = self.proxies.intercept(&target.uri());
        // Neither a literal address nor a name that goes to the proxy reaches the resolver.
        if !vouched_for && (proxy.is_some() || target.literal().is_some()) {
            self.rules.vet_every_address(&target).await?;
        }
        let route = match (&proxy, vouched_for) {
            (Some(_), _) => Route::Proxied,
            (None, true) => Route::Unguarded,
            (None, false) => Route::Guarded(target.port),
        };
        let build = || self.build(route, proxy, read_timeout);
        Ok(self.clients.lock().entry((route, read_timeout)).or_insert_with(build).clone())
    }

    fn build(
        &self,
        route: Route,
        through: Option<Intercept>,
        read_timeout: Option<Duration>,
    ) -> Client {
        let mut builder = Client::builder()
            .no_proxy()
            .tls_certs_merge(self.certificates.parsed.clone())
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT);
        if let Some(timeout) = read_timeout {
            builder = builder.read_timeout(timeout);
        }
        if let Route::Guarded(port) = route {
            builder = builder.dns_resolver(Resolver { rules: self.rules.clone(), port });
        }
        if let Some(through) = through {
            let proxy = Proxy::all(through.uri().to_string()).expect("checked at the start");
            builder = builder.proxy(match through.basic_auth() {
                Some(credentials) => proxy.custom_http_auth(credentials.clone()),
                None => proxy,
            });
        }
        builder.build().expect("the system has CA certificates")
    }
}

struct Resolver {
    rules: Arc<AddressRules>,
    port: u16,
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let rules = self.rules.clone();
        let target = Target { host: Host::Domain(name.as_str().to_owned()), port: self.port };
        Box::pin(async move {
            let allowed = rules.sift(look_up(&target).await?)?;
            Ok(Box::new(allowed.into_iter()) as Addrs)
        })
    }
}
