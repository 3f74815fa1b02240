//! Turns a call of the API into an entry.

use std::time::Duration;

use ongoing_types::{
    AuditEntry, AuditOutcome, Behavior, ErrorCode, NewEvent, OrgId, PermissionId, PermissionRequest,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{entry, field, insert_apart, redaction};
use crate::{Caller, Control, Result, store::Json};

/// Messages are in their thread's own log, and the rest of these change nothing that lasts.
const UNRECORDED: [&str; 3] = ["try_guardrails", "mark_thread_read", "warm_up"];
/// A new thread's first message must not wait behind its entry for the one writer.
const AFTER_FIRST_MESSAGE: Duration = Duration::from_secs(1);

pub struct Call<'a> {
    pub area: &'a str,
    pub operation: &'a str,
    /// The names and values of the path's parameters, in order.
    pub params: Vec<(&'a str, &'a str)>,
    /// The request's JSON, if it has any.
    pub body: &'a [u8],
}

/// A call under way. One that is dropped is recorded as interrupted, so that hanging up at the right
/// moment hides nothing.
pub struct Recording {
    control: Control,
    org: OrgId,
    entry: Option<AuditEntry>,
}

impl Recording {
    /// `None` for a call that is not recorded.
    pub async fn start(control: &Control, caller: &Caller, call: Call<'_>) -> Option<Self> {
        let (action, request) = action(&call)?;
        let mut entry = entry(Some(&caller.me), caller.address, call.area, action, control.now());
        entry.key_id = caller.key_id().cloned();
        entry.fields = redaction::fields(&request);
        entry.target_id = request["requestId"].as_str().map(redaction::short);
        for (name, value) in call.params {
            match name {
                "threadId" => entry.thread_id = value.parse().ok(),
                // The last is the innermost.
                _ if name.ends_with("Id") => entry.target_id = Some(redaction::short(value)),
                _ => entry.fields.push(field(name, value)),
            }
        }
        if let Some(target) = &entry.target_id {
            entry.target_name = name_of(control, caller.org(), target).await.unwrap_or_default();
        }
        Some(Self { control: control.clone(), org: caller.org().clone(), entry: Some(entry) })
    }

    /// Records `work`, for an endpoint that is not declared as an operation.
    pub async fn around<T: Serialize>(
        control: &Control,
        caller: &Caller,
        call: Call<'_>,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let recording = Self::start(control, caller, call).await;
        let outcome = work.await;
        if let Some(recording) = recording {
            let answer = outcome.as_ref().map(|it| serde_json::to_value(it).unwrap_or_default());
            recording.finish(answer.map_err(|error| error.0.code)).await;
        }
        outcome
    }

    /// A call that failed is kept only if the caller lacked the right to it.
    pub async fn finish(mut self, outcome: Result<Value, ErrorCode>) {
        let Some(mut entry) = self.entry.take() else { return };
        match outcome {
            Ok(answer) => name_target(&mut entry, &answer),
            Err(ErrorCode::Forbidden) => entry.outcome = AuditOutcome::Refused,
            Err(_) => return,
        }
        if entry.action == "create_thread" {
            self.store(entry, AFTER_FIRST_MESSAGE);
        } else {
            let _ = self.store(entry, Duration::ZERO).await;
        }
    }

    fn store(&self, mut entry: AuditEntry, delay: Duration) -> tokio::task::JoinHandle<()> {
        // A secret may have been typed where a name belongs.
        let scrubber = self.control.secrets.of(&self.org);
        let values = entry.fields.iter_mut().map(|field| &mut field.value);
        for text in values.chain([&mut entry.target_name]).flatten() {
            *text = redaction::short(&scrubber.text(text));
        }
        insert_apart(&self.control, self.org.clone(), entry, delay)
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        if let Some(entry) = self.entry.take() {
            self.store(AuditEntry { outcome: AuditOutcome::Interrupted, ..entry }, Duration::ZERO);
        }
    }
}

/// What is done, and the fields that say how.
fn action<'a>(call: &Call<'a>) -> Option<(&'a str, Value)> {
    let request = || serde_json::from_slice::<Value>(call.body).unwrap_or_default();
    if call.operation != "post_event" {
        return (!UNRECORDED.contains(&call.operation)).then(|| (call.operation, request()));
    }
    // Read just as the operation reads it, so that no spelling does one thing and records another.
    match NewEvent::deserialize(request()).ok()? {
        NewEvent::Message(_) => None,
        NewEvent::Interrupt(_) => Some(("interrupt_turn", Value::Null)),
        NewEvent::Title { .. } => Some(("rename_thread", Value::Null)),
        NewEvent::PermissionResponse(response) => {
            let allows = response.behavior == Behavior::Allow;
            Some((if allows { "allow_permission" } else { "deny_permission" }, json!(response)))
        }
    }
}

/// Takes the target's name from the answer, and its id too if it is new.
fn name_target(entry: &mut AuditEntry, answer: &Value) {
    let Some(id) = answer["id"].as_str() else { return };
    if let Ok(thread) = id.parse() {
        // Its title is left out, since that starts as the first message's first line.
        entry.thread_id = Some(thread);
    } else if *entry.target_id.get_or_insert_with(|| id.to_owned()) == id {
        let name = ["email", "name", "title"].iter().find_map(|name| answer[name].as_str());
        entry.target_name = name.map(str::to_owned).or(entry.target_name.take());
    }
}

/// Its name before the call, which may delete it. An earlier entry knows what no table here does.
async fn name_of(control: &Control, org: &OrgId, target: &str) -> Result<Option<String>> {
    let mut db = control.store.read().await?;
    if let Ok(id) = target.parse::<PermissionId>() {
        let query = sql!(
            "SELECT request FROM permissions JOIN threads ON threads.id = thread_id
             WHERE org_id = $1 AND permissions.id = $2 AND expires_at IS NOT NULL",
            org,
            id
        );
        let open: Option<(Json<PermissionRequest>,)> = query.optional(&mut db).await?;
        return Ok(open.map(|(Json(request),)| request.tool));
    }
    let query = sql!(
        "SELECT COALESCE(
            (SELECT email FROM users WHERE org_id = $1 AND id = $2),
            (SELECT name FROM projects WHERE org_id = $1 AND id = $2),
            (SELECT target_name FROM audit_entries WHERE org_id = $1 AND target_id = $2
             AND target_name IS NOT NULL ORDER BY created_at DESC, seq DESC LIMIT 1))",
        org,
        target
    );
    Ok(query.one::<(_,)>(&mut db).await?.0)
}
