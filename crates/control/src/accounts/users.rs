//! Makes users and their organizations. There is no open sign-up.

use ongoing_types::{
    ApiError, AuditEntry, ErrorCode, Network, NewApiKey, OrgId, Role, Timestamp, UserId,
};

use super::{api_keys, caller::UserRow, links};
use crate::{
    Result, audit, fields,
    store::{Connection, Json, Store},
    tokens::new_id,
};

/// What an operator asks for on the command line.
pub struct NewUser {
    pub email: String,
    pub org: String,
    /// Makes them the installation's owner, in place of the present one.
    pub owner: bool,
    /// Removes a forgotten password, so that they can set a new one.
    pub reset_password: bool,
}

pub struct Access {
    pub user_id: UserId,
    pub api_key: String,
    pub sign_in_token: String,
}

/// Gives a user a new key and link, after making them and their organization if need be.
pub async fn add(store: &Store, new: NewUser, now: Timestamp) -> Result<Access> {
    let (email, org) = (check_email("email", &new.email)?, fields::name("--org", &new.org)?);
    let mut tx = store.write().await?;
    let user = match UserRow::by_email(&mut tx, &email).await? {
        None => create(&mut tx, &email, None, &org, now).await?,
        Some(user) if user.org_name.to_lowercase() == org.to_lowercase() => user,
        Some(UserRow { org_name, .. }) => {
            let message = format!(
                "{email} belongs to “{org_name}”. Name that organization, or another address."
            );
            return Err(ErrorCode::Conflict.because(message).into());
        }
    };
    if new.owner {
        make_owner(&mut tx, &user.id).await?;
    }
    if new.reset_password {
        reset_password(&mut tx, &user.id, None).await?;
    }
    let key = NewApiKey {
        name: "Made by ongoing user add".to_owned(),
        read_only: false,
        expires_at: None,
    };
    let api_key = api_keys::issue(&mut tx, &user.id, key, now).await?.key.unwrap_or_default();
    let sign_in_token = links::issue(&mut tx, Some(&user.id), now).await?;
    let entry = AuditEntry {
        target_id: Some(user.id.to_string()),
        target_name: Some(email),
        fields: vec![
            audit::field("owner", new.owner),
            audit::field("resetPassword", new.reset_password),
        ],
        ..audit::entry(None, None, "Members", "add_user", now)
    };
    audit::insert(&mut tx, &user.org_id, &[entry]).await?;
    tx.commit().await?;
    Ok(Access { user_id: user.id, api_key, sign_in_token })
}

/// For work that was set going before its owner may have been removed.
pub(crate) async fn require_present(db: &mut Connection, id: &UserId) -> Result<()> {
    let user = UserRow::by_id(db, id).await?;
    user.map(drop).ok_or_else(|| ErrorCode::Forbidden.because("This member was removed.").into())
}

/// The first user of an organization is its admin.
pub(super) async fn create(
    db: &mut Connection,
    email: &str,
    name: Option<String>,
    org: &str,
    now: Timestamp,
) -> Result<UserRow> {
    let org = organization_named(db, org, now).await?;
    let has_members = sql!("SELECT 1 FROM users WHERE org_id = $1 LIMIT 1", org).exists(db).await?;
    join(db, &org, email, name, if has_members { Role::Member } else { Role::Admin }, now).await
}

/// It is made if it is new.
pub(super) async fn organization_named(
    db: &mut Connection,
    name: &str,
    now: Timestamp,
) -> Result<OrgId> {
    let key = name.to_lowercase();
    let founding = sql!(
        "INSERT INTO orgs (id, name, name_key, network, created_at)
         VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
        new_id::<OrgId>(),
        name,
        key,
        Json(Network::default()),
        now,
    );
    founding.run(db).await?;
    Ok(sql!("SELECT id FROM orgs WHERE name_key = $1", key).one::<(_,)>(db).await?.0)
}

