//! The threads that run on a login.
//!
//! Whoever can run code beside a login can read it. So they are only ever ephemeral or in their
//! owner's personal project, where nobody else acts.

use ongoing_types::*;

use super::{Key, LoginRow, require_offered};
use crate::{
    Caller, Control, Result, providers,
    store::{Connection, Tx},
    threads::{self, Edit, ThreadRow},
};

const MAX_DEPENDENTS: u32 = 200;

/// The provider and agent that a request means, when it may name a subscription or leave either out.
pub(crate) async fn or_provider(
    control: &Control,
    db: &mut Connection,
    caller: &Caller,
    id: Option<&ProviderId>,
    agent: Option<Agent>,
) -> Result<(ProviderId, Agent)> {
    let refusal = match id {
        Some(id) if id.is_subscription() => {
            require_offered(control).map_err(|error| error.0.at("providerId"))?;
            None
        }
        _ => match providers::choose(db, caller, id, agent).await {
            Ok((provider, agent)) => return Ok((provider.id, agent)),
            Err(error) if id.is_none() && control.options.subscriptions => Some(error),
            Err(error) => return Err(error),
        },
    };
    let query = sql!(
        "SELECT agent FROM logins WHERE user_id = $1 AND signed_in_at IS NOT NULL ORDER BY agent",
        caller.id()
    );
    let mut connected = query.all::<(Agent,)>(db).await?.into_iter().map(|(agent,)| agent);
    let agent = match (connected.find(|it| agent.is_none_or(|agent| agent == *it)), refusal) {
        (Some(agent), _) => agent,
        (None, None) => agent.unwrap_or(Agent::Claude),
        (None, Some(refusal)) => return Err(refusal),
    };
    Ok((ProviderId::subscription(), agent))
}

pub(crate) async fn check_place(
    db: &mut Connection,
    thread: &ThreadRow,
    field: &str,
) -> Result<()> {
    let shared = sql!(
        "SELECT 1 FROM projects WHERE id = $1 AND (team = 1 OR owner_id <> $2)",
        thread.project_id,
        thread.owner_id
    );
    if thread.subscription().is_some() && shared.exists(db).await? {
        let problem = "would put a subscription in a team's project, where others could read its \
                       login. Use a personal project, an ephemeral thread or a gateway provider.";
        return Err(ApiError::invalid(field, problem).into());
    }
    Ok(())
}

/// For a project that is about to become the team's.
pub(crate) async fn require_none_in(db: &mut Connection, project: &ProjectId) -> Result<()> {
    let query = sql!(
        "SELECT title FROM threads WHERE project_id = $1 AND provider_id = $2 AND state <> 'ended' LIMIT 1",
        project,
        ProviderId::subscription(),
    );
    let Some((title,)) = query.optional::<(String,)>(db).await? else { return Ok(()) };
    let message = format!(
        "The thread “{title}” runs on a personal subscription, whose login the team could then \
         read. First end every such thread, or move it to a gateway provider."
    );
    Err(ErrorCode::Conflict.because(message).at("team").into())
}

/// For a change to what runs in a project, by which an admin could read its owner's login.
pub(crate) async fn require_own_or_none(
    db: &mut Connection,
    caller: &Caller,
    project: &Project,
) -> Result<()> {
    let login = sql!(
        "SELECT 1 FROM logins WHERE user_id = $1
         UNION SELECT 1 FROM threads WHERE project_id = $2 AND provider_id = $3",
        project.owner_id,
        project.id,
        ProviderId::subscription()
    );
    if project.team || project.owner_id == *caller.id() || !login.exists(db).await? {
        return Ok(());
    }
    let message = "This project's owner has a subscription's login in its sandboxes, so only they \
                   change its image, variables, instructions and trust.";
    Err(ErrorCode::Forbidden.because(message).into())
}

/// Also while its owner is signed out, so that a sign-in needs no new sandbox. A visit gets none.
pub(crate) async fn to_mount(control: &Control, thread: &ThreadRow) -> Result<Option<LoginId>> {
    if thread.subscription().is_none() || !thread.is_awake() {
        return Ok(None);
    }
    Ok(Some(LoginRow::ensure(control, &Key::of(thread)).await?.id))
}

