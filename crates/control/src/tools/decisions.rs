//! The tools with which an agent parks a question.

use ongoing_types::{Actor, Decision, DecisionId};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, Tool};
use crate::{Result, decisions};

pub use decisions::request::Arguments as Request;

impl Tool for Request {
    const NAME: &str = "og_decision_request";
    const DESCRIPTION: &str = "Ask the person a question, without waiting for it. Use it before a step \
        that is irreversible or costly, when a plan needs approval, or when a choice is theirs to make; \
        do not use it for what you can find out or safely decide yourself. They may be away for days, \
        and this reaches them by a badge and by mail, which a question in your text does not. It returns \
        a `decisionId` at once. Carry on with other work, or end your turn: the answer arrives as a new \
        message, and if nobody answers in time you are told to proceed with your `default`.";

    async fn call(self, call: &Call) -> Result<Value> {
        let request = self.check()?;
        let mut edit = call.edit().await?;
        let key = edit.thread.key_in_sandbox(&call.fingerprint);
        let decision = decisions::open(&mut edit, Actor::Agent, &key, request).await?;
        edit.commit().await?;
        Ok(report(&decision, decisions::receipt(&decision)))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Status {
    /// The `decisionId`.
    id: DecisionId,
}

impl Tool for Status {
    const NAME: &str = "og_decision_status";
    const DESCRIPTION: &str = "Look a decision up: open, answered, expired or cancelled, with its answer. \
        Never poll with it, since an answer comes to you as a message.";

    async fn call(self, call: &Call) -> Result<Value> {
        let decision = decisions::find(&mut call.edit().await?, &self.id).await?;
        Ok(report(&decision, decisions::outcome(&decision)))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cancel {
    /// The `decisionId`.
    id: DecisionId,
}

impl Tool for Cancel {
    const NAME: &str = "og_decision_cancel";
    const DESCRIPTION: &str = "Take back an open decision that no longer matters, or that the person has \
        answered in the chat, so that they are not asked in vain.";

    async fn call(self, call: &Call) -> Result<Value> {
        let mut edit = call.edit().await?;
        let decision = decisions::withdraw(&mut edit, &self.id).await?;
        edit.commit().await?;
        Ok(report(&decision, decisions::outcome(&decision)))
    }
}

pub(super) fn report(decision: &Decision, message: String) -> Value {
    json!({ "decisionId": decision.id, "status": decision.status, "message": message })
}
