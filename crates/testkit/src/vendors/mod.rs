//! Stand-ins for both vendors' sign-in and subscription backends.
//!
//! They sit behind a proxy of their own, which a server is given as the operator's, and answer under
//! the vendors' real names with a certificate from a test CA. So the CLIs run as they would in
//! earnest, and no name is ever looked up or dialled.

mod backend;
mod issuer;
mod proxy;

use std::{
    io,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard},
};

use tempfile::TempDir;
use tokio::task::JoinHandle;

pub use issuer::{EMAIL, Issuer};

use crate::ScriptedModel;

/// Stops taking connections when dropped.
pub struct Vendors {
    /// For `network.proxy`.
    pub proxy: String,
    /// For `network.ca_certificates`.
    pub ca_certificate: PathBuf,
    state: Arc<State>,
    server: JoinHandle<io::Result<()>>,
    _folder: TempDir,
}

struct State {
    issuer: Mutex<Issuer>,
    /// Answers whatever comes with a valid token.
    model: ScriptedModel,
    client: reqwest::Client,
}

impl Vendors {
    pub async fn start() -> Self {
        let client = reqwest::Client::builder().tls_certs_only([]).no_proxy().build();
        let state = Arc::new(State {
            issuer: Mutex::default(),
            model: ScriptedModel::start(None).await,
            client: client.expect("a client"),
        });
        let (listener, authority) = proxy::Tunnels::listen().await;
        let folder = TempDir::new().expect("a temporary folder");
        let ca_certificate = folder.path().join("ca.pem");
        std::fs::write(&ca_certificate, authority).expect("a writable folder");
        let proxy = format!("http://{}", listener.address);
        let router = issuer::routes().merge(backend::routes()).with_state(state.clone());
        let server = tokio::spawn(axum::serve(listener, router).into_future());
        Self { proxy, ca_certificate, state, server, _folder: folder }
    }

    pub fn issuer(&self) -> MutexGuard<'_, Issuer> {
        self.state.issuer()
    }

    pub fn model(&self) -> &ScriptedModel {
        &self.state.model
    }
}

impl Drop for Vendors {
    fn drop(&mut self) {
        self.server.abort();
    }
}

impl State {
    fn issuer(&self) -> MutexGuard<'_, Issuer> {
        self.issuer.lock().expect("nothing panics with it")
    }
}
