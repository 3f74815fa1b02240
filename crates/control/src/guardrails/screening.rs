//! The guardrails' step in the pipeline of a request to a model.

use axum::{body::Bytes, response::Response};
use ongoing_gateway::{
    Call, Endpoint,
    guardrails::{Guard, Key, Restorer, Screened},
};
use ongoing_types::{ErrorCode, GuardrailAction, GuardrailFinding, OrgId};

use super::sightings;
use crate::{Control, Error, Result, traffic::Source};

/// Up to this size, the built-in search is over before another thread would have woken.
const QUICK_BYTES: usize = 1024 * 1024;

pub struct Screening {
    /// All that the request held, new or not.
    pub findings: Vec<GuardrailFinding>,
    blocked_by: Option<GuardrailFinding>,
    in_thread: bool,
    restorer: Restorer,
}

/// Masks the call's body, and tells its thread what is new in it.
///
/// A CLI resends what was refused with every later message. So in a thread a value blocks only the
/// request that it first appears in, and is left out of those that follow.
pub async fn screen(control: &Control, source: &Source, call: &mut Call) -> Result<Screening> {
    let scope = source.thread.as_ref().map_or(source.org.as_str(), |thread| thread.as_str());
    let Screened { body, sightings, restorer } =
        apply(control, &source.org, scope, call.body.clone()).await?;
    call.body = body;
    let findings = Vec::from_iter(sightings.iter().map(|it| it.finding.clone()));
    let news = match &source.thread {
        None => findings.clone(),
        // A CLI counts in the background, where a block would go unseen.
        Some(_) if call.endpoint == Endpoint::CountTokens => Vec::new(),
        Some(thread) => sightings::record(control, thread, &sightings).await?,
    };
    let blocked_by = news.into_iter().find(|finding| finding.action == GuardrailAction::Block);
    Ok(Screening { findings, blocked_by, in_thread: source.thread.is_some(), restorer })
}

impl Screening {
    /// Fails if the request must not be sent.
    pub fn verdict(&self) -> Result<()> {
        let Some(GuardrailFinding { rule, name, .. }) = &self.blocked_by else { return Ok(()) };
        let remedy = match self.in_thread {
            true => "Send another message to go on: the model will not get that value",
            false => "Take that value out",
        };
        let message = format!(
            "A guardrail blocked the request to the model: “{name}” ({}). {remedy}. An admin can \
             change the rule in Settings → Guardrails.",
            rule.title()
        );
        Err(ErrorCode::GuardrailBlocked.because(message).into())
    }

    pub fn restore(self, response: Response) -> Response {
        self.restorer.restore(response)
    }
}

/// A value has the same placeholder throughout one `scope`, and another in the next.
pub(super) async fn apply(
    control: &Control,
    org: &OrgId,
    scope: &str,
    body: Bytes,
) -> Result<Screened> {
    let (rules, secrets) = (control.guardrails.of(org), control.secrets.of(org));
    let key = Key::new(control.store.vault.key_for(&format!("placeholders of {scope}")));
    let is_quick = body.len() <= QUICK_BYTES && !rules.reads_everything();
    let run =
        move || Guard { rules: &rules, secrets: secrets.for_guardrails() }.screen(&key, &body);
    Ok(match is_quick {
        true => run()?,
        false => tokio::task::spawn_blocking(run).await.map_err(Error::internal)??,
    })
}
