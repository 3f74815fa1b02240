//! An organization's members. It always has an admin, and nobody manages the installation's owner.

use ongoing_types::{
    ApiError, ErrorCode, Member, MemberChange, MemberQuery, OrgId, Page, Role, Timestamp, UserId,
};

use super::{Caller, access, caller::UserRow, users};
use crate::{
    Control, Result, idempotency, logins,
    store::{Connection, Flag, Sql, Tx},
    threads::handover,
};

pub async fn list(control: &Control, caller: &Caller, query: MemberQuery) -> Result<Page<Member>> {
    let query = of_org(caller.org(), query.counted != Some(false)).push(" ORDER BY created_at, id");
    let rows: Vec<Row> = query.all(&mut *control.store.read().await?).await?;
    let is_listed = |row: &Row| row.removed_at.is_none() || row.projects + row.threads > 0;
    Ok(rows.into_iter().filter(is_listed).map(Row::view).collect())
}

pub async fn change(
    control: &Control,
    caller: &Caller,
    id: &UserId,
    change: MemberChange,
) -> Result<Member> {
    let (mut tx, member) = manage_one(control, caller, id, "change a role").await?;
    if change.role != Role::Admin {
        step_down(&mut tx, caller, &member).await?;
    }
    sql!("UPDATE users SET role = $1 WHERE id = $2", change.role, id).run(&mut tx).await?;
    access::changed(&mut tx);
    tx.commit().await?;
    Ok(Member { role: change.role, ..member })
}

pub async fn remove(control: &Control, caller: &Caller, id: &UserId) -> Result<()> {
    let mut tx = manage(control, caller, "remove a member").await?;
    let member = find(&mut tx, caller, id).await?;
    step_down(&mut tx, caller, &member).await?;
    let statement = sql!(
        "UPDATE users SET removed_at = COALESCE(removed_at, $1), role = $2 WHERE id = $3",
        control.now(),
        Role::Member,
        id
    );
    statement.run(&mut tx).await?;
    users::forget_credentials(&mut tx, id).await?;
    access::changed(&mut tx);
    let tx = handover::stop_all_of(control, tx, id).await?;
    logins::give_up_all(control, tx, id).await?.commit().await
}

/// Makes a former member's projects and threads the caller's.
pub async fn take_over(control: &Control, caller: &Caller, id: &UserId) -> Result<Member> {
    let mut tx = manage(control, caller, "take over projects").await?;
    let member = find(&mut tx, caller, id).await?;
    if member.removed_at.is_none() {
        let message = "Only a former member's projects can be taken over. Remove them first.";
        return Err(ErrorCode::Conflict.because(message).into());
    }
    handover::pass_on(control, &mut tx, &member, caller).await?;
    idempotency::commit(control, caller, tx, member).await
}

/// A transaction for an admin. Their role is read again in it, so that one who is being removed
/// cannot leave a way back in for themselves.
pub(super) async fn manage(control: &Control, caller: &Caller, what: &str) -> Result<Tx> {
    caller.require_admin(what)?;
    let mut tx = control.store.write().await?;
    let role = UserRow::by_id(&mut tx, caller.id()).await?.map_or(Role::Member, |user| user.role);
    let mut now = caller.clone();
    now.me.role = role;
    now.require_admin(what).map(|()| tx)
}

/// The same, with a present member.
pub(super) async fn manage_one(
    control: &Control,
    caller: &Caller,
    id: &UserId,
    what: &str,
) -> Result<(Tx, Member)> {
    let mut tx = manage(control, caller, what).await?;
    match find(&mut tx, caller, id).await? {
        Member { removed_at: Some(_), .. } => Err(ApiError::not_found("member").into()),
        member => Ok((tx, member)),
    }
}

/// Ends a member's time as an admin, if they are one, and with it the links that they were given.
async fn step_down(db: &mut Connection, caller: &Caller, member: &Member) -> Result<()> {
    if member.is_owner {
        let message = "The installation's owner stays an admin. The operator can name another with `ongoing user add --owner`.";
        return Err(ErrorCode::Forbidden.because(message).into());
    }
    if !users::has_admin(db, caller.org(), &member.id).await? {
        let message = "An organization needs an admin. Make someone else one first.";
        return Err(ErrorCode::LastAdmin.because(message).into());
    }
    sql!("DELETE FROM invitations WHERE inviter_id = $1", member.id).run(db).await?;
    sql!("DELETE FROM password_resets WHERE maker_id = $1", member.id).run(db).await.map(drop)
}

async fn find(db: &mut Connection, caller: &Caller, id: &UserId) -> Result<Member> {
    let row: Option<Row> =
        of_org(caller.org(), true).push_with(" AND id = ", id).optional(db).await?;
    Ok(row.ok_or_else(|| ApiError::not_found("member"))?.view())
}

/// What a former member owns is counted in any case.
fn of_org(org: &OrgId, counted: bool) -> Sql {
    sql!(
        "SELECT users.*,
                CASE WHEN $2 = 0 AND removed_at IS NULL THEN 0 ELSE
                (SELECT COUNT(*) FROM projects WHERE projects.org_id = $1 AND owner_id = users.id) END AS projects,
                CASE WHEN $2 = 0 AND removed_at IS NULL THEN 0 ELSE
                (SELECT COUNT(*) FROM threads WHERE owner_id = users.id AND spare = 0) END AS threads
         FROM users WHERE org_id = $1",
        org,
        counted
    )
}

#[derive(sqlx::FromRow)]
struct Row {
    id: UserId,
    email: String,
    name: String,
    role: Role,
    #[sqlx(try_from = "Flag")]
    is_owner: bool,
    created_at: Timestamp,
    removed_at: Option<Timestamp>,
    #[sqlx(try_from = "i64")]
    projects: u32,
    #[sqlx(try_from = "i64")]
    threads: u32,
}

impl Row {
    fn view(self) -> Member {
        let Self { id, email, name, role, is_owner, created_at, removed_at, projects, threads } =
            self;
        Member { id, email, name, role, is_owner, created_at, removed_at, projects, threads }
    }
}
