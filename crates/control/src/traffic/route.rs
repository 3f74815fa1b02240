//! Where a request to a model goes.

use axum::response::Response;
use ongoing_gateway::{Call, Endpoint, Failure};
use ongoing_types::{Agent, ErrorCode, OrgId, ProviderId};

use super::entry::Account;
use crate::{
    Control, Result,
    providers::{ProviderRow, oauth, routing},
    threads::ThreadRow,
};

pub enum Route {
    Provider(Box<ProviderRow>),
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
        let find = |id: &ProviderId| all.iter().find(|it| it.id == *id);
        Ok(find(id).map(|chosen| {
            let fallbacks =
                chosen.routing.0.fallbacks.iter().filter_map(|it| find(&it.provider_id));
            [chosen]
                .into_iter()
                .chain(fallbacks)
                .map(|it| Self::Provider(it.clone().into()))
                .collect()
        }))
    }

    pub fn provider(&self) -> Option<&ProviderRow> {
        match self {
            Self::Provider(provider) => Some(provider),
            Self::Subscription(_) => None,
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Provider(provider) => &provider.name,
            Self::Subscription(Agent::Claude) => "Claude subscription",
            Self::Subscription(Agent::Codex) => "ChatGPT subscription",
        }
    }

    /// One attempt, with the route's credential.
    async fn send(&self, control: &Control, call: &Call) -> Result<Response, Failure> {
        match self {
            Self::Subscription(agent) => {
                control.options.gateway.forward_to_vendor(*agent, call).await
            }
            Self::Provider(provider) if provider.oauth.0.is_some() => {
                Box::pin(oauth::send(control, provider, call)).await
            }
            Self::Provider(provider) => {
                control.options.gateway.forward(&provider.upstream(&control.store)?, call).await
            }
        }
    }
}

/// Goes on to the fallbacks after an outage. If they fail too, the failure is the chosen route's.
pub async fn try_each(
    control: &Control,
    account: &Account,
    routes: &[Route],
    call: &Call,
) -> Result<Response, Failure> {
    let (chosen, fallbacks) = routes.split_first().expect("there is always a chosen route");
    let mut failure = match attempt(control, account, chosen, call, false).await {
        Err(failure) if failure.is_outage() && call.endpoint != Endpoint::Models => failure,
        outcome => return outcome,
    };
    for fallback in fallbacks {
        let call = &as_mapped(call, chosen, fallback).unwrap_or_else(|| call.clone());
        match attempt(control, account, fallback, call, true).await {
            Ok(response) => return Ok(response),
            Err(next) => {
                failure.error.message += &format!("\nA fallback failed too. {}", next.error)
            }
        }
    }
    Err(failure)
}

async fn attempt(
    control: &Control,
    account: &Account,
    route: &Route,
    call: &Call,
    is_fallback: bool,
) -> Result<Response, Failure> {
    let entry = account.open(route, call, is_fallback);
    if let Err(refusal) = account.require_price(route, call) {
        return Err(entry.failed(refusal.into()));
    }
    match route.send(control, call).await {
        Ok(response) => Ok(entry.answered(response)),
        Err(failure) => Err(entry.failed(failure)),
    }
}

fn as_mapped(call: &Call, chosen: &Route, fallback: &Route) -> Option<Call> {
    let (routing, fallback) = (&chosen.provider()?.routing.0, &fallback.provider()?.id);
    Some(call.with_model(routing::mapped(routing, fallback, call.model.as_ref()?)?))
}
