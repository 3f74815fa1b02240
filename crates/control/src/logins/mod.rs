//! A person's own subscription. The CLI signs in and keeps the login, on a volume of its own. The
//! server knows only that there is one.

mod attempt;
mod codes;
mod removal;
mod row;
mod threads;

use ongoing_types::*;
use tokio::sync::watch;

use attempt::Attempt;
pub(crate) use removal::{give_up_all, remove_given_up};
pub(crate) use row::LoginRow;
pub(crate) use threads::*;

use crate::{
    Caller, Control, Result, alarm::Alarm, idempotency, store::Connection, threads::ThreadRow,
};

const MAX_CODE_BYTES: usize = 2 * 1024;

#[derive(Default)]
pub(crate) struct State {
    pub codes: codes::Codes,
    changes: watch::Sender<()>,
    removals: Alarm,
}

impl State {
    pub fn note_change(&self) {
        self.changes.send_replace(());
        self.removals.set(Timestamp::default());
    }
}

/// Which login a request means.
pub enum Subject {
    /// The caller's.
    Own(Agent, LoginPlace),
    /// The one that this thread runs on.
    Thread(ThreadId),
}

/// A person has one login for each vendor, and a volume cannot leave its region.
#[derive(Clone)]
pub(crate) struct Key {
    user: UserId,
    agent: Agent,
    region: String,
}

/// With subscriptions turned off, only the logins that are left to sign out of.
pub async fn list(control: &Control, caller: &Caller) -> Result<Page<LoginSummary>> {
    let db = &mut *control.store.read().await?;
    let mut logins = Vec::new();
    for region in &control.options.regions {
        for &agent in Agent::ALL {
            let key = Key { user: caller.id().clone(), agent, region: region.id.clone() };
            let status = describe(control, db, &key).await?.status;
            logins.push(LoginSummary { agent, region_id: key.region, status });
        }
    }
    logins.retain(|login| control.options.subscriptions || login.status.is_connected());
    Ok(logins.into_iter().collect())
}

pub async fn get(control: &Control, caller: &Caller, subject: Subject) -> Result<Login> {
    let db = &mut *control.store.read().await?;
    let key = match subject {
        Subject::Own(agent, place) => Key::own(control, caller, agent, &place)?,
        Subject::Thread(id) => match ThreadRow::find(db, caller, &id).await? {
            thread if thread.subscription().is_some() => Key::of(&thread),
            thread => return Ok(bare(thread.agent, LoginStatus::NotRequired)),
        },
    };
    let login = describe(control, db, &key).await?;
    if key.user != *caller.id() {
        return Ok(bare(login.agent, login.status));
    }
    Ok(Login { threads: dependents(db, &key).await?, ..login })
}

/// Answers once the CLI has said where to confirm. A sign-in that is under way is joined.
pub async fn begin(control: &Control, caller: &Caller, subject: Subject) -> Result<Login> {
    let key = Key::to_change(control, caller, subject).await?;
    require_offered(control)?;
    let login = LoginRow::ensure(control, &key).await?;
    if !login.is_signed_in() {
        attempt::begin(control, login).await?;
    }
    answer(control, caller, &key).await
}

/// Answers once the vendor has taken the code, or refused it.
pub async fn enter_code(
    control: &Control,
    caller: &Caller,
    subject: Subject,
    LoginCode { code }: LoginCode,
) -> Result<Login> {
    let key = Key::to_change(control, caller, subject).await?;
    let code = code.trim();
    if !(1..=MAX_CODE_BYTES).contains(&code.len()) || !code.bytes().all(|it| it.is_ascii_graphic())
    {
        let problem = "is not one that the vendor's page shows. Copy it again, all of it.";
        return Err(ApiError::invalid("code", problem).into());
    }
    let login = LoginRow::ensure(control, &key).await?;
    if !login.is_signed_in() {
        attempt::enter_code(control, &login, code.to_owned()).await?;
    }
    answer(control, caller, &key).await
}

/// In every region.
pub async fn sign_out(control: &Control, caller: &Caller, subject: Subject) -> Result<()> {
    let Key { user, agent, .. } = Key::to_change(control, caller, subject).await?;
    let tx = control.store.write().await?;
    removal::give_up(control, tx, &user, agent).await?.commit().await
}

pub(crate) fn require_offered(control: &Control) -> Result<()> {
    let message = "The operator has turned personal subscriptions off. Use a gateway provider.";
    let refusal = || ErrorCode::Forbidden.because(message).into();
    control.options.subscriptions.then_some(()).ok_or_else(refusal)
}

/// As the account's CLI last listed them.
pub(crate) async fn models(
    db: &mut Connection,
    caller: &Caller,
    agent: Agent,
) -> Result<Page<Model>> {
    let logins = LoginRow::everywhere(db, caller.id(), agent).await?;
    let latest = logins.into_iter().max_by_key(|login| login.signed_in_at);
    Ok(latest.into_iter().flat_map(|login| login.models.0).collect())
}

impl Key {
    fn of(thread: &ThreadRow) -> Self {
        Self {
            user: thread.owner_id.clone(),
            agent: thread.agent,
            region: thread.region_id.clone(),
        }
    }

    fn own(control: &Control, caller: &Caller, agent: Agent, place: &LoginPlace) -> Result<Self> {
        let region = control.region(place.region_id.as_deref())?.id.clone();
        Ok(Self { user: caller.id().clone(), agent, region })
    }

    async fn to_change(control: &Control, caller: &Caller, subject: Subject) -> Result<Self> {
        let thread = match subject {
            Subject::Own(agent, place) => return Self::own(control, caller, agent, &place),
            Subject::Thread(id) => {
                ThreadRow::find(&mut *control.store.read().await?, caller, &id).await?
            }
        };
        if thread.owner_id != *caller.id() {
            let message = "Only a thread's owner signs in or out there. Start one of your own.";
            return Err(ErrorCode::Forbidden.because(message).into());
        }
        if thread.subscription().is_none() {
            let message = "This thread is on a gateway provider, which needs no sign-in. To use \
                           your own plan, set its `providerId` to `subscription`.";
            return Err(ErrorCode::Conflict.because(message).into());
        }
        Ok(Self::of(&thread))
    }
}

async fn answer(control: &Control, caller: &Caller, key: &Key) -> Result<Login> {
    let mut db = control.store.read().await?;
    let login = describe(control, &mut db, key).await?;
    let login = Login { threads: dependents(&mut db, key).await?, ..login };
    drop(db);
    idempotency::remember(control, caller, login).await
}

async fn describe(control: &Control, db: &mut Connection, key: &Key) -> Result<Login> {
    let mut login = bare(key.agent, LoginStatus::SignedOut);
    let Some(row) = LoginRow::find(db, key).await? else { return Ok(login) };
    login.status = row.status();
    if let Some(attempt) = Attempt::of(control, db, &row.id).await? {
        attempt.describe(&mut login);
    }
    Ok(Login { account: row.account.0, ..login })
}

fn bare(agent: Agent, status: LoginStatus) -> Login {
    Login {
        agent,
        status,
        account: None,
        url: None,
        user_code: None,
        expires_at: None,
        error: None,
        threads: Vec::new(),
    }
}