/// Never so for a thread on a gateway provider.
pub(crate) async fn is_signed_out(edit: &mut Edit<'_>) -> Result<bool> {
    Ok(edit.thread.subscription().is_some()
        && !login_of(edit).await?.is_some_and(|login| login.is_signed_in()))
}

pub(crate) async fn hold_if_signed_out(edit: &mut Edit<'_>) -> Result<()> {
    if edit.thread.waiting_messages > 0 && is_signed_out(edit).await? {
        edit.hold_for_sign_in();
    }
    Ok(())
}

/// The thread's CLI was refused for good, and every other would be too.
pub(crate) async fn mark_lapsed(edit: &mut Edit<'_>) -> Result<()> {
    let id = login_of(edit).await?.map(|login| login.id);
    sql!("UPDATE logins SET lapsed = 1 WHERE id = $1", id).run(&mut edit.tx).await.map(drop)
}

pub(crate) async fn remember_models(edit: &mut Edit<'_>, models: &[Model]) -> Result<()> {
    match login_of(edit).await? {
        Some(login) => login.store_models(&mut edit.tx, models).await,
        None => Ok(()),
    }
}

/// Lets the work go that waits for this login.
pub(super) async fn release(control: &Control, mut tx: Tx, login: &LoginId) -> Result<Tx> {
    let query = sql!(
        "SELECT threads.* FROM threads JOIN logins
           ON owner_id = user_id AND threads.agent = logins.agent AND threads.region_id = logins.region_id
         WHERE logins.id = $1 AND provider_id = 'subscription' AND hold <> 'null'",
        login,
    );
    let held: Vec<ThreadRow> = query.all(&mut tx).await?;
    for thread in held.into_iter().filter(|thread| thread.continues_at().is_none()) {
        let mut edit = Edit::new(control, tx, thread);
        edit.lift_hold()?;
        (tx, _) = edit.finish().await?;
    }
    Ok(tx)
}

pub(super) async fn stop_all(
    control: &Control,
    mut tx: Tx,
    user: &UserId,
    agent: Agent,
) -> Result<Tx> {
    let query = sql!(
        "SELECT * FROM threads WHERE owner_id = $1 AND agent = $2 AND provider_id = 'subscription'
         AND (state IN ('starting', 'live') OR waiting_messages > 0)",
        user,
        agent,
    );
    for thread in query.all::<ThreadRow>(&mut tx).await? {
        if thread.spare {
            threads::erase(control, &mut tx, &thread).await?;
        } else {
            let mut edit = Edit::new(control, tx, thread);
            edit.sign_out().await?;
            (tx, _) = edit.finish().await?;
        }
    }
    Ok(tx)
}

/// What a sign-out would leave without a model.
pub(super) async fn dependents(db: &mut Connection, key: &Key) -> Result<Vec<DependentThread>> {
    let query = sql!(
        "SELECT latest.id, title, apps.name FROM (
             SELECT id, title, active_at FROM threads
             WHERE owner_id = $1 AND spare = 0 AND agent = $2 AND provider_id = 'subscription'
             AND state <> 'ended' ORDER BY active_at DESC LIMIT $3
         ) AS latest LEFT JOIN apps ON apps.thread_id = latest.id
         ORDER BY active_at DESC, latest.id, apps.name",
        key.user,
        key.agent,
        MAX_DEPENDENTS,
    );
    let rows: Vec<(ThreadId, String, Option<String>)> = query.all(db).await?;
    let thread = |rows: &[(ThreadId, String, Option<String>)]| DependentThread {
        id: rows[0].0.clone(),
        title: rows[0].1.clone(),
        apps: rows.iter().filter_map(|(.., app)| app.clone()).collect(),
    };
    Ok(rows.chunk_by(|a, b| a.0 == b.0).map(thread).collect())
}

async fn login_of(edit: &mut Edit<'_>) -> Result<Option<LoginRow>> {
    LoginRow::find(&mut edit.tx, &Key::of(&edit.thread)).await
}
