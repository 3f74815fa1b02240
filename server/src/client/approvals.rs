//! `ongoing approvals`.

use anyhow::{Context, Result, bail};
use ongoing_types::*;
use serde_json::Value;

use super::{
    Status,
    api::{Api, thread_path},
    arguments::word,
    terminal, wording,
};

#[derive(clap::Args)]
pub struct Approvals {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Lists all that is open and that you may answer (the default)
    List,
    /// Allows a permission request
    Allow {
        id: PermissionId,
        /// Also allows this kind of call from now on
        #[arg(long, value_name = "SCOPE", value_parser = word(RuleScope::ALL, RuleScope::as_str))]
        remember: Option<RuleScope>,
    },
    /// Denies a permission request
    Deny {
        id: PermissionId,
        /// Tells the agent why
        #[arg(long)]
        reason: Option<String>,
    },
    /// Answers a decision
    Answer {
        id: DecisionId,
        /// As its type asks: yes or no, options' ids, text, or FIELD=VALUE for each field
        answer: Vec<String>,
        /// Tells the agent more
        #[arg(long)]
        comment: Option<String>,
    },
    /// Dismisses a decision. The agent drops the matter
    Dismiss { id: DecisionId },
}

const NOT_OPEN: &str = "is not open, or is not yours to answer; see `ongoing approvals`";

impl Approvals {
    pub async fn run(self, api: &Api) -> Result<Status> {
        let permit = async |request_id: PermissionId, behavior, remember, reason| {
            let mut open = permissions(api).await?.into_iter();
            let found = open.find(|it| it.request.request_id == request_id);
            let found = found.with_context(|| format!("{request_id} {NOT_OPEN}"))?;
            let response = PermissionResponse { request_id, behavior, remember, reason };
            respond(api, &found.thread.thread_id, response).await
        };
        let find = async |id: DecisionId| {
            let found = decisions(api).await?.into_iter().find(|decision| decision.id == id);
            found.with_context(|| format!("{id} {NOT_OPEN}"))
        };
        let outcome = match self.action.unwrap_or(Action::List) {
            Action::List => return list(api).await.map(|()| Status::Completed),
            Action::Allow { id, remember } => permit(id, Behavior::Allow, remember, None).await?,
            Action::Deny { id, reason } => permit(id, Behavior::Deny, None, reason).await?,
            Action::Answer { id, answer: words, comment } => {
                answer(api, &find(id).await?, &words, comment).await?
            }
            Action::Dismiss { id } => {
                api.post(&path(&find(id).await?, "cancel"), &Empty {}).await?
            }
        };
        if api.json {
            terminal::json(&outcome)?;
        }
        Ok(Status::Completed)
    }
}

pub async fn respond(api: &Api, thread: &ThreadId, response: PermissionResponse) -> Result<Value> {
    let path = format!("{}/events", thread_path(thread));
    api.post(&path, &NewEvent::PermissionResponse(response)).await
}

pub async fn answer(
    api: &Api,
    decision: &Decision,
    words: &[String],
    comment: Option<String>,
) -> Result<Value> {
    let (question, mut answer) =
        (&decision.question, DecisionAnswer { comment, ..Default::default() });
    match question.kind {
        DecisionType::Approval => answer.approved = Some(yes_or_no(&words.join(" "))?),
        DecisionType::Single | DecisionType::Multi => answer.option_ids = Some(words.to_vec()),
        DecisionType::Text => answer.text = Some(words.join(" ")),
        DecisionType::Form => {
            let values = words.iter().map(|word| field_value(&question.fields, word));
            answer.values = Some(values.collect::<Result<_>>()?);
        }
    }
    api.post(&path(decision, "answer"), &answer).await
}

async fn list(api: &Api) -> Result<()> {
    let (permissions, decisions) = futures::try_join!(permissions(api), decisions(api))?;
    if api.json {
        permissions.iter().try_for_each(terminal::json)?;
        return Ok(decisions.iter().try_for_each(terminal::json)?);
    }
    if permissions.is_empty() && decisions.is_empty() {
        terminal::note("Nothing waits for you.");
    }
    let permissions = (permissions.iter())
        .map(|it| (&it.thread, it.request.expires_at, wording::permission(&it.request)));
    let decisions = decisions.iter().map(|it| (&it.thread, it.expires_at, wording::decision(it)));
    for (AskingThread { thread_id, thread_title, .. }, expiry, text) in permissions.chain(decisions)
    {
        let expiry = wording::time(expiry);
        terminal::line(format!("{text}\n  In “{thread_title}” ({thread_id}), until {expiry}\n"))?;
    }
    Ok(())
}

async fn permissions(api: &Api) -> Result<Vec<PendingPermission>> {
    Ok(api.get::<Page<_>>("agents/permissions?scope=answerable").await?.items)
}

async fn decisions(api: &Api) -> Result<Vec<Decision>> {
    api.list("agents/decisions?scope=answerable&status=open", usize::MAX).await
}

fn path(decision: &Decision, action: &str) -> String {
    format!("{}/decisions/{}/{action}", thread_path(&decision.thread.thread_id), decision.id)
}

fn yes_or_no(word: &str) -> Result<bool> {
    match word.to_lowercase().as_str() {
        "y" | "yes" | "true" => Ok(true),
        "n" | "no" | "false" => Ok(false),
        _ => bail!("expected yes or no, not “{word}”"),
    }
}

/// The server judges the rest, such as a field that the form lacks.
fn field_value(fields: &[DecisionField], word: &str) -> Result<(String, Value)> {
    let (id, text) =
        word.split_once('=').with_context(|| format!("expected FIELD=VALUE, not “{word}”"))?;
    let value = match fields.iter().find(|field| field.id == id).map(|field| field.kind) {
        Some(FieldKind::Boolean) => yes_or_no(text)?.into(),
        Some(FieldKind::Number) => text.parse().map_or_else(|_| text.into(), Value::Number),
        _ => text.into(),
    };
    Ok((id.to_owned(), value))
}
