//! What a person may change about themselves.

use ongoing_types::{ApiError, Me, PasswordChange, ProfileChange};

use super::{
    Caller, access, api_keys,
    attempts::Attempt,
    caller::{Proof, UserRow},
    passwords, sign_in, users,
};
use crate::{Control, Result, fields};

pub async fn get(caller: &Caller) -> Result<Me> {
    Ok(caller.me.clone())
}

pub async fn change(control: &Control, caller: &Caller, change: ProfileChange) -> Result<Me> {
    let name = fields::name("name", &change.name)?;
    control
        .store
        .execute(sql!("UPDATE users SET name = $1 WHERE id = $2", name, caller.id()))
        .await?;
    Ok(Me { name, ..caller.me.clone() })
}

pub async fn change_password(
    control: &Control,
    caller: &Caller,
    change: PasswordChange,
) -> Result<()> {
    api_keys::require_lasting(caller)?;
    let user = UserRow::by_id(&mut *control.store.read().await?, caller.id()).await?;
    if let Some(hash) = user.and_then(|user| user.password_hash) {
        Attempt::Password.count(control, Some(&caller.me.email), None).await?;
        if !passwords::verify(change.current_password.unwrap_or_default(), Some(hash)).await? {
            return Err(
                ApiError::invalid("currentPassword", "is not your present password.").into()
            );
        }
        control.store.execute(Attempt::Password.forgive(&caller.me.email)).await?;
    }
    let hash = passwords::hash("newPassword", change.new_password).await?;

    let mut tx = control.store.write().await?;
    let user = users::set_password(&mut tx, caller.id(), Some(hash)).await?;
    if change.revoke_api_keys {
        api_keys::revoke_all(&mut tx, caller.id()).await?;
    }
    let Proof::Session(session) = &caller.proof else {
        access::changed(&mut tx);
        return tx.commit().await;
    };
    tx.commit().await?;
    access::changed_by_browser(control);
    sign_in::begin(control, session, &user).await
}
