//! A sign-in under way. It lives only in its booth and in memory, so a restart calls it off.

use std::time::Duration;

use futures::FutureExt;
use ongoing_link::login::{LoginReport, LoginTask};
use ongoing_types::*;
use tokio::{
    sync::{mpsc, watch},
    time::timeout,
};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{LoginRow, threads};
use crate::{Control, Result, driver::Booth, fields::shorten, store::Json};

/// As long as a device code lasts.
const LIFETIME: Duration = Duration::from_secs(15 * 60);
/// After this a request answers with `pending`, and its client asks again.
const REQUEST_PATIENCE: Duration = Duration::from_secs(60);
const MAX_URL_BYTES: usize = 4 * 1024;
const NAME_CHARS: usize = 200;
const CAUSE_CHARS: usize = 1_000;

/// Dropping it calls the sign-in off.
pub struct Attempt {
    stage: watch::Receiver<Stage>,
    codes: mpsc::Sender<String>,
    expires_at: Timestamp,
    _alive: DropGuard,
}

#[derive(Clone)]
enum Stage {
    Starting,
    Waiting { url: String, user_code: Option<String> },
    Failed(ApiError),
}

pub async fn begin(control: &Control, login: LoginRow) -> Result<()> {
    let stage = {
        let mut attempts = control.logins.attempts.lock();
        let running =
            attempts.get(&login.id).filter(|it| !matches!(*it.stage.borrow(), Stage::Failed(_)));
        match running {
            Some(attempt) => attempt.stage.clone(),
            None => {
                let (id, attempt) = (login.id.clone(), Attempt::start(control, login));
                let stage = attempt.stage.clone();
                attempts.insert(id, attempt);
                stage
            }
        }
    };
    wait_while(stage, |stage| matches!(stage, Stage::Starting)).await
}

pub async fn enter_code(control: &Control, login: &LoginRow, code: String) -> Result<()> {
    let stage = {
        let attempts = control.logins.attempts.lock();
        let wants_code =
            |it: &&Attempt| matches!(*it.stage.borrow(), Stage::Waiting { user_code: None, .. });
        let attempt = attempts.get(&login.id).filter(wants_code).ok_or_else(|| {
            ErrorCode::Conflict.because(match login.agent {
                Agent::Claude => "No sign-in waits for a code. Start one first.",
                Agent::Codex => {
                    "ChatGPT gives no code back. Enter `userCode` on the page at `url`."
                }
            })
        })?;
        // A second code changes nothing, since the first ends the sign-in either way.
        _ = attempt.codes.try_send(code);
        attempt.stage.clone()
    };
    wait_while(stage, |stage| matches!(stage, Stage::Waiting { .. })).await
}

impl Attempt {
    pub fn describe(&self, login: &mut Login) {
        match self.stage.borrow().clone() {
            Stage::Failed(error) => return login.error = Some(error.message),
            Stage::Starting => {}
            Stage::Waiting { url, user_code } => {
                (login.url, login.user_code) = (Some(url), user_code)
            }
        }
        (login.status, login.expires_at) = (LoginStatus::Pending, Some(self.expires_at));
    }

    fn start(control: &Control, login: LoginRow) -> Self {
        let (progress, stage) = watch::channel(Stage::Starting);
        let (codes, entered) = mpsc::channel(1);
        let (called_off, expires_at) = (CancellationToken::new(), control.now() + LIFETIME);
        let owned = control.clone();
        control.spawn(
            called_off
                .clone()
                .run_until_cancelled_owned(async move {
                    let outcome = tokio::select! {
                        outcome = attend(&owned, &login, &progress, entered) => outcome,
                        () = owned.options.clock.sleep_until(expires_at) => {
                            Err(failed(login.agent, "It was not confirmed in time.").into())
                        }
                    };
                    match outcome {
                        Ok(()) => drop(owned.logins.attempts.lock().remove(&login.id)),
                        Err(error) => drop(progress.send_replace(Stage::Failed(error.0))),
                    }
                })
                .map(drop),
        );
        Self { stage, codes, expires_at, _alive: called_off.drop_guard() }
    }
}

/// A sign-in that has succeeded has no more stages.
async fn wait_while(mut stage: watch::Receiver<Stage>, is_it: fn(&Stage) -> bool) -> Result<()> {
    _ = timeout(REQUEST_PATIENCE, stage.wait_for(|stage| !is_it(stage))).await;
    match &*stage.borrow() {
        Stage::Failed(error) => Err(error.clone().into()),
        _ => Ok(()),
    }
}

async fn attend(
    control: &Control,
    login: &LoginRow,
    progress: &watch::Sender<Stage>,
    mut codes: mpsc::Receiver<String>,
) -> Result<()> {
    let mut booth = Booth::open(control, login).await?;
    booth.send(LoginTask::SignIn(login.agent));
    loop {
        let report = tokio::select! {
            report = booth.next() => report,
            Some(code) = codes.recv() => {
                booth.send(LoginTask::Code(code));
                codes.close();
                continue;
            }
        };
        match report {
            LoginReport::Prompt { url, user_code }
                if url.starts_with("https://") && url.len() <= MAX_URL_BYTES =>
            {
                progress.send_replace(Stage::Waiting { url, user_code: brief(user_code) });
            }
            LoginReport::SignedIn { account, models } => {
                return record(control, login, account, &models).await;
            }
            LoginReport::Failed(cause) => return Err(failed(login.agent, &cause).into()),
            _ => return Err(failed(login.agent, "The CLI named no page to confirm it on.").into()),
        }
    }
}

/// Stores that the person is signed in, and lets the work go that waited for it.
async fn record(
    control: &Control,
    login: &LoginRow,
    VendorAccount { email, plan }: VendorAccount,
    models: &[Model],
) -> Result<()> {
    let mut tx = control.store.write().await?;
    let statement = sql!(
        "UPDATE logins SET signed_in_at = $2, lapsed = 0, account = $3 WHERE id = $1",
        login.id,
        control.now(),
        Json(VendorAccount { email: brief(email), plan: brief(plan) }),
    );
    statement.run(&mut tx).await?;
    login.store_models(&mut tx, models).await?;
    threads::release(control, tx, &login.id).await?.commit().await
}

fn brief(text: Option<String>) -> Option<String> {
    text.map(|text| shorten(&text, NAME_CHARS))
}

fn failed(agent: Agent, cause: &str) -> ApiError {
    let (name, cause) = (agent.subscription(), shorten(cause, CAUSE_CHARS));
    ErrorCode::SignInFailed.because(format!("The sign-in to {name} did not finish. {cause}"))
}
