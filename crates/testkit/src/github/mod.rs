//! A stand-in for GitHub Enterprise on loopback: the pages that create, install and authorize an app,
//! which all agree at once; the REST API; and git over HTTP.
//!
//! | repository | installation | the person who signs in |
//! |---|---|---|
//! | `acme/shop`, `acme/site` | 1 | may access it |
//! | `rival/plans` | 2 | may not |

mod description;
mod pages;
mod rest;
mod smart_http;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, SystemTime},
};

use aws_lc_rs::{encoding::AsDer, rsa::KeySize, signature::RsaKeyPair};
use axum::{Router, routing::any};
use data_encoding::{BASE64_MIME, HEXLOWER};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{net::TcpListener, task::JoinHandle};

use crate::git::Bare;

const APP_ID: u64 = 7;
const APP_PATH: &str = "/github-apps/ongoing";
const CLIENT_ID: &str = "Iv1.client";
const CLIENT_SECRET: &str = "client-secret-0123456789";
const OWN_INSTALLATION: u64 = 1;
const REPOSITORIES: [(&str, u64); 3] = [("acme/shop", 1), ("acme/site", 1), ("rival/plans", 2)];

/// Dropping it stops the server, and fails the test if anything strayed from GitHub's description.
pub struct GitHub {
    /// For `network.allow_private`.
    pub address: String,
    shared: Arc<Shared>,
    server: JoinHandle<()>,
}

/// What has happened, and how GitHub is to behave.
#[derive(Default)]
pub struct Records {
    /// An hour, if not set.
    pub token_lifetime: Option<Duration>,
    /// Installations' tokens, oldest first.
    pub tokens: Vec<Token>,
    pub user_tokens: Vec<String>,
    /// The requests that opened one, with `repository` and `number` added.
    pub pull_requests: Vec<Value>,
    pub manifest: Value,
    /// The addresses of the person who signs in, each with whether it is verified.
    pub emails: Vec<(String, bool)>,
    codes: Vec<String>,
    /// The PKCE challenge of each code that has one.
    challenges: HashMap<String, String>,
    violations: Vec<String>,
}

#[derive(Clone)]
pub struct Token {
    pub secret: String,
    /// Full names.
    pub repositories: Vec<String>,
    pub permissions: Value,
    pub expires_at: SystemTime,
}

struct Shared {
    url: String,
    key: RsaKeyPair,
    folder: TempDir,
    records: Mutex<Records>,
}

type Fields = HashMap<String, String>;

impl GitHub {
    pub async fn start() -> Self {
        description::load();
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let address = listener.local_addr().expect("an address").to_string();
        let shared = Arc::new(Shared {
            url: format!("http://{address}"),
            key: RsaKeyPair::generate(KeySize::Rsa2048).expect("a key"),
            folder: TempDir::new().expect("a temporary folder"),
            records: Mutex::default(),
        });
        for (name, _) in REPOSITORIES {
            let repository = shared.repository(name);
            std::fs::create_dir_all(&repository.0).expect("a writable folder");
            repository.git(&["init", "--bare", "--initial-branch=main"]);
            let commit =
                repository.git(&["commit-tree", "-m", "Start", &repository.git(&["mktree"])]);
            repository.git(&["update-ref", "refs/heads/main", &commit]);
        }
        let router = Router::new()
            .route("/api/v3/{*path}", any(rest::serve))
            .merge(pages::router())
            .fallback(smart_http::serve)
            .with_state(shared.clone());
        let server = tokio::spawn(async { axum::serve(listener, router).await.expect("a server") });
        Self { address, shared, server }
    }

    pub fn url(&self) -> &str {
        &self.shared.url
    }

    /// The body for `PUT /github/app`.
    pub fn app(&self) -> Value {
        json!({
            "baseUrl": self.url(), "appId": APP_ID, "privateKey": self.shared.pem(),
            "clientId": CLIENT_ID, "clientSecret": CLIENT_SECRET,
        })
    }

    pub fn repository(&self, full_name: &str) -> Bare {
        self.shared.repository(full_name)
    }

    pub fn records(&self) -> MutexGuard<'_, Records> {
        self.shared.records()
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        self.server.abort();
        assert!(std::thread::panicking() || self.records().violations.is_empty());
    }
}

impl Shared {
    fn records(&self) -> MutexGuard<'_, Records> {
        self.records.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn repository(&self, full_name: &str) -> Bare {
        Bare(self.folder.path().join(format!("{full_name}.git")))
    }

    /// In PKCS #1, as GitHub gives it, which is what PKCS #8 holds after its header.
    fn pem(&self) -> String {
        const HEADER_BYTES: usize = 26;
        let der = self.key.as_der().expect("an RSA key");
        let body = BASE64_MIME.encode(&der.as_ref()[HEADER_BYTES..]).replace('\r', "");
        format!("-----BEGIN RSA PRIVATE KEY-----\n{body}-----END RSA PRIVATE KEY-----\n")
    }
}

impl Records {
    fn live_token(&self, secret: &str) -> Option<Token> {
        self.tokens
            .iter()
            .find(|it| it.secret == secret && it.expires_at > SystemTime::now())
            .cloned()
    }

    fn new_code(&mut self) -> String {
        let code = secret("");
        self.codes.push(code.clone());
        code
    }

    fn redeem(&mut self, code: &str) -> bool {
        self.codes.extract_if(.., |known| known == code).count() > 0
    }
}

impl Token {
    fn may(&self, repository: &str, permission: &str, level: &str) -> bool {
        let held = &self.permissions[permission];
        self.repositories.iter().any(|it| it == repository) && (held == level || held == "write")
    }
}

fn secret(prefix: &str) -> String {
    let mut bytes = [0; 18];
    aws_lc_rs::rand::fill(&mut bytes).expect("randomness");
    format!("{prefix}{}", HEXLOWER.encode(&bytes))
}
