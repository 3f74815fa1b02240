//! An app as it is stored.

use std::time::Duration;

use ongoing_types::*;

use super::{
    intake,
    manifest::{Endpoint, Manifest},
    schedule::Schedule,
    secrets,
};
use crate::{
    Caller, Control, Result,
    servers::Notice,
    store::{Connection, Flag, Json},
    threads::{Edit, ThreadRow},
};

#[derive(Clone, sqlx::FromRow)]
pub struct AppRow {
    pub id: AppId,
    pub thread_id: ThreadId,
    pub name: String,
    /// Its path on the apps origin, without slashes at its ends. It never changes.
    pub address: String,
    pub manifest: Json<Manifest>,
    pub manifest_path: String,
    pub state: AppState,
    pub state_reason: Option<String>,
    /// Whether its runs may use tools unasked, and reach `hosts`.
    #[sqlx(try_from = "Flag")]
    pub granted: bool,
    /// Those that a person has allowed, on registration or by a decision.
    pub hosts: Json<Vec<String>>,
    /// Since the last run that succeeded.
    #[sqlx(try_from = "i64")]
    pub failures: u32,
    /// The first slot of its schedule that has no record yet.
    pub next_run_at: Option<Timestamp>,
    /// The version that is served.
    pub version_id: Option<VersionId>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

impl AppRow {
    /// An app that the caller's organization can see.
    pub async fn find(
        db: &mut Connection,
        caller: &Caller,
        thread: &ThreadId,
        id: &AppId,
    ) -> Result<Self> {
        ThreadRow::find(db, caller, thread).await?;
        Self::in_thread(db, thread, id).await
    }

    pub async fn in_thread(db: &mut Connection, thread: &ThreadId, id: &AppId) -> Result<Self> {
        let app = Self::load(db, id).await?.filter(|app| app.thread_id == *thread);
        Ok(app.ok_or_else(|| ApiError::not_found("app"))?)
    }

    pub async fn load(db: &mut Connection, id: &AppId) -> Result<Option<Self>> {
        sql!("SELECT * FROM apps WHERE id = $1", id).optional(db).await
    }

    pub async fn of_thread(db: &mut Connection, thread: &ThreadId) -> Result<Vec<Self>> {
        sql!("SELECT * FROM apps WHERE thread_id = $1 ORDER BY name", thread).all(db).await
    }

    /// The app whose run holds the thread.
    pub async fn running(edit: &mut Edit<'_>) -> Result<Option<Self>> {
        match edit.thread.running_app() {
            Some(id) => Self::load(&mut edit.tx, id).await,
            None => Ok(None),
        }
    }

    pub async fn save(&self, edit: &mut Edit<'_>) -> Result<()> {
        let statement = sql!(
            "INSERT INTO apps VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)
             ON CONFLICT (id) DO UPDATE SET manifest = $5, manifest_path = $6, state = $7,
             state_reason = $8, granted = $9, hosts = $10, failures = $11, next_run_at = $12,
             version_id = $13, updated_at = $15",
            self.id,
            self.thread_id,
            self.name,
            self.address,
            self.manifest,
            self.manifest_path,
            self.state,
            self.state_reason,
            self.granted,
            self.hosts,
            self.failures,
            self.next_run_at,
            self.version_id,
            self.created_at,
            self.updated_at,
        );
        statement.run(&mut edit.tx).await?;
        if let Some(time) = self.next_run_at {
            edit.tx.notify(Notice::SlotDue(time));
        }
        edit.announce_apps();
        Ok(())
    }

    /// Has the thread's time to live count from the next scheduled run, if there is one.
    pub fn keep_thread(&self, edit: &mut Edit<'_>) {
        let from = self.next_run_at.unwrap_or_default().max(edit.now);
        let until = from + Duration::from_secs(edit.thread.ttl_seconds.into());
        edit.thread.kept_until = edit.thread.kept_until.max(until);
    }

    pub fn endpoint(&self, name: &str) -> Result<&Endpoint> {
        self.manifest.0.endpoint(name).ok_or_else(|| {
            let known = Vec::from_iter(self.manifest.0.endpoints.iter().map(|it| &it.name));
            let problem =
                format!("must name one of the app's webhook or upload triggers: {known:?}.");
            ApiError::invalid("trigger", problem).into()
        })
    }

    pub fn url(&self, control: &Control) -> Option<String> {
        let origin = &control.options.apps_origin;
        self.version_id.as_ref().map(|_| format!("{origin}/{}/", self.address))
    }

    pub async fn view(&self, control: &Control, db: &mut Connection) -> Result<App> {
        let manifest = &self.manifest.0;
        let endpoint = |endpoint| self.endpoint_view(control, endpoint);
        Ok(App {
            id: self.id.clone(),
            thread_id: self.thread_id.clone(),
            name: self.name.clone(),
            description: manifest.description.clone(),
            instruction: manifest.instruction.clone(),
            state: self.state,
            state_reason: self.state_reason.clone(),
            url: self.url(control),
            has_assets: manifest.assets.is_some(),
            schedules: manifest.schedules.iter().map(Schedule::view).collect(),
            next_run_at: self.next_run_at.filter(|_| self.state == AppState::Active),
            endpoints: manifest.endpoints.iter().map(endpoint).collect(),
            granted: self.granted,
            hosts: self.hosts.0.clone(),
            secrets: secrets::of(db, self).await?,
            email: manifest.email.clone(),
            failures_in_a_row: self.failures,
            manifest_path: self.manifest_path.clone(),
            created_at: self.created_at,
            updated_at: self.updated_at,
        })
    }

    pub fn endpoint_view(&self, control: &Control, endpoint: &Endpoint) -> AppEndpoint {
        AppEndpoint {
            kind: endpoint.kind,
            name: endpoint.name.clone(),
            mode: endpoint.mode,
            url: intake::url(control, endpoint.kind, &self.id),
            dir: endpoint.fills_dir().then(|| endpoint.dir.to_string()),
            docs: endpoint.docs.clone(),
            schema: endpoint.schema.clone(),
            max_bytes: intake::max_bytes(control, endpoint),
        }
    }
}

impl Edit<'_> {
    pub(super) fn announce_apps(&mut self) {
        self.announce(StreamMessage::Apps { thread_id: self.thread.id.clone() });
    }
}
