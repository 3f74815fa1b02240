//! An organization's own settings.

use ongoing_types::{ErrorCode, OrgId, Organization, OrganizationChange};

use crate::{
    Caller, Control, Result, fields, network,
    store::{Connection, Json},
};

pub async fn get(control: &Control, caller: &Caller) -> Result<Organization> {
    load(&mut *control.store.read().await?, caller.org()).await
}

pub async fn change(
    control: &Control,
    caller: &Caller,
    change: OrganizationChange,
) -> Result<Organization> {
    caller.require_admin("change the organization")?;
    let mut tx = control.store.write().await?;
    let Organization { name, network: before } = load(&mut tx, caller.org()).await?;
    let name = fields::name("name", &change.name.unwrap_or(name))?;
    let mut network = change.network.unwrap_or_else(|| before.clone());
    network::check(&mut network)?;

    let key = name.to_lowercase();
    if sql!("SELECT 1 FROM orgs WHERE name_key = $1 AND id <> $2", key, caller.org())
        .exists(&mut tx)
        .await?
    {
        return Err(ErrorCode::Conflict
            .because("That name is taken. Choose another.")
            .at("name")
            .into());
    }
    if network != before {
        network::changed(control, &mut tx, caller.org());
    }
    sql!(
        "UPDATE orgs SET name = $1, name_key = $2, network = $3 WHERE id = $4",
        name,
        key,
        Json(&network),
        caller.org()
    )
    .run(&mut tx)
    .await?;
    tx.commit().await?;
    Ok(Organization { name, network })
}

pub(crate) async fn load(db: &mut Connection, id: &OrgId) -> Result<Organization> {
    let (name, Json(network)) =
        sql!("SELECT name, network FROM orgs WHERE id = $1", id).one(db).await?;
    Ok(Organization { name, network })
}