/// For an address that no present user has. Someone who returns to their organization is the same
/// user again, with what is still theirs.
pub(super) async fn join(
    db: &mut Connection,
    org: &OrgId,
    email: &str,
    name: Option<String>,
    role: Role,
    now: Timestamp,
) -> Result<UserRow> {
    let freeing = sql!(
        "UPDATE users SET email = id || '@removed.invalid'
         WHERE email = $1 AND org_id <> $2 AND removed_at IS NOT NULL",
        email,
        org
    );
    freeing.run(db).await?;
    let joining = sql!(
        "INSERT INTO users (id, org_id, email, name, role, created_at) VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT (email) DO UPDATE SET name = $4, role = $5, removed_at = NULL
         WHERE users.removed_at IS NOT NULL RETURNING id",
        new_id::<UserId>(), org, email, name.as_deref().or(email.split('@').next()), role, now,
    );
    let (id,): (UserId,) = joining.one(db).await?;
    // A request that was under way as they were removed may have made them a key.
    forget_credentials(db, &id).await?;
    sql!("DELETE FROM invitations WHERE org_id = $1 AND email = $2", org, email).run(db).await?;
    Ok(UserRow::by_id(db, &id).await?.ok_or(sqlx::Error::RowNotFound)?)
}

pub(super) async fn has_admin(db: &mut Connection, org: &OrgId, besides: &UserId) -> Result<bool> {
    sql!(
        "SELECT 1 FROM users WHERE org_id = $1 AND role = $2 AND id <> $3 LIMIT 1",
        org,
        Role::Admin,
        besides
    )
    .exists(db)
    .await
}

pub(super) async fn make_owner(db: &mut Connection, user: &UserId) -> Result<()> {
    sql!("UPDATE users SET is_owner = 0 WHERE is_owner = 1").run(db).await?;
    sql!("UPDATE users SET is_owner = 1, role = $1 WHERE id = $2", Role::Admin, user)
        .run(db)
        .await?;
    // An admin may hold one, which would now give them the installation.
    sql!("DELETE FROM password_resets WHERE user_id = $1", user).run(db).await.map(drop)
}

/// Also ends the user's sessions, and the links that would sign them in or set another.
pub(super) async fn set_password(
    db: &mut Connection,
    user: &UserId,
    hash: Option<String>,
) -> Result<UserRow> {
    store_password(db, user, hash).await?;
    Ok(UserRow::by_id(db, user).await?.ok_or(sqlx::Error::RowNotFound)?)
}

/// The same for someone who has lost their way in, which may also be their account at a provider.
pub(super) async fn reset_password(
    db: &mut Connection,
    user: &UserId,
    hash: Option<String>,
) -> Result<UserRow> {
    delete_from(db, user, &["identities"]).await?;
    set_password(db, user, hash).await
}

/// Leaves the user no way in.
pub(super) async fn forget_credentials(db: &mut Connection, user: &UserId) -> Result<()> {
    delete_from(db, user, &["identities", "api_keys", "idempotent_answers"]).await?;
    store_password(db, user, None).await
}

pub(super) fn check_email(field: &str, email: &str) -> Result<String> {
    let email = fields::name(field, email)?.to_lowercase();
    let well_formed = matches!(*email.split('@').collect::<Vec<_>>(), [name, host] if !name.is_empty() && !host.is_empty());
    if !well_formed || email.contains(|c: char| c.is_whitespace() || "<>,;\"".contains(c)) {
        return Err(ApiError::invalid(field, "must be an address like you@example.com.").into());
    }
    Ok(email)
}

async fn store_password(db: &mut Connection, user: &UserId, hash: Option<String>) -> Result<()> {
    // The generation also ends a session that is only now being stored.
    let statement = sql!(
        "UPDATE users SET password_hash = $1, session_generation = session_generation + 1 WHERE id = $2",
        hash,
        user,
    );
    statement.run(db).await?;
    delete_from(db, user, &["sessions", "links", "password_resets"]).await
}

async fn delete_from(db: &mut Connection, user: &UserId, tables: &[&'static str]) -> Result<()> {
    for table in tables {
        sql!("DELETE FROM ").push(table).push_with(" WHERE user_id = ", user).run(db).await?;
    }
    Ok(())
}
