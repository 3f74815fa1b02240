//! The tools that work only during an app's run.

use ongoing_types::{ErrorCode, RunId};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, Tool};
use crate::{
    Result,
    apps::{AppRow, mail, runs, secrets},
    threads::Edit,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Secret {
    /// One of the manifest's secret keys.
    key: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Email {
    subject: String,
    /// Markdown.
    body: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Report {
    status: Status,
    /// A sentence or two for the person: what was done, or what went wrong.
    summary: String,
    /// Where the result can be seen.
    url: Option<String>,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    Failed,
}

impl Tool for Secret {
    const NAME: &str = "og_app_secret";
    const DESCRIPTION: &str = "Only during an app's run: put one of its secrets in a file in memory, \
        and return the path. Use it without reading it, as in \"$(cat PATH)\" in a command. Never print \
        or copy it. The file goes when the run ends.";

    async fn call(self, call: &Call) -> Result<Value> {
        let running = running(call).await;
        let (thread, run, app) = running.map(|(edit, run, app)| (edit.thread, run, app))?;
        Ok(json!({ "path": secrets::release(&call.control, &thread, run, &app, self.key).await? }))
    }
}

impl Tool for Email {
    const NAME: &str = "og_app_email";
    const DESCRIPTION: &str = "Only during a run of an app whose manifest has an [email] table: mail \
        the thread's owner, for the purpose that it states. Nobody else can be mailed.";

    async fn call(self, call: &Call) -> Result<Value> {
        let (mut edit, _, app) = running(call).await?;
        let (receipt, answer) = (call.receipt(&edit, &app), json!({ "queued": true }));
        if receipt.recall::<Value>(&mut edit.tx).await?.is_none() {
            mail::from_agent(&mut edit, &app, &self.subject, self.body).await?;
            receipt.keep(&mut edit.tx, &answer).await?;
        }
        edit.commit().await.map(|_| answer)
    }
}

impl Tool for Report {
    const NAME: &str = "og_app_report";
    const DESCRIPTION: &str = "Only during an app's run, as its last step: report the outcome, and \
        then end your turn. Say `ok` only if the job was done, which includes finding nothing new. A \
        run without a report counts as failed, and three failures in a row pause the app.";

    async fn call(self, call: &Call) -> Result<Value> {
        let (mut edit, run, _) = running(call).await?;
        runs::report(&mut edit, self.status == Status::Ok, &self.summary, self.url)?;
        edit.commit().await.map(|_| json!({ "runId": run, "recorded": true }))
    }
}

async fn running(call: &Call) -> Result<(Edit<'_>, RunId, AppRow)> {
    let mut edit = call.edit().await?;
    let run = edit.thread.run_id().cloned().zip(AppRow::running(&mut edit).await?);
    let refusal = "This works only during a run of an app. To try one, call og_app_run.";
    let (run, app) = run.ok_or_else(|| ErrorCode::Forbidden.because(refusal))?;
    Ok((edit, run, app))
}
