//! The one pipeline for requests to a model, from a sandbox or from an SDK.
//!
//! Everything here is in the client's format. Only [`ongoing_gateway::Gateway::forward`], at the
//! bottom, knows the provider's.

pub mod direct;

mod entry;
mod faults;
mod route;

use std::sync::Arc;

use axum::{extract::Request, response::Response};
use ongoing_gateway::{Call, Failure, MAX_REQUEST_BYTES};
use ongoing_types::{ApiError, AppId, ErrorCode, OrgId, Price, ThreadId, UserId};

use entry::Account;
pub use faults::Faults;
pub(crate) use route::Route;

use crate::{Caller, Control, providers::ProviderRow, store::Memo, workspace::files::Upload};

const MAX_LOGGED_FINDINGS: usize = 20;

#[derive(Default)]
pub(crate) struct State {
    /// By the hash of their key.
    callers: Memo<String, Caller>,
    providers: Memo<OrgId, Vec<ProviderRow>>,
    prices: Memo<OrgId, Vec<Price>>,
}

/// Whose request it is.
#[derive(Clone)]
pub struct Source {
    pub org: OrgId,
    /// The key's holder, or the thread's owner.
    pub user: UserId,
    pub thread: Option<ThreadId>,
    /// The app whose run holds the thread.
    pub app: Option<AppId>,
    /// Is told how a sandbox's answers end.
    pub faults: Option<Arc<Faults>>,
}

/// The request's path is what follows the base URL.
pub(crate) async fn read(request: Request) -> Result<Call, ApiError> {
    let (head, body) = request.into_parts();
    let body = Upload::new(body).whole(MAX_REQUEST_BYTES as u64).await;
    let body = body.map_err(|error| match error.code {
        ErrorCode::TooLarge => error.code.because(format!(
            "The request to the model is over {} MiB. Start a new conversation.",
            MAX_REQUEST_BYTES >> 20
        )),
        _ => error,
    })?;
    Call::new(Request::from_parts(head, body.into()))
}

/// `routes` holds the chosen one, and then its fallbacks.
pub(crate) async fn pass(
    control: &Control,
    source: Source,
    routes: &[Route],
    mut call: Call,
) -> Result<Response, Failure> {
    let (mut account, chosen) = (Account::of(control, &source).await?, &routes[0]);
    if call.endpoint.generates() {
        let admitted = crate::usage::admit(control, &source).await;
        admitted.map_err(|error| account.refused(chosen, &call, error.0))?;
    }
    let screening = crate::guardrails::screen(control, &source, &mut call).await;
    let screening = screening.map_err(|error| account.refused(chosen, &call, error))?;
    account.findings = screening.findings.clone();
    account.findings.dedup();
    account.findings.truncate(MAX_LOGGED_FINDINGS);
    screening.verdict().map_err(|error| account.refused(chosen, &call, error))?;
    let response = route::try_each(control, &account, routes, &call).await?;
    Ok(screening.restore(response))
}
