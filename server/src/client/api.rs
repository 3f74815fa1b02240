//! Requests to the server. Once it has answered, they outlast its restarts and a broken network.

use std::{cell::Cell, io, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use ongoing_app::api::rest::PREFIX;
use ongoing_gateway::root_cause;
use ongoing_types::{ErrorBody, HEARTBEAT_SECONDS, Page, ThreadId, limits};
use reqwest::{Client, Method, RequestBuilder, Response, redirect};
use serde::{Serialize, de::DeserializeOwned};
use tokio::time::Instant;
use url::{Host, Url};

use super::terminal;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection that is silent for this long is taken for dead.
const SILENCE: Duration = Duration::from_secs(4 * HEARTBEAT_SECONDS);
const LONGEST_OUTAGE: Duration = Duration::from_mins(5);
pub const RETRY_AFTER: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[command(next_help_heading = "Connection and output")]
pub struct Connection {
    /// The server's address
    #[arg(long, global = true, env = "ONGOING_URL", default_value = "http://127.0.0.1:7800")]
    url: Url,
    /// An API key. Prefer the variable, since other users can see a command's arguments
    #[arg(
        long,
        global = true,
        env = "ONGOING_API_KEY",
        value_name = "KEY",
        hide_env_values = true
    )]
    api_key: Option<String>,
    /// Prints the API's own JSON, one object on each line
    #[arg(long, global = true)]
    json: bool,
}

pub struct Api {
    /// Without a slash at its end.
    pub origin: String,
    /// Whether results are printed as JSON.
    pub json: bool,
    key: String,
    http: Client,
    /// Has no limit on silence, which would also run while a long body is sent.
    uploads: Client,
    /// Until then a failure more likely means a wrong address than an outage.
    has_answered: Cell<bool>,
}

impl Api {
    pub fn new(Connection { url, api_key, json }: Connection) -> Result<Self> {
        ensure!(
            matches!(url.scheme(), "http" | "https") && url.path() == "/",
            "--url must be the server's address with no path, like https://ongoing.example.com"
        );
        let key = api_key.unwrap_or_default().trim().to_owned();
        ensure!(
            !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_graphic()),
            "set ONGOING_API_KEY or --api-key to a key from Settings → API keys"
        );
        let builder = || {
            let mut builder = Client::builder().redirect(redirect::Policy::none());
            if url.scheme() == "http" {
                builder = builder.tls_certs_only([]);
            }
            if is_loopback(&url) {
                builder = builder.no_proxy();
            }
            builder.connect_timeout(CONNECT_TIMEOUT)
        };
        Ok(Self {
            origin: url.origin().ascii_serialization(),
            json,
            key,
            http: builder().read_timeout(SILENCE).build()?,
            uploads: builder().build()?,
            has_answered: Cell::new(false),
        })
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        parse(self.open(Method::GET, path).await?).await
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        let with_body = |request: RequestBuilder| Ok(request.json(body));
        parse(self.send(&self.http, Method::POST, path, with_body).await?).await
    }

    /// Up to `limit` items of a list, from as many pages as that takes.
    pub async fn list<T: DeserializeOwned>(&self, path: &str, limit: usize) -> Result<Vec<T>> {
        let (mut items, mut cursor) = (Vec::new(), None);
        loop {
            let size = (limit - items.len()).min(*limits::PAGE_ITEMS.end() as usize).to_string();
            let query = [("limit", Some(size.as_str())), ("cursor", cursor.as_deref())];
            let page: Page<T> = self.get(&with_query(path, &query)).await?;
            items.extend(page.items);
            cursor = page.next_cursor;
            if cursor.is_none() || items.len() >= limit {
                return Ok(items);
            }
        }
    }

    /// A request without a body, whose answer is yet to be read.
    pub async fn open(&self, method: Method, path: &str) -> Result<Response> {
        self.send(&self.http, method, path, Ok).await
    }

    /// `with_body` is called anew for each attempt.
    pub async fn upload<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        with_body: impl Fn(RequestBuilder) -> io::Result<RequestBuilder>,
    ) -> Result<T> {
        parse(self.send(&self.uploads, method, path, with_body).await?).await
    }

    /// A refusal is an `ApiError`.
    async fn send(
        &self,
        client: &Client,
        method: Method,
        path: &str,
        with_body: impl Fn(RequestBuilder) -> io::Result<RequestBuilder>,
    ) -> Result<Response> {
        let url = format!("{}{PREFIX}/{path}", self.origin);
        // With it, a POST whose answer was lost can be sent again.
        let idempotency_key = format!("{:x}", rand::random::<u128>());
        let mut failing_since = None;
        loop {
            let request = client.request(method.clone(), &url).bearer_auth(&self.key);
            let request = with_body(request.header("idempotency-key", &idempotency_key))?;
            let (cause, may_pass) = match request.send().await {
                Ok(response) if response.status().is_success() => {
                    self.has_answered.set(true);
                    return Ok(response);
                }
                Ok(response) => match (response.status(), response.json().await) {
                    (_, Ok(ErrorBody { error })) => return Err(error.into()),
                    // Something in between has answered, such as a proxy.
                    (status, Err(_)) => {
                        (format!("the answer was {status}"), status.is_server_error())
                    }
                },
                Err(error) => (root_cause(&error).to_string(), true),
            };
            let is_news = failing_since.is_none();
            let lasted = failing_since.get_or_insert_with(Instant::now).elapsed();
            if !may_pass || !self.has_answered.get() || lasted > LONGEST_OUTAGE {
                let origin = &self.origin;
                return Err(anyhow!(
                    "cannot reach Ongoing at {origin}: {cause}. Check --url or ONGOING_URL"
                ));
            }
            if is_news {
                terminal::note(format!("The server is out of reach ({cause}). Trying again…"));
            }
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }
}

pub fn thread_path(thread: &ThreadId) -> String {
    format!("agents/threads/{thread}")
}

/// Adds the fields that have a value.
pub fn with_query(path: &str, fields: &[(&str, Option<&str>)]) -> String {
    let (path, query) = path.split_once('?').unwrap_or((path, ""));
    let fields = fields.iter().filter_map(|&(name, value)| Some((name, value?)));
    let query =
        url::form_urlencoded::Serializer::new(query.to_owned()).extend_pairs(fields).finish();
    format!("{path}?{query}")
}

async fn parse<T: DeserializeOwned>(response: Response) -> Result<T> {
    let why = "cannot read the answer; check --url, and that the server runs this release";
    response.json().await.context(why)
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}
