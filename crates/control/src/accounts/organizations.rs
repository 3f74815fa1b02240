//! All the installation's organizations, which its owner founds and gives their plans. That shows
//! the owner nothing of what they hold.

use ongoing_types::*;

use super::{Caller, invitations, users};
use crate::{Control, Result, fields, idempotency, mail, store::Connection};

const MANAGE: &str = "manage organizations and their plans";

pub async fn list(control: &Control, caller: &Caller) -> Result<Page<OrganizationSummary>> {
    caller.require_owner(MANAGE)?;
    Ok(all(&mut *control.store.read().await?).await?.into_iter().collect())
}

pub async fn found(
    control: &Control,
    caller: &Caller,
    new: NewOrganization,
) -> Result<FoundedOrganization> {
    caller.require_owner(MANAGE)?;
    let name = fields::name("name", &new.name)?;
    let email = users::check_email("adminEmail", &new.admin_email)?;
    let delivers = mail::settings::delivers(&control.store).await?;

    let mut tx = control.store.write().await?;
    let id = users::organization_named(&mut tx, &name, control.now()).await?;
    if sql!("SELECT 1 FROM users WHERE org_id = $1 LIMIT 1", id).exists(&mut tx).await? {
        return Err(ErrorCode::Conflict
            .because("That name is taken. Choose another.")
            .at("name")
            .into());
    }
    if let Some(plan) = new.plan {
        set_plan(&mut tx, &id, plan).await?;
    }
    sql!("DELETE FROM invitations WHERE org_id = $1", id).run(&mut tx).await?;
    let first = NewInvitation { email, role: Some(Role::Admin), expires_at: None, mail: None };
    let link = invitations::issue(control, &mut tx, caller, (&id, &name), first).await?;
    let invitation = InvitationLink { mailed: delivers, ..link };
    idempotency::commit(control, caller, tx, FoundedOrganization { id, name, invitation }).await
}

pub async fn change_plan(
    control: &Control,
    caller: &Caller,
    id: &OrgId,
    change: PlanChange,
) -> Result<OrganizationSummary> {
    caller.require_owner(MANAGE)?;
    let mut tx = control.store.write().await?;
    set_plan(&mut tx, id, change.plan).await?;
    let changed = all(&mut tx).await?.into_iter().find(|org| org.id == *id);
    let message = "There is no such organization. Check the id.";
    let changed = changed.ok_or_else(|| ErrorCode::NotFound.because(message))?;
    tx.commit().await?;
    Ok(changed)
}

async fn set_plan(db: &mut Connection, id: &OrgId, plan: Plan) -> Result<()> {
    sql!("UPDATE orgs SET plan = $1 WHERE id = $2", plan.as_str(), id).run(db).await.map(drop)
}

async fn all(db: &mut Connection) -> Result<Vec<OrganizationSummary>> {
    let query =
        sql!("SELECT org_id, email FROM users WHERE role = $1 ORDER BY created_at", Role::Admin);
    let admins: Vec<(OrgId, String)> = query.all(db).await?;
    let query = sql!(
        "SELECT id, name, plan, (SELECT COUNT(*) FROM users WHERE org_id = orgs.id AND removed_at IS NULL), created_at
         FROM orgs ORDER BY name_key"
    );
    let summary = |(id, name, plan, members, created_at): (OrgId, _, _, i64, _)| {
        let admins = admins.iter().filter(|(org, _)| *org == id).map(|(_, email)| email.clone());
        OrganizationSummary {
            admins: admins.collect(),
            id,
            name,
            plan,
            members: members as u32,
            created_at,
        }
    };
    Ok(query.all(db).await?.into_iter().map(summary).collect())
}
