//! A sign-in under way. One server attends to its booth, and any answers for it from its row. It is
//! called off when that row or that server goes.

use std::time::Duration;

use ongoing_link::login::{LoginReport, LoginTask};
use ongoing_types::*;
use serde::{Deserialize, Serialize};
use tokio::{
    sync::mpsc,
    time::{Instant, timeout},
};

use super::{LoginRow, codes, threads};
use crate::{
    Control, Result,
    driver::Booth,
    fields::shorten,
    servers::Notice,
    store::{Connection, Json},
    tokens,
};

/// As long as a device code lasts.
const LIFETIME: Duration = Duration::from_secs(15 * 60);
/// After this a request answers with `pending`, and its client asks again.
const REQUEST_PATIENCE: Duration = Duration::from_secs(60);
/// No notice tells of a server's death, or of the database's return.
const LOOK_EVERY: Duration = Duration::from_secs(2);
const MAX_URL_BYTES: usize = 4 * 1024;
const NAME_CHARS: usize = 200;
const CAUSE_CHARS: usize = 1_000;

pub struct Attempt {
    id: String,
    /// The one that attends it.
    server: String,
    stage: Stage,
    expires_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
enum Stage {
    Starting,
    Waiting { url: String, user_code: Option<String> },
    Failed(ApiError),
}

pub async fn begin(control: &Control, login: LoginRow) -> Result<()> {
    let mut tx = control.store.write().await?;
    let latest = Attempt::of(control, &mut tx, &login.id).await?;
    let login_id = login.id.clone();
    if latest.is_none_or(|it| matches!(it.stage, Stage::Failed(_))) {
        let (id, expires_at) = (tokens::random_text::<12>(), control.now() + LIFETIME);
        sql!("DELETE FROM login_attempts WHERE login_id = $1", login.id).run(&mut tx).await?;
        let statement = sql!(
            "INSERT INTO login_attempts VALUES ($1, $2, $3, $4, $5)",
            login.id,
            id,
            control.server_id(),
            Stage::Starting.sealed(control, &id),
            expires_at
        );
        statement.run(&mut tx).await?;
        let attendant = Attendant { control: control.clone(), login, id, expires_at };
        tx.after_commit(move || attendant.control.clone().spawn(attendant.run()));
    }
    tx.commit().await?;
    wait_while(control, &login_id, |stage| matches!(stage, Stage::Starting)).await
}

pub async fn enter_code(control: &Control, login: &LoginRow, code: String) -> Result<()> {
    let mut db = control.store.read().await?;
    let wants_code = |it: &Attempt| matches!(it.stage, Stage::Waiting { user_code: None, .. });
    let attempt = Attempt::of(control, &mut db, &login.id).await?.filter(wants_code);
    drop(db);
    let Attempt { id, server, .. } = attempt.ok_or_else(|| {
        ErrorCode::Conflict.because(match login.agent {
            Agent::Claude => "No sign-in waits for a code. Start one first.",
            Agent::Codex => "ChatGPT gives no code back. Enter `userCode` on the page at `url`.",
        })
    })?;
    codes::deliver(control, &server, id, code).await?;
    wait_while(control, &login.id, |stage| matches!(stage, Stage::Waiting { .. })).await
}

impl Attempt {
    pub async fn of(
        control: &Control,
        db: &mut Connection,
        login: &LoginId,
    ) -> Result<Option<Self>> {
        let query = sql!(
            "SELECT id, server_id, sealed_stage, expires_at FROM login_attempts
             WHERE login_id = $1 AND (server_id = $2 OR server_id IN (SELECT id FROM servers))",
            login,
            control.server_id()
        );
        let row: Option<(String, String, String, Timestamp)> = query.optional(db).await?;
        Ok(row.and_then(|(id, server, sealed, expires_at)| {
            let stage = control.store.vault.unseal_json(&id, &sealed)?;
            Some(Self { id, server, stage, expires_at })
        }))
    }

