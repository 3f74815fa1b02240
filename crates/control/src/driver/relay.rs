//! Serves the HTTP requests that a sandbox makes over its link. The link is the sandbox's identity,
//! so nothing in a request says whose it is.

use std::sync::Arc;

use axum::{Router, body::Body, http::Request, routing::any};
use hyper::{
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use ongoing_gateway::{MAX_REQUEST_BYTES, is_for_proxy};
use ongoing_link::{
    Stream,
    protocol::{MCP_PATH, MODEL_PATH},
};
use ongoing_types::{ApiError, ThreadId};
use parking_lot::Mutex;
use tokio::{sync::Semaphore, task::JoinSet};
use tokio_util::sync::CancellationToken;

use super::model;
use crate::{Control, network::Gate, tools, workspace::git};

/// Dropping it ends the requests under way.
pub struct Relay {
    sandbox: Sandbox,
    router: Router,
    gate: Gate,
    connections: JoinSet<()>,
}

#[derive(Clone)]
pub struct Sandbox {
    pub control: Control,
    pub thread: ThreadId,
    pub fault: Arc<Mutex<Option<ApiError>>>,
    /// A permit for each byte of model requests that the server will hold for it.
    pub room: Arc<Semaphore>,
}

impl Relay {
    pub fn new(control: &Control, thread: &ThreadId) -> Self {
        let sandbox = Sandbox {
            control: control.clone(),
            thread: thread.clone(),
            fault: Arc::default(),
            room: Arc::new(Semaphore::new(2 * MAX_REQUEST_BYTES)),
        };
        let router = Router::new()
            .nest_service(MODEL_PATH, any(model::serve).with_state(sandbox.clone()))
            .route_service(MCP_PATH, tools::service(control, thread))
            .merge(git::routes(control, thread));
        let unlinked = CancellationToken::new();
        let gate = Gate { control: control.clone(), thread: thread.clone(), unlinked };
        Self { sandbox, router, gate, connections: JoinSet::new() }
    }

    pub fn serve(&mut self, stream: Stream) {
        while self.connections.try_join_next().is_some() {}
        let (router, gate) = (TowerToHyperService::new(self.router.clone()), self.gate.clone());
        let service = service_fn(move |request: Request<Incoming>| {
            let (router, gate, request) = (router.clone(), gate.clone(), request.map(Body::new));
            async move {
                match is_for_proxy(&request) {
                    true => Ok(gate.control.options.gateway.proxy(&gate, request).await),
                    false => router.call(request).await,
                }
            }
        });
        let connection = (http1::Builder::new().preserve_header_case(true))
            .serve_connection(TokioIo::new(stream), service);
        self.connections.spawn(async { drop(connection.with_upgrades().await) });
    }

    /// Why the latest model request failed, if it did. The CLIs word such failures poorly.
    pub fn take_fault(&self) -> Option<String> {
        self.sandbox.fault.lock().take().map(|fault| fault.message)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.gate.unlinked.cancel();
    }
}
