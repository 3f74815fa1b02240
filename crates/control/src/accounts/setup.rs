//! The first run: a one-time link creates the installation's owner.

use ongoing_types::{ApiError, ErrorCode, Installation, Me, NewOwner};

use super::{Visitor, caller::UserRow, links, passwords, sign_in, users};
use crate::{Control, Result, fields, store::Connection};

pub async fn installation(control: &Control) -> Result<Installation> {
    Ok(Installation {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        needs_owner: !has_owner(&mut *control.store.read().await?).await?,
        banner: control.options.banner.clone(),
    })
}

/// The token of a new first-run link, unless there is an owner.
pub async fn invite_owner(control: &Control) -> Result<Option<String>> {
    let mut tx = control.store.write().await?;
    if has_owner(&mut tx).await? {
        return Ok(None);
    }
    let token = links::issue(&mut tx, None, control.now()).await?;
    tx.commit().await?;
    Ok(Some(token))
}

pub async fn create_owner(control: &Control, visitor: &Visitor, owner: NewOwner) -> Result<Me> {
    let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
    let email = users::check_email("email", &owner.email)?;
    let name = given(owner.name).map(|name| fields::name("name", &name)).transpose()?;
    let org =
        fields::name("orgName", given(owner.org_name).as_deref().unwrap_or("My organization"))?;
    // Before the slow hash, which strangers could otherwise keep every sign-in waiting for.
    require_no_owner(&mut *control.store.read().await?).await?;
    let password_hash = passwords::hash("password", owner.password).await?;

    let mut tx = control.store.write().await?;
    require_no_owner(&mut tx).await?;
    if links::redeem(&mut tx, &owner.token, control.now()).await? != Some(None) {
        let message =
            "This link is not valid. Open the one that the server printed when it started.";
        return Err(ErrorCode::LinkExpired.because(message).at("token").into());
    }
    if UserRow::by_email(&mut tx, &email).await?.is_some() {
        let remedy = "has an account. Use another, or run `ongoing user add --owner` for this one.";
        return Err(ApiError::invalid("email", remedy).into());
    }
    let user = users::create(&mut tx, &email, name, &org, control.now()).await?;
    users::make_owner(&mut tx, &user.id).await?;
    let user = users::set_password(&mut tx, &user.id, Some(password_hash)).await?;
    sign_in::complete(control, tx, visitor, user, "create_owner", "link").await
}

async fn require_no_owner(db: &mut Connection) -> Result<()> {
    if has_owner(db).await? {
        let message = "This installation already has its owner. Sign in instead.";
        return Err(ErrorCode::LinkExpired.because(message).into());
    }
    Ok(())
}

async fn has_owner(db: &mut Connection) -> Result<bool> {
    sql!("SELECT 1 FROM users WHERE is_owner = 1 LIMIT 1").exists(db).await
}
