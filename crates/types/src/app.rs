//! Apps: jobs that a thread repeats without being asked.

use std::collections::BTreeMap;

use crate::{AppId, IngestId, RunId, ThreadId, Timestamp, TokenId, UploadId, VersionId};

words! {
    /// Sets an organization's limits.
    Plan {
        Free = "free",
        Plus = "plus",
        Pro = "pro",
    }
}

words! {
    AppState {
        Active = "active",
        Paused = "paused",
        /// Three runs in a row failed. It stays paused until a person resumes it.
        Error = "error",
    }
}

words! {
    TriggerType {
        Cron = "cron",
        Manual = "manual",
        Webhook = "webhook",
        Upload = "upload",
    }
}

words! {
    TriggerMode {
        /// Each call starts a run.
        Run = "run",
        /// Each call only adds to the workspace.
        Ingest = "ingest",
    }
}

words! {
    RunStatus {
        Queued = "queued",
        Running = "running",
        Ok = "ok",
        Failed = "failed",
        Timeout = "timeout",
        /// The app was paused or still running.
        Skipped = "skipped",
        /// The server was down.
        Missed = "missed",
    }
}

answers! {
    pub struct App {
        pub id: AppId,
        pub thread_id: ThreadId,
        pub name: String,
        pub description: Option<String>,
        /// What the agent is told in each run.
        pub instruction: String,
        pub state: AppState,
        /// Why it is not active, in plain words.
        pub state_reason: Option<String>,
        /// Where its page is. Null while it is not published.
        pub url: Option<String>,
        /// Whether its manifest lists files to publish.
        pub has_assets: bool,
        pub schedules: Vec<AppSchedule>,
        pub next_run_at: Option<Timestamp>,
        /// Its webhook and upload triggers.
        pub endpoints: Vec<AppEndpoint>,
        /// Whether its runs may use tools unasked. False once that was withdrawn.
        pub granted: bool,
        /// What its runs may reach under that grant. `*` is every public host.
        pub hosts: Vec<String>,
        pub secrets: Vec<AppSecret>,
        pub email: Option<AppEmail>,
        pub failures_in_a_row: u32,
        /// Relative to `/workspace`.
        pub manifest_path: String,
        pub created_at: Timestamp,
        pub updated_at: Timestamp,
    }

    pub struct AppSchedule {
        pub cron: String,
        pub timezone: String,
        /// The schedule in words.
        pub description: String,
    }

    pub struct AppEndpoint {
        #[serde(rename = "type")]
        pub kind: TriggerType,
        pub name: String,
        pub mode: TriggerMode,
        /// Where to post.
        pub url: String,
        /// The folder of the workspace in which what it receives lands, if any does.
        pub dir: Option<String>,
        pub docs: Option<String>,
        /// A webhook's JSON Schema.
        pub schema: Option<String>,
        /// The largest payload or file.
        pub max_bytes: u64,
    }

    pub struct AppSecret {
        pub key: String,
        pub set: bool,
    }

    pub struct AppEmail {
        pub purpose: String,
        pub subject_prefix: String,
        pub notify_on_failure: bool,
    }

    /// The record of one trigger or one slot of a schedule.
    pub struct AppRun {
        pub id: RunId,
        pub app_id: AppId,
        pub trigger: TriggerType,
        /// Of a webhook or an upload.
        pub trigger_name: Option<String>,
        pub status: RunStatus,
        /// The agent's report, or why there is none.
        pub summary: Option<String>,
        pub url: Option<String>,
        /// The slot's time, or when the trigger came.
        pub due_at: Timestamp,
        pub started_at: Option<Timestamp>,
        pub finished_at: Option<Timestamp>,
        /// The `seq` of its `app.run` event.
        pub seq: Option<u64>,
    }

    pub struct AppVersion {
        pub id: VersionId,
        /// Counts the app's publications.
        pub number: u64,
        /// Whether it is the one that is served.
        pub current: bool,
        pub files: Vec<String>,
        pub bytes: u64,
        pub created_at: Timestamp,
    }

    pub struct AppToken {
        pub id: TokenId,
        pub trigger: String,
        /// Its first characters, to know it by.
        pub hint: String,
        /// The agent minted it, and the thread's owner has not looked at it yet.
        pub revealable: bool,
        pub created_at: Timestamp,
        pub last_used_at: Option<Timestamp>,
    }

    /// The only answer that holds a token itself.
    pub struct MintedToken {
        pub id: TokenId,
        pub trigger: String,
        pub token: String,
    }

    /// What a trigger has set in motion.
    #[derive(Default)]
    pub struct Accepted {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub run_id: Option<RunId>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub ingest_id: Option<IngestId>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub upload_id: Option<UploadId>,
    }

    /// Leave to upload one file, once, within an hour.
    pub struct UploadGrant {
        pub upload_id: UploadId,
        pub max_bytes: u64,
        /// Takes a multipart POST of every one of `fields`, and then `file`.
        pub url: String,
        pub fields: BTreeMap<String, String>,
        pub expires_at: Timestamp,
    }

    /// What a person allows when an app is registered.
    pub struct AppTerms {
        pub name: String,
        pub instruction: String,
        /// Each in words.
        pub triggers: Vec<String>,
        pub hosts: Vec<String>,
        pub secrets: Vec<String>,
    }
}

requests! {
    pub struct NewSecret {
        pub value: String,
    }

    pub struct NewToken {
        /// The name of a webhook or upload trigger.
        pub trigger: String,
    }

    pub struct NewUpload {
        pub filename: String,
    }

    /// Apps come newest first.
    #[derive(Default)]
    pub struct AppQuery {
        pub cursor: Option<String>,
        /// 50 by default.
        pub limit: Option<u32>,
    }

    /// Runs come newest first.
    #[derive(Default)]
    pub struct RunQuery {
        pub cursor: Option<String>,
        /// 20 by default.
        pub limit: Option<u32>,
    }
}
