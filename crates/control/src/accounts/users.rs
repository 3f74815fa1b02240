//! Makes users and their organizations. There is no open sign-up.

use ongoing_types::{ApiError, ErrorCode, Network, NewApiKey, OrgId, Role, Timestamp, UserId};

use super::{api_keys, caller::UserRow, links};
use crate::{
    Result, fields,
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
    let (email, org) = (check_email(&new.email)?, fields::name("--org", &new.org)?);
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
        set_password(&mut tx, &user.id, None).await?;
    }
    let key = NewApiKey {
        name: "Made by ongoing user add".to_owned(),
        read_only: false,
        expires_at: None,
    };
    let api_key = api_keys::issue(&mut tx, &user.id, key, now).await?.key.unwrap_or_default();
    let sign_in_token = links::issue(&mut tx, Some(&user.id), now).await?;
    tx.commit().await?;
    Ok(Access { user_id: user.id, api_key, sign_in_token })
}

/// The first user of an organization is its admin.
pub(super) async fn create(
    db: &mut Connection,
    email: &str,
    name: Option<String>,
    org: &str,
    now: Timestamp,
) -> Result<UserRow> {
    let (id, org_key): (UserId, _) = (new_id(), org.to_lowercase());
    let founding = sql!(
        "INSERT INTO orgs (id, name, name_key, network, created_at)
         VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
        new_id::<OrgId>(),
        org,
        org_key,
        Json(Network::default()),
        now,
    );
    let role = if founding.run(db).await? == 1 { Role::Admin } else { Role::Member };
    sql!(
        "INSERT INTO users (id, org_id, email, name, role, created_at)
         SELECT $1, id, $2, $3, $4, $5 FROM orgs WHERE name_key = $6",
        id,
        email,
        name.as_deref().or(email.split('@').next()),
        role,
        now,
        org_key,
    )
    .run(db)
    .await?;
    Ok(UserRow::by_id(db, &id).await?.ok_or(sqlx::Error::RowNotFound)?)
}

pub(super) async fn make_owner(db: &mut Connection, user: &UserId) -> Result<()> {
    sql!("UPDATE users SET is_owner = 0 WHERE is_owner = 1").run(db).await?;
    sql!("UPDATE users SET is_owner = 1, role = $1 WHERE id = $2", Role::Admin, user)
        .run(db)
        .await?;
    Ok(())
}

/// Also ends the user's sessions.
pub(super) async fn set_password(
    db: &mut Connection,
    user: &UserId,
    hash: Option<String>,
) -> Result<UserRow> {
    sql!(
        "UPDATE users SET password_hash = $1, session_generation = session_generation + 1 WHERE id = $2",
        hash,
        user,
    )
    .run(db)
    .await?;
    Ok(UserRow::by_id(db, user).await?.ok_or(sqlx::Error::RowNotFound)?)
}

pub(super) fn check_email(email: &str) -> Result<String> {
    let email = fields::name("email", email)?.to_lowercase();
    let well_formed = matches!(*email.split('@').collect::<Vec<_>>(), [name, host] if !name.is_empty() && !host.is_empty());
    if !well_formed || email.contains(|c: char| c.is_whitespace() || "<>,;\"".contains(c)) {
        return Err(ApiError::invalid("email", "must be an address like you@example.com.").into());
    }
    Ok(email)
}
