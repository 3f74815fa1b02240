//! Serves the HTTP requests that a sandbox makes over its link. The link is the sandbox's identity,
//! so nothing in a request says whose it is.

use std::sync::Arc;

use axum::{
    Router,
    body::to_bytes,
    extract::{Request, State},
    response::Response,
    routing::any,
};
use hyper::server::conn::http1;
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use ongoing_gateway::refusal;
use ongoing_link::{
    Stream,
    protocol::{MCP_PATH, MODEL_PATH},
};
use ongoing_types::{ApiError, ErrorCode, ProviderKind, ThreadId};
use parking_lot::Mutex;
use tokio::task::JoinSet;

use crate::{Control, Result, providers::ProviderRow, tools};

/// The vendors take no more than this either.
const MAX_MODEL_REQUEST_BYTES: usize = 32 * 1024 * 1024;

/// Dropping it ends the requests under way.
pub struct Relay {
    sandbox: Sandbox,
    router: Router,
    connections: JoinSet<()>,
}

#[derive(Clone)]
struct Sandbox {
    control: Control,
    thread: ThreadId,
    fault: Arc<Mutex<Option<ApiError>>>,
}

impl Relay {
    pub fn new(control: &Control, thread: &ThreadId) -> Self {
        let sandbox =
            Sandbox { control: control.clone(), thread: thread.clone(), fault: Arc::default() };
        let router = Router::new()
            .nest_service(MODEL_PATH, any(model).with_state(sandbox.clone()))
            .route_service(MCP_PATH, tools::service(control, thread));
        Self { sandbox, router, connections: JoinSet::new() }
    }

    pub fn serve(&mut self, stream: Stream) {
        while self.connections.try_join_next().is_some() {}
        let service = TowerToHyperService::new(self.router.clone());
        let connection = http1::Builder::new().serve_connection(TokioIo::new(stream), service);
        self.connections.spawn(async { drop(connection.await) });
    }

    /// Why the latest model request failed, if it did. The CLIs word such failures poorly.
    pub fn take_fault(&self) -> Option<String> {
        self.sandbox.fault.lock().take().map(|fault| fault.message)
    }
}

async fn model(State(sandbox): State<Sandbox>, request: Request) -> Response {
    let kind = match request.uri().path().starts_with("/v1/") {
        true => ProviderKind::Anthropic,
        false => ProviderKind::OpenAi,
    };
    let response =
        forward(&sandbox, request).await.unwrap_or_else(|error| refusal(kind, error.into()));
    *sandbox.fault.lock() = response.extensions().get().cloned();
    response
}

async fn forward(Sandbox { control, thread, .. }: &Sandbox, request: Request) -> Result<Response> {
    let (request, body) = request.into_parts();
    let provider =
        async { ProviderRow::of_thread(&mut *control.store.read().await?, thread).await };
    let (body, provider) = tokio::join!(to_bytes(body, MAX_MODEL_REQUEST_BYTES), provider);
    let body = body.map_err(|_| {
        ErrorCode::TooLarge.because(format!(
            "The request to the model is over {} MiB. Start a new thread in the same project.",
            MAX_MODEL_REQUEST_BYTES >> 20
        ))
    })?;
    let upstream = provider?.upstream(&control.store)?;
    Ok(control.options.gateway.forward(&upstream, Request::from_parts(request, body)).await)
}
