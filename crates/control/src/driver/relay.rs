//! Serves the HTTP requests that a sandbox makes over its link. The link is the sandbox's identity,
//! so nothing in a request says whose it is.

use std::sync::Arc;

use axum::{
    Router, body::Body, extract::State, http::Request, response::IntoResponse, routing::any,
};
use hyper::{
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use ongoing_gateway::{MAX_REQUEST_BYTES, Vendor, is_for_proxy};
use ongoing_link::{
    Stream,
    login::ACCOUNT_PATH,
    protocol::{MCP_PATH, MODEL_PATH},
};
use ongoing_types::{Agent, ApiError, ThreadId};
use tokio::{sync::Semaphore, task::JoinSet};
use tokio_util::sync::CancellationToken;

use super::model;
use crate::{Control, network::Gate, threads::ThreadRow, tools, traffic::Faults, workspace::git};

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
    pub faults: Arc<Faults>,
    /// A permit for each byte of model requests that the server will hold for it.
    pub room: Arc<Semaphore>,
}

impl Relay {
    pub fn new(control: &Control, thread: &ThreadRow) -> Self {
        let (subscription, thread) = (thread.subscription(), &thread.id);
        let sandbox = Sandbox {
            control: control.clone(),
            thread: thread.clone(),
            faults: Arc::default(),
            room: Arc::new(Semaphore::new(2 * MAX_REQUEST_BYTES)),
        };
        let mut router = Router::new()
            .nest_service(MODEL_PATH, any(model::serve).with_state(sandbox.clone()))
            .route_service(MCP_PATH, tools::service(control, thread))
            .merge(git::routes(control, thread));
        if subscription == Some(Agent::Codex) {
            router =
                router.nest_service(ACCOUNT_PATH, any(ask_account).with_state(control.clone()));
        }
        let (vendor, unlinked) = (subscription.map(Vendor::of), CancellationToken::new());
        let gate = Gate { control: control.clone(), thread: thread.clone(), vendor, unlinked };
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
    pub fn take_fault(&self) -> Option<ApiError> {
        self.sandbox.faults.take()
    }
}

async fn ask_account(State(control): State<Control>, request: Request<Body>) -> impl IntoResponse {
    control.options.gateway.forward_account_question(request).await
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.gate.unlinked.cancel();
    }
}
