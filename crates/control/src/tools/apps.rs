//! The tools with which an agent sets up and looks after its thread's apps.

use ongoing_types::{ApiError, AppState, ErrorCode};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, Tool};
use crate::{
    Result,
    apps::{
        AppRow, kv, publishing,
        receipts::Receipt,
        registration::{self, Registered},
        runs::{self, Cause},
        tokens,
    },
    threads::Edit,
};

const RUNS_SHOWN: usize = 10;

/// Declares the arguments of tools that act on the app with a given `name`.
macro_rules! by_name {
    ($($tool:ident { $($fields:tt)* })*) => {$(
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $tool {
            /// The app's name.
            name: String,
            $($fields)*
        }
    )*};
}

by_name! {
    Get {}
    Publish {}
    Unpublish {}
    Run {}
    Pause {}
    Resume {}
    Delete {}
    MintToken {
        /// The name of a webhook or upload trigger.
        trigger: String,
    }
    RevokeTokens {
        /// The name of a webhook or upload trigger.
        trigger: String,
    }
    GetValue {
        /// Leave it out to list the values, up to 32 KiB of them.
        key: Option<String>,
    }
    SetValue {
        key: String,
        /// Text or any other JSON, up to 64 KiB. Null removes what was set.
        value: Value,
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Register {
    /// The manifest's path in the workspace.
    path: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {}

impl Tool for Register {
    const NAME: &str = "og_app_register";
    const DESCRIPTION: &str = include_str!("apps.md");

    async fn call(self, call: &Call) -> Result<Value> {
        let thread = call.edit().await?.thread;
        let key = thread.key_in_sandbox(&call.fingerprint);
        let Registered { app, pending } =
            registration::register(&call.control, &thread, &self.path, &key).await?;
        let mut answer = json!({ "appId": app.id, "app": app });
        if let Some(decision) = pending {
            let note = "Runs cannot reach those hosts until the person allows it.";
            answer["hosts"] = json!({ "decisionId": decision.id, "question": decision.question.title, "note": note });
        }
        Ok(answer)
    }
}

impl Tool for List {
    const NAME: &str = "og_app_list";
    const DESCRIPTION: &str = "List this thread's apps, with their state, URL and next run.";

    async fn call(self, call: &Call) -> Result<Value> {
        let apps = AppRow::of_thread(&mut *call.control.store.read().await?, &call.thread).await?;
        let brief = |app: &AppRow| {
            json!({
                "appId": app.id,
                "name": app.name,
                "description": app.manifest.0.description,
                "state": app.state,
                "url": app.url(&call.control),
                "nextRunAt": app.next_run_at,
            })
        };
        Ok(json!({ "apps": Vec::from_iter(apps.iter().map(brief)) }))
    }
}

impl Tool for Get {
    const NAME: &str = "og_app_get";
    const DESCRIPTION: &str = "Describe an app: its settings, which secrets are set, and its latest \
        runs with their results. Use it to find out why a run failed.";

    async fn call(self, call: &Call) -> Result<Value> {
        let (mut edit, app) = open(call, &self.name).await?;
        let runs = runs::latest(&mut edit.tx, &app.id, RUNS_SHOWN).await?;
        let view = app.view(&call.control, &mut edit.tx).await?;
        Ok(json!({ "appId": app.id, "app": view, "runs": runs }))
    }
}

impl Tool for Publish {
    const NAME: &str = "og_app_publish";
    const DESCRIPTION: &str = "Copy the files that the app's registered manifest lists from the \
        workspace to its public address, in place of the earlier ones. Returns the URL, which never \
        changes. Anyone who has it can read the files, so publish nothing private.";

    async fn call(self, call: &Call) -> Result<Value> {
        let (thread, app) = open(call, &self.name).await.map(|(edit, app)| (edit.thread, app))?;
        Ok(json!({ "url": publishing::publish(&call.control, &thread, &app).await? }))
    }
}

impl Tool for Unpublish {
    const NAME: &str = "og_app_unpublish";
    const DESCRIPTION: &str = "Remove an app's page and its earlier versions. The app keeps \
        running, and may publish again.";

    async fn call(self, call: &Call) -> Result<Value> {
        let (mut edit, mut app) = open(call, &self.name).await?;
        publishing::take_down(&mut edit, &mut app).await?;
        edit.commit().await.map(|_| json!({ "published": false }))
    }
}

impl Tool for Run {
    const NAME: &str = "og_app_run";
    const DESCRIPTION: &str = "Queue a run of an app. It starts when your turn has ended, so end \
        your turn rather than wait for it. Not during a run.";

    async fn call(self, call: &Call) -> Result<Value> {
        let (mut edit, app) = open(call, &self.name).await?;
        // Runs that start runs would never stop.
        outside_a_run(&edit)?;
        runs::require_active(&app)?;
        let receipt = call.receipt(&edit, &app);
        let answer = match receipt.recall(&mut edit.tx).await? {
            Some(first) => first,
            None => {
                let cause = Cause::manual(edit.now);
                json!({ "runId": runs::admit(&mut edit, &app, cause).await?, "status": "queued" })
            }
        };
        receipt.keep(&mut edit.tx, &answer).await?;
        edit.commit().await.map(|_| answer)
    }
}

impl Tool for Pause {
    const NAME: &str = "og_app_pause";
    const DESCRIPTION: &str = "Pause an app: no trigger starts a run until it is resumed. Its page \
        stays, and ingests go on.";

    async fn call(self, call: &Call) -> Result<Value> {
        let (mut edit, mut app) = open(call, &self.name).await?;
        app.pause(&mut edit, Some("The agent paused it.")).await?;
        edit.commit().await.map(|_| json!({ "state": app.state }))
    }
}

impl Tool for Resume {
    const NAME: &str = "og_app_resume";
    const DESCRIPTION: &str = "Resume an app that is paused or that failed three times, when the \
        person asks for that. Not during a run.";

    async fn call(self, call: &Call) -> Result<Value> {
        let (mut edit, mut app) = open(call, &self.name).await?;
        outside_a_run(&edit)?;
        if !app.granted {
            let message =
                "The app's grant was withdrawn, so only a person can resume it, on its card.";
            return Err(ErrorCode::Forbidden.because(message).into());
        }
        app.resume(&mut edit).await?;
        edit.commit().await.map(|_| json!({ "state": AppState::Active }))
    }
}

impl Tool for Delete {
    const NAME: &str = "og_app_delete";
    const DESCRIPTION: &str = "Delete an app for good, with its page, history, kv, secrets and \
        tokens. Its files in the workspace stay.";

    async fn call(self, call: &Call) -> Result<Value> {
        let (mut edit, app) = open(call, &self.name).await?;
        // One app's grant does not reach to deleting another.
        if edit.thread.running_app() != Some(&app.id) {
            outside_a_run(&edit)?;
        }
        app.delete(&mut edit).await?;
        edit.commit().await.map(|_| json!({ "deleted": true }))
    }
}

impl Tool for MintToken {
    const NAME: &str = "og_app_token_mint";
    const DESCRIPTION: &str = "Mint a token that can fire one webhook or upload trigger. A webhook \
        takes a POST of JSON with the header `X-Outgate-Hook-Token`. An upload takes a POST of \
        {\"filename\": …} with `?api_key=`, and then a multipart POST of the answer's fields and \
        `file` to the answer's url. The chat hides the token from your messages and gives the person \
        a button to reveal it once; the app's card has ready curl lines.";

    async fn call(self, call: &Call) -> Result<Value> {
        let (mut edit, app) = open(call, &self.name).await?;
        let url = app.endpoint_view(&call.control, app.endpoint(&self.trigger)?).url;
        let minted = tokens::mint_for_agent(&mut edit, &app, self.trigger).await?;
        edit.commit().await.map(|_| json!({ "id": minted.id, "token": minted.token, "url": url }))
    }
}

impl Tool for RevokeTokens {
    const NAME: &str = "og_app_token_revoke";
    const DESCRIPTION: &str = "Revoke every token of one webhook or upload trigger, at once.";

    async fn call(self, call: &Call) -> Result<Value> {
        let (mut edit, app) = open(call, &self.name).await?;
        let revoked = tokens::revoke_all(&mut edit, &app, &self.trigger).await?;
        edit.commit().await.map(|_| json!({ "revoked": revoked }))
    }
}

impl Tool for GetValue {
    const NAME: &str = "og_app_kv_get";
    const DESCRIPTION: &str = "Read a value of an app's kv: what was last set, or else what its \
        manifest says. It is null if there is none.";

    async fn call(self, call: &Call) -> Result<Value> {
        let (mut edit, app) = open(call, &self.name).await?;
        if let Some(key) = self.key {
            return Ok(json!({ "value": kv::get(&mut edit.tx, &app, &key).await?, "key": key }));
        }
        let kv::Listing { values, left_out } = kv::list(&mut edit.tx, &app).await?;
        Ok(match left_out.is_empty() {
            true => json!({ "values": values }),
            false => json!({ "values": values, "tooLongToList": left_out }),
        })
    }
}

impl Tool for SetValue {
    const NAME: &str = "og_app_kv_set";
    const DESCRIPTION: &str = "Keep a value in an app's kv for later runs, such as the last item \
        seen. What a run sets outlasts registering again. Not for secrets, and it opens no host.";

    async fn call(self, call: &Call) -> Result<Value> {
        let (mut edit, app) = open(call, &self.name).await?;
        kv::set(&mut edit, &app, &self.key, self.value).await?;
        edit.commit().await.map(|_| json!({ "key": self.key, "saved": true }))
    }
}

impl Call {
    pub(super) fn receipt(&self, edit: &Edit<'_>, app: &AppRow) -> Receipt<'_> {
        let key = edit.thread.key_in_sandbox(&self.fingerprint);
        Receipt::new(&self.control, &app.id, "tool", Some(&key))
    }
}

async fn open<'a>(call: &'a Call, name: &str) -> Result<(Edit<'a>, AppRow)> {
    let mut edit = call.edit().await?;
    let mut apps = AppRow::of_thread(&mut edit.tx, &call.thread).await?;
    let Some(index) = apps.iter().position(|app| app.name == name) else {
        let known = Vec::from_iter(apps.iter().map(|app| &app.name));
        let problem = format!("is not that of a registered app. This thread has: {known:?}.");
        return Err(ApiError::invalid("name", problem).into());
    };
    Ok((edit, apps.swap_remove(index)))
}

fn outside_a_run(edit: &Edit<'_>) -> Result<(), ApiError> {
    match edit.thread.running_app() {
        Some(_) => Err(ErrorCode::Forbidden.because("This cannot be done during a run.")),
        None => Ok(()),
    }
}
