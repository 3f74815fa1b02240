//! Invitations, the only way to join without the operator. One is for one address, and works once.

use std::time::Duration;

use ongoing_types::*;

use super::{
    Caller, Visitor, attempts::Attempt, caller::UserRow, members, passwords, sign_in, users,
};
use crate::{
    Control, Result, fields, idempotency,
    mail::{self, Block, Letter},
    store::{Connection, Sql, Tx},
    tokens::{self, new_id},
};

const VALID_FOR: Duration = Duration::from_hours(7 * 24);
const LONGEST: Duration = Duration::from_hours(30 * 24);
const MAX_PER_ORGANIZATION: i64 = 500;
const MANAGE: &str = "manage invitations";

pub async fn list(control: &Control, caller: &Caller) -> Result<Page<Invitation>> {
    caller.require_admin(MANAGE)?;
    let query = select()
        .push_with("invitations.org_id = ", caller.org())
        .push(" ORDER BY invitations.created_at");
    let rows: Vec<Row> = query.all(&mut *control.store.read().await?).await?;
    let view = |Row { id, email, role, inviter_name, created_at, expires_at, .. }| {
        let expired = expires_at <= control.now();
        Invitation { id, email, role, inviter_name, created_at, expires_at, expired }
    };
    Ok(rows.into_iter().map(view).collect())
}

pub async fn create(
    control: &Control,
    caller: &Caller,
    new: NewInvitation,
) -> Result<InvitationLink> {
    let delivers = mail::settings::delivers(&control.store).await?;
    let mut tx = members::manage(control, caller, MANAGE).await?;
    let link = issue(control, &mut tx, caller, (caller.org(), &caller.me.org_name), new).await?;
    let link = InvitationLink { mailed: link.mailed && delivers, ..link };
    idempotency::commit(control, caller, tx, link).await
}

pub async fn revoke(control: &Control, caller: &Caller, id: &InvitationId) -> Result<()> {
    caller.require_admin(MANAGE)?;
    let statement = sql!("DELETE FROM invitations WHERE id = $1 AND org_id = $2", id, caller.org());
    match control.store.execute(statement).await? {
        0 => Err(ApiError::not_found("invitation").into()),
        _ => Ok(()),
    }
}

pub async fn offer(control: &Control, query: TokenQuery) -> Result<InvitationOffer> {
    let Row { email, role, org_name, inviter_name, .. } =
        find(&mut *control.store.read().await?, &query.token, control.now()).await?;
    Ok(InvitationOffer { email, role, org_name, inviter_name })
}

pub async fn accept(control: &Control, visitor: &Visitor, acceptance: Acceptance) -> Result<Me> {
    let Acceptance { token, password, name } = acceptance;
    let name = name.filter(|name| !name.trim().is_empty());
    let name = name.map(|name| fields::name("name", &name)).transpose()?;
    // Before the slow hash, which a stranger is not to set going.
    find(&mut *control.store.read().await?, &token, control.now()).await?;
    let hash = passwords::hash("password", password).await?;

    let mut tx = control.store.write().await?;
    let invitation = find(&mut tx, &token, control.now()).await?;
    let user = redeem(&mut tx, invitation, name, control.now()).await?;
    let user = users::set_password(&mut tx, &user.id, Some(hash)).await?;
    sign_in::complete(control, tx, visitor, user, "accept_invitation", "password").await
}

/// Stands in for any that the address has to this organization, which is given by id and name.
pub(super) async fn issue(
    control: &Control,
    tx: &mut Tx,
    inviter: &Caller,
    (org, org_name): (&OrgId, &str),
    new: NewInvitation,
) -> Result<InvitationLink> {
    let (email, now) = (users::check_email("email", &new.email)?, control.now());
    let expires_at = new.expires_at.unwrap_or(now + VALID_FOR);
    if expires_at <= now || expires_at > now + LONGEST {
        return Err(ApiError::invalid("expiresAt", "must be within the next 30 days.").into());
    }
    if UserRow::by_email(tx, &email).await?.is_some_and(|user| user.org_id == *org) {
        return Err(ErrorCode::Conflict
            .because(format!("{email} is a member already."))
            .at("email")
            .into());
    }
    sql!("DELETE FROM invitations WHERE org_id = $1 AND email = $2", org, email).run(tx).await?;
    let (open,): (i64,) =
        sql!("SELECT COUNT(*) FROM invitations WHERE org_id = $1", org).one(tx).await?;
    if open >= MAX_PER_ORGANIZATION {
        let message =
            format!("An organization has at most {MAX_PER_ORGANIZATION} invitations. Revoke one.");
        return Err(ErrorCode::TooLarge.because(message).into());
    }

    let (id, token): (InvitationId, _) = (new_id(), tokens::new_secret());
    let statement = sql!(
        "INSERT INTO invitations VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
        id,
        org,
        tokens::hash(&token),
        email,
        new.role.unwrap_or(Role::Member),
        inviter.id(),
        now,
        expires_at,
    );
    statement.run(tx).await?;
    let url = format!("{}/invitation?token={token}", control.options.origin);
    let link = InvitationLink { id, email, url, expires_at, mailed: new.mail.unwrap_or(true) };
    if link.mailed {
        Attempt::Invitation.count_in(tx, &link.email, now).await?;
        mail::enqueue(control, tx, letter(&link, &inviter.me, org_name)).await?;
    }
    Ok(link)
}

pub(super) async fn find(db: &mut Connection, token: &str, now: Timestamp) -> Result<Row> {
    let query = select()
        .push_with("token_hash = ", &tokens::hash(token.trim()))
        .push_with(" AND expires_at > ", &now);
    let message =
        "This invitation has expired, was revoked or was already used. Ask for a new one.";
    Ok(query.optional(db).await?.ok_or_else(|| ErrorCode::LinkExpired.because(message))?)
}

pub(super) async fn redeem(
    db: &mut Connection,
    invitation: Row,
    name: Option<String>,
    now: Timestamp,
) -> Result<UserRow> {
    let Row { email, org_id, role, .. } = invitation;
    if UserRow::by_email(db, &email).await?.is_some() {
        let message = format!(
            "{email} already has an account here, and a person is in one organization. Ask to be invited at another address."
        );
        return Err(ErrorCode::Conflict.because(message).into());
    }
    users::join(db, &org_id, &email, name, role, now).await
}

#[derive(sqlx::FromRow)]
pub(super) struct Row {
    pub email: String,
    id: InvitationId,
    org_id: OrgId,
    org_name: String,
    role: Role,
    inviter_name: String,
    created_at: Timestamp,
    expires_at: Timestamp,
}

fn select() -> Sql {
    sql!(
        "SELECT invitations.*, orgs.name AS org_name, users.name AS inviter_name FROM invitations
         JOIN orgs ON orgs.id = invitations.org_id JOIN users ON users.id = inviter_id WHERE "
    )
}

fn letter(link: &InvitationLink, inviter: &Me, org_name: &str) -> Letter {
    let Me { name, email, .. } = inviter;
    let day = &link.expires_at.to_string()[.."YYYY-MM-DD".len()];
    let blocks = vec![
        Block::Paragraph(format!(
            "{name} ({email}) invites you to {org_name} on Ongoing, where you can hand work to coding agents."
        )),
        Block::Link {
            text: "Accept the invitation".to_owned(),
            url: link.url.clone(),
            detail: format!("The link works once, and expires on {day}."),
        },
    ];
    Letter { to: link.email.clone(), subject: format!("Join {org_name} on Ongoing"), blocks }
}
