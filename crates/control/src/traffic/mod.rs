//! The one pipeline for requests to a model, from a sandbox or from an SDK.
//!
//! Everything here is in the client's format. Only [`ongoing_gateway::Gateway::forward`], at the
//! bottom, knows the provider's.

pub mod direct;

mod route;

use axum::response::Response;
use ongoing_gateway::{Call, Failure};
use ongoing_types::{OrgId, ThreadId, UserId};

pub(crate) use route::Route;

use crate::{Caller, Control, providers::ProviderRow, store::Memo};

#[derive(Default)]
pub(crate) struct State {
    /// By the hash of their key.
    callers: Memo<String, Caller>,
    providers: Memo<OrgId, Vec<ProviderRow>>,
}

/// Whose request it is.
#[derive(Clone)]
pub struct Source {
    pub org: OrgId,
    /// The key's holder, or the thread's owner.
    pub user: UserId,
    pub thread: Option<ThreadId>,
}

/// `routes` holds the chosen one, and then its fallbacks.
pub(crate) async fn pass(
    control: &Control,
    source: Source,
    routes: &[Route],
    mut call: Call,
) -> Result<Response, Failure> {
    let screening = crate::guardrails::screen(control, &source, &mut call).await?;
    screening.verdict()?;
    let response = route::try_each(control, routes, &call).await?;
    Ok(screening.restore(response))
}
