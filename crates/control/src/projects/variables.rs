//! A project's environment variables, plain and secret.

use ongoing_types::{ApiError, ErrorCode, NewVariable, Page, ProjectId, Variable};

use super::{manage, row};
use crate::{
    Caller, Control, Result, fields, idempotency, secrets,
    servers::Cache,
    store::{Connection, Flag, Store},
};

const MAX_VARIABLES: i64 = 100;

/// What the sandbox sets itself, to reach the model and the network.
const RESERVED: [&str; 6] =
    ["HOME", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "CODEX_HOME"];
const RESERVED_PREFIXES: [&str; 3] = ["ANTHROPIC_", "CLAUDE_", "ONGOING_"];

pub async fn list(control: &Control, caller: &Caller, id: &ProjectId) -> Result<Page<Variable>> {
    let mut db = control.store.read().await?;
    row::find(&mut db, caller, id).await?;
    let shown = |(name, secret, value): Stored| Variable {
        name,
        secret,
        value: (!secret).then_some(value),
    };
    Ok(stored(&mut db, id).await?.into_iter().map(shown).collect())
}

pub async fn set(
    control: &Control,
    caller: &Caller,
    id: &ProjectId,
    new: NewVariable,
) -> Result<Variable> {
    let (mut tx, project) = manage(control, caller, id).await?;
    crate::logins::require_own_or_none(&mut tx, caller, &project).await?;
    let NewVariable { name, value, secret } = check(new)?;
    let others =
        sql!("SELECT COUNT(*) FROM variables WHERE project_id = $1 AND name <> $2", id, name);
    if others.one::<(i64,)>(&mut tx).await?.0 >= MAX_VARIABLES {
        return Err(ErrorCode::TooLarge
            .because(format!("A project has at most {MAX_VARIABLES} variables. Remove one."))
            .into());
    }
    if secret {
        control.secrets.learn(caller.org(), &name, &value);
        tx.outdate(Cache::Secrets(caller.org().clone()));
    }
    let kept = if secret { control.store.vault.seal(id.as_str(), &value) } else { value.clone() };
    sql!(
        "INSERT INTO variables VALUES ($1, $2, $3, $4) ON CONFLICT (project_id, name) DO UPDATE SET secret = $3, value = $4",
        id, name, secret, kept,
    )
    .run(&mut tx)
    .await?;
    idempotency::commit(
        control,
        caller,
        tx,
        Variable { name, secret, value: (!secret).then_some(value) },
    )
    .await
}

pub async fn delete(control: &Control, caller: &Caller, id: &ProjectId, name: &str) -> Result<()> {
    let (mut tx, _) = manage(control, caller, id).await?;
    match sql!("DELETE FROM variables WHERE project_id = $1 AND name = $2", id, name)
        .run(&mut tx)
        .await?
    {
        0 => Err(ApiError::not_found("variable").into()),
        _ => tx.commit().await,
    }
}

/// The names and values for a sandbox. A secret that can no longer be unsealed is left out.
pub(crate) async fn environment(
    store: &Store,
    db: &mut Connection,
    id: &ProjectId,
) -> Result<Vec<(String, String)>> {
    let opened = |(name, secret, value): Stored| {
        Some((name, if secret { store.vault.unseal(id.as_str(), &value)? } else { value }))
    };
    let stored = stored(db, id).await?;
    // The scrubber has to know a secret before a sandbox can print it.
    store.catch_up(db).await?;
    Ok(stored.into_iter().filter_map(opened).collect())
}

type Stored = (String, bool, String);

async fn stored(db: &mut Connection, id: &ProjectId) -> Result<Vec<Stored>> {
    let rows: Vec<(_, Flag, _)> =
        sql!("SELECT name, secret, value FROM variables WHERE project_id = $1 ORDER BY name", id)
            .all(db)
            .await?;
    Ok(rows.into_iter().map(|(name, secret, value)| (name, secret.into(), value)).collect())
}

fn check(mut new: NewVariable) -> Result<NewVariable> {
    new.name = fields::name("name", &new.name)?;
    let (name, upper) = (&new.name, new.name.to_uppercase());
    let refusal = if name.starts_with(|c: char| c.is_ascii_digit())
        || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    {
        ApiError::invalid(
            "name",
            "may hold only letters, digits and `_`, and cannot start with a digit.",
        )
    } else if RESERVED.contains(&upper.as_str())
        || RESERVED_PREFIXES.iter().any(|prefix| upper.starts_with(prefix))
    {
        ApiError::invalid(
            "name",
            "is one that the sandbox or the agent's CLI uses itself. Choose another.",
        )
    } else {
        let check = if new.secret { secrets::check } else { secrets::check_text };
        return Ok(check(&new.value).map(|()| new)?);
    };
    Err(refusal.into())
}
