//! Where a request to a model goes.

use axum::response::Response;
use ongoing_gateway::{Call, Failure};
use ongoing_types::{Agent, ErrorCode, OrgId, ProviderId};

use crate::{Control, Result, providers::ProviderRow, threads::ThreadRow};

pub enum Route {
    Provider(ProviderRow),
    /// The thread's owner's own, whose credential comes with the call.
    Subscription(Agent),
}

impl Route {
    pub async fn of_thread(control: &Control, thread: &ThreadRow) -> Result<Vec<Self>> {
        if let Some(agent) = thread.subscription() {
            crate::logins::require_offered(control)?;
            return Ok(vec![Self::Subscription(agent)]);
        }
        let message = "This thread's provider was removed. Choose another in the composer's menu.";
        let routes = Self::of_provider(control, &thread.org_id, &thread.provider_id).await?;
        Ok(routes.ok_or_else(|| ErrorCode::NoProvider.because(message))?)
    }

    /// `None` if the organization has no such provider.
    pub async fn of_provider(
        control: &Control,
        org: &OrgId,
        id: &ProviderId,
    ) -> Result<Option<Vec<Self>>> {
        let read = async { ProviderRow::all(&mut *control.store.read().await?, org).await };
        let all = control.traffic.providers.get(control, org, read).await?;
        Ok(all.iter().find(|it| it.id == *id).map(|chosen| vec![Self::Provider(chosen.clone())]))
    }

    /// One attempt, with the route's credential.
    async fn send(&self, control: &Control, call: &Call) -> Result<Response, Failure> {
        match self {
            Self::Subscription(agent) => {
                control.options.gateway.forward_to_vendor(*agent, call).await
            }
            Self::Provider(provider) => {
                control.options.gateway.forward(&provider.upstream(&control.store)?, call).await
            }
        }
    }
}

/// Goes on to the next route only after an outage.
pub async fn try_each(
    control: &Control,
    routes: &[Route],
    call: &Call,
) -> Result<Response, Failure> {
    let (chosen, fallbacks) = routes.split_first().expect("there is always a chosen route");
    let mut outcome = chosen.send(control, call).await;
    for fallback in fallbacks {
        if outcome.as_ref().is_err_and(Failure::is_outage) {
            outcome = fallback.send(control, call).await;
        }
    }
    outcome
}