    pub fn describe(self, login: &mut Login) {
        match self.stage {
            Stage::Failed(error) => return login.error = Some(error.message),
            Stage::Starting => {}
            Stage::Waiting { url, user_code } => {
                (login.url, login.user_code) = (Some(url), user_code)
            }
        }
        (login.status, login.expires_at) = (LoginStatus::Pending, Some(self.expires_at));
    }
}

impl Stage {
    fn sealed(&self, control: &Control, id: &str) -> String {
        control.store.vault.seal_json(id, self)
    }
}

/// A sign-in that has succeeded has no more stages.
async fn wait_while(control: &Control, login: &LoginId, is_it: fn(&Stage) -> bool) -> Result<()> {
    let (mut changes, started) = (control.logins.changes.subscribe(), Instant::now());
    loop {
        let attempt = Attempt::of(control, &mut *control.store.read().await?, login).await?;
        match attempt.map(|it| it.stage) {
            Some(Stage::Failed(error)) => return Err(error.into()),
            Some(stage) if is_it(&stage) && started.elapsed() < REQUEST_PATIENCE => {}
            _ => return Ok(()),
        }
        _ = timeout(LOOK_EVERY, changes.changed()).await;
    }
}

/// The task that has the booth.
struct Attendant {
    control: Control,
    login: LoginRow,
    id: String,
    expires_at: Timestamp,
}

impl Attendant {
    async fn run(self) {
        let codes = &self.control.logins.codes;
        let outcome = tokio::select! {
            outcome = self.attend(codes.expect(&self.id)) => outcome,
            () = self.until_over() => Ok(()),
            () = self.control.options.clock.sleep_until(self.expires_at) => {
                Err(failed(self.login.agent, "It was not confirmed in time.").into())
            }
        };
        codes.forget(&self.id);
        // Otherwise the row would be pending for ever.
        while let Err(error) = &outcome
            && self.reach(Stage::Failed(error.0.clone())).await.is_err()
        {
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    /// Returns once the sign-in has succeeded or is called off.
    async fn until_over(&self) {
        let (control, mut changes) = (&self.control, self.control.logins.changes.subscribe());
        loop {
            let read = async {
                Attempt::of(control, &mut *control.store.read().await?, &self.login.id).await
            };
            if read.await.is_ok_and(|latest| latest.is_none_or(|it| it.id != self.id)) {
                return;
            }
            _ = timeout(LOOK_EVERY, changes.changed()).await;
        }
    }

    async fn attend(&self, mut codes: mpsc::Receiver<String>) -> Result<()> {
        let (agent, mut booth) = (self.login.agent, Booth::open(&self.control, &self.login).await?);
        booth.send(LoginTask::SignIn(agent));
        loop {
            let report = tokio::select! {
                report = booth.next() => report,
                Some(code) = codes.recv() => {
                    booth.send(LoginTask::Code(code));
                    continue;
                }
            };
            match report {
                LoginReport::Prompt { url, user_code }
                    if url.starts_with("https://") && url.len() <= MAX_URL_BYTES =>
                {
                    self.reach(Stage::Waiting { url, user_code: brief(user_code) }).await?;
                }
                LoginReport::SignedIn { account, models } => {
                    return self.record(account, &models).await;
                }
                LoginReport::Failed(cause) => return Err(failed(agent, &cause).into()),
                _ => return Err(failed(agent, "The CLI named no page to confirm it on.").into()),
            }
        }
    }

    async fn reach(&self, stage: Stage) -> Result<()> {
        let statement = sql!(
            "UPDATE login_attempts SET sealed_stage = $2 WHERE id = $1",
            self.id,
            stage.sealed(&self.control, &self.id)
        );
        let mut tx = self.control.store.write().await?;
        statement.run(&mut tx).await?;
        tx.notify(Notice::LoginChanged);
        tx.commit().await
    }

    /// Stores that the person is signed in, and lets the work go that waited for it.
    async fn record(
        &self,
        VendorAccount { email, plan }: VendorAccount,
        models: &[Model],
    ) -> Result<()> {
        let Self { control, login, id, .. } = self;
        let mut tx = control.store.write().await?;
        let statement = sql!(
            "UPDATE logins SET signed_in_at = $2, lapsed = 0, account = $3 WHERE id = $1",
            login.id,
            control.now(),
            Json(VendorAccount { email: brief(email), plan: brief(plan) }),
        );
        statement.run(&mut tx).await?;
        login.store_models(&mut tx, models).await?;
        sql!("DELETE FROM login_attempts WHERE id = $1", id).run(&mut tx).await?;
        tx.notify(Notice::LoginChanged);
        threads::release(control, tx, &login.id).await?.commit().await
    }
}

fn brief(text: Option<String>) -> Option<String> {
    text.map(|text| shorten(&text, NAME_CHARS))
}

fn failed(agent: Agent, cause: &str) -> ApiError {
    let (name, cause) = (agent.subscription(), shorten(cause, CAUSE_CHARS));
    ErrorCode::SignInFailed.because(format!("The sign-in to {name} did not finish. {cause}"))
}
