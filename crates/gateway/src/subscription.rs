//! Where a CLI goes with a person's own login. Its headers are passed on as they are.

use axum::{
    body::Bytes,
    extract::Request,
    http::{HeaderMap, Method, StatusCode, header},
    response::Response,
};
use ongoing_types::{Agent, ApiError, ErrorCode, ProviderKind};

use crate::{Call, Endpoint, Failure, Gateway, Target, Upstream, Wire, upstream::quote};

/// The hosts behind an agent's subscription.
#[derive(Clone, Copy)]
pub struct Vendor {
    /// Issues and refreshes tokens. The CLI reaches it in a tunnel, which the server cannot read.
    issuer: &'static str,
    backend: &'static str,
    models_path: &'static str,
}

/// Without an answer to the first of these Codex starts no turn, and the others carry an
/// organization's rules for it.
const ACCOUNT_QUESTIONS: [&str; 3] = ["accounts/check", "config/bundle", "settings/user"];

impl Vendor {
    pub fn of(agent: Agent) -> Self {
        let (issuer, backend, models_path) = match agent {
            Agent::Claude => ("platform.claude.com", "api.anthropic.com", "/v1"),
            Agent::Codex => ("auth.openai.com", "chatgpt.com", "/backend-api/codex"),
        };
        Self { issuer, backend, models_path }
    }

    pub fn refreshes_at(self, target: &Target) -> bool {
        target.port == 443 && target.host.to_string() == self.issuer
    }

    /// A sign-in also asks the backend whose account it is.
    pub fn signs_in_at(self, target: &Target) -> bool {
        self.refreshes_at(target)
            || (target.port == 443 && self.is_backend(&target.host.to_string()))
    }

    pub fn is_backend(self, host: &str) -> bool {
        host == self.backend
    }
}

impl Gateway {
    /// As [`Gateway::forward`], to the vendor and with the call's own credential.
    pub async fn forward_to_vendor(&self, agent: Agent, call: &Call) -> Result<Response, Failure> {
        self.ask_vendor(agent, &format!("{}{}", Vendor::of(agent).models_path, call.path), call)
            .await
    }

    /// Passes on what Codex asks about its account, and nothing else that the login could do there.
    pub async fn forward_account_question(&self, request: Request) -> Result<Response, Failure> {
        let (request, _) = request.into_parts();
        let path = request.uri.path();
        let question = path.strip_prefix("/backend-api/wham/").unwrap_or_default();
        if request.method != Method::GET || !ACCOUNT_QUESTIONS.contains(&question) {
            return Err(ErrorCode::NotFound.because("The gateway does not pass this on.").into());
        }
        let call = Call {
            wire: Wire::Responses,
            endpoint: Endpoint::Models,
            path: path.to_owned(),
            headers: request.headers,
            body: Bytes::new(),
            model: None,
            streams: false,
        };
        self.ask_vendor(Agent::Codex, path, &call).await
    }

    async fn ask_vendor(&self, agent: Agent, path: &str, call: &Call) -> Result<Response, Failure> {
        let upstream = Upstream {
            name: agent.subscription().to_owned(),
            // With a bearer token, and a path of its own, the kind makes no difference.
            kind: ProviderKind::OpenAi,
            base_url: format!("https://{}", Vendor::of(agent).backend).parse().expect("a URL"),
            api_key: bearer(&call.headers).map(Into::into),
            is_oauth: true,
            vouched_for: true,
            patience: Default::default(),
        };
        let answer = self.exchange(&upstream, path, call).await;
        answer.map_err(|failure| Failure { error: explain(agent, &failure), ..failure })
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    headers.get(header::AUTHORIZATION)?.to_str().ok()?.strip_prefix("Bearer ")
}

/// No setting of a provider could mend this. A refusal is the CLI's to see, which then refreshes.
fn explain(agent: Agent, failure: &Failure) -> ApiError {
    let (name, vendor) = (agent.subscription(), Vendor::of(agent));
    let Some(answer) = &failure.answer else {
        return failure.error.code.because(format!(
            "{name} gave no usable answer at {}. Check that the server can reach it, then try again.",
            vendor.backend
        ));
    };
    let remedy = match answer.status {
        StatusCode::UNAUTHORIZED => format!(
            "The login could not be refreshed. Check that the server can reach {}, or sign out and in again.",
            vendor.issuer
        ),
        status if status.is_client_error() => "Check the thread's model, and your plan.".to_owned(),
        _ => "Try again in a moment.".to_owned(),
    };
    let (status, quote) = (answer.status.as_u16(), quote(&String::from_utf8_lossy(&answer.body)));
    ErrorCode::ProviderFailed.because(format!("{name} answered {status}{quote}. {remedy}"))
}
