//! The rules of the product and their storage, by feature. The API, the pages and the commands all
//! act through these functions.

#[macro_use]
pub mod store;

pub mod accounts;
pub mod apps;
pub mod audit;
pub mod checkpoints;
pub mod decisions;
pub mod events;
pub mod fields;
pub mod github;
pub mod guardrails;
pub mod idempotency;
pub mod logins;
pub mod mail;
pub mod metrics;
pub mod network;
pub mod permissions;
pub mod previews;
pub mod projects;
pub mod providers;
pub mod push;
pub mod regions;
pub mod search;
pub mod servers;
pub mod terminals;
pub mod threads;
pub mod traffic;
pub mod usage;
pub mod webhooks;
pub mod workspace;

mod alarm;
mod blobs;
mod clock;
mod courier;
mod driver;
mod error;
mod round_trip;
mod secrets;
mod token_answer;
mod tokens;
mod tools;
mod upkeep;

use std::{
    collections::HashMap,
    ops::Deref,
    sync::{Arc, OnceLock},
    time::Duration,
};

use ongoing_gateway::Gateway;
use ongoing_types::{ProviderKind, Timestamp};
use secrecy::SecretString;
use tokio_util::sync::CancellationToken;

pub use accounts::Caller;
pub use clock::Clock;
pub use error::{Error, Result};
use regions::Region;
use store::Store;

/// A running installation. Clones share everything.
#[derive(Clone)]
pub struct Control(Arc<Shared>);

pub struct Options {
    /// How people reach the server, for links. It has no slash at its end.
    pub origin: String,
    /// The same for published pages.
    pub apps_origin: String,
    /// Each preview is at a name below this one's host.
    pub preview_url: url::Url,
    /// Where the other servers reach this one, if there are any.
    pub peer_address: String,
    pub limits: apps::limits::Limits,
    pub blobs: store::blobs::Blobs,
    pub clock: Clock,
    pub gateway: Gateway,
    /// At least one. The first is the default.
    pub regions: Vec<Region>,
    pub banner: Option<String>,
    /// Whether people may use their own subscriptions.
    pub subscriptions: bool,
    /// The most that one upload may hold.
    pub max_file_bytes: u64,
    /// The vendors' keys found in the server's environment.
    pub offered_keys: HashMap<ProviderKind, SecretString>,
}

pub struct Shared {
    pub store: Store,
    /// Cancelled when the server stops. Sandboxes run on, and the next server links to them again.
    pub stopping: CancellationToken,
    /// Cancelled before that, when the server takes no more requests. Endless ones must end then.
    pub draining: CancellationToken,
    options: Options,
    secrets: secrets::Secrets,
    guardrails: guardrails::State,
    apps: apps::State,
    audit: audit::Queue,
    closings: permissions::Closings,
    claims: servers::claims::Claims,
    membership: servers::Membership,
    tls: OnceLock<servers::Tls>,
    hub: events::Hub,
    drivers: driver::Drivers,
    couriers: webhooks::Couriers,
    push: push::State,
    indexer: search::Indexer,
    alarm: alarm::Alarm,
    /// Apart from the other deadlines, which a slow mail server must not hold up.
    mail_alarm: alarm::Alarm,
    access: accounts::access::Changes,
    logins: logins::State,
    network: network::State,
    traffic: traffic::State,
    ledger: usage::Ledger,
    tunnels: workspace::git::Tunnels,
    github_tokens: github::Tokens,
    renewals: providers::oauth::Renewals,
}

impl Control {
    /// Takes over whatever the last server left running, and keeps the timers from now on.
    pub async fn start(store: Store, options: Options) -> Result<Self> {
        let stopping = CancellationToken::new();
        let control = Self(Arc::new(Shared {
            secrets: secrets::Secrets::load(&store).await?,
            guardrails: guardrails::State::load(&store).await?,
            store,
            draining: stopping.child_token(),
            stopping,
            options,
            apps: Default::default(),
            audit: Default::default(),
            closings: Default::default(),
            claims: Default::default(),
            membership: Default::default(),
            tls: Default::default(),
            hub: Default::default(),
            drivers: Default::default(),
            couriers: Default::default(),
            push: Default::default(),
            indexer: Default::default(),
            alarm: Default::default(),
            mail_alarm: Default::default(),
            access: Default::default(),
            logins: Default::default(),
            network: Default::default(),
            traffic: Default::default(),
            ledger: Default::default(),
            tunnels: Default::default(),
            github_tokens: Default::default(),
            renewals: Default::default(),
        }));
        servers::notices::listen(&control);
        servers::join(&control).await?;
        webhooks::start(&control).await?;
        usage::start(&control).await?;
        push::start(&control);
        search::start(&control);
        upkeep::start(&control);
        Ok(control)
    }

    pub fn now(&self) -> Timestamp {
        self.options.clock.now()
    }

    pub async fn sleep(&self, duration: Duration) {
        self.options.clock.sleep_until(self.now() + duration).await;
    }

    /// Runs `work` until it is done or the server stops.
    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.stopping.clone().run_until_cancelled_owned(work));
    }
}

impl Deref for Control {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}
