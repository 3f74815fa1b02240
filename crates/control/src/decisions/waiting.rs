//! Lists of decisions, and of everything else that waits for a person across threads.

use ongoing_types::*;

use super::row::{FIRST_CLOSED_KEY, sort_key};
use crate::{
    Caller, Control, Result, fields,
    store::{Connection, Json, Sql},
    threads::ThreadRow,
};

const DEFAULT_LIMIT: u32 = 100;

pub async fn across_threads(
    control: &Control,
    caller: &Caller,
    query: DecisionQuery,
) -> Result<Page<Decision>> {
    let select = match query.scope.unwrap_or_default() {
        Scope::Mine => of_owner(caller.id()),
        Scope::Answerable => {
            answerable(sql!(SELECT).push_with("decisions.org_id = ", caller.org()), caller)
        }
    };
    page(&mut *control.store.read().await?, select, query).await
}

pub async fn in_thread(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    query: DecisionQuery,
) -> Result<Page<Decision>> {
    let mut db = control.store.read().await?;
    ThreadRow::find(&mut db, caller, id).await?;
    page(&mut db, sql!(SELECT).push_with("thread_id = ", id), query).await
}

/// The nearest to its timeout first. There are few: each holds a live sandbox's turn up.
pub async fn permissions(
    control: &Control,
    caller: &Caller,
    query: ScopeQuery,
) -> Result<Page<PendingPermission>> {
    let select = sql!(
        "SELECT threads.id, title, owner_id, agent, request FROM permissions
         CROSS JOIN threads WHERE threads.id = thread_id AND expires_at IS NOT NULL
         AND open_permissions > 0"
    );
    let select = match query.scope.unwrap_or_default() {
        Scope::Mine => select.push_with(" AND owner_id = ", caller.id()),
        Scope::Answerable => answerable(select.push_with(" AND org_id = ", caller.org()), caller),
    };
    let rows = select.push(" ORDER BY expires_at").all(&mut *control.store.read().await?).await?;
    let pending = |(thread_id, thread_title, owner_id, agent, Json(request))| PendingPermission {
        thread: AskingThread { thread_id, thread_title, owner_id, agent },
        request,
    };
    Ok(rows.into_iter().map(pending).collect())
}

pub async fn badges(control: &Control, caller: &Caller) -> Result<Badges> {
    badges_of(&mut *control.store.read().await?, caller.id()).await
}

pub(crate) async fn badges_of(db: &mut Connection, user: &UserId) -> Result<Badges> {
    let query = sql!(
        "SELECT (SELECT COUNT(*) FROM decisions WHERE owner_id = $1 AND sort_key < $2),
                (SELECT COUNT(*) FROM permissions WHERE expires_at IS NOT NULL
                 AND (SELECT owner_id FROM threads WHERE id = thread_id) = $1)",
        user,
        FIRST_CLOSED_KEY,
    );
    let (decisions, permissions): (i64, i64) = query.one(db).await?;
    Ok(Badges {
        user_id: user.clone(),
        open_decisions: decisions as u32,
        open_permissions: permissions as u32,
    })
}

pub(super) async fn open_of(
    db: &mut Connection,
    user: &UserId,
    limit: u32,
) -> Result<Vec<Decision>> {
    let query = DecisionQuery {
        status: Some(DecisionStatus::Open),
        limit: Some(limit),
        ..DecisionQuery::default()
    };
    Ok(page(db, of_owner(user), query).await?.items)
}

/// `CROSS JOIN` makes SQLite start from the decisions, whose index is already in the right order.
const SELECT: &str =
    "SELECT decision, title FROM decisions CROSS JOIN threads WHERE threads.id = thread_id AND ";

fn of_owner(user: &UserId) -> Sql {
    sql!(SELECT).push_with("decisions.owner_id = ", user)
}

fn answerable(select: Sql, caller: &Caller) -> Sql {
    select
        .push_with(" AND (threads.owner_id = ", caller.id())
        .push_with(
            " OR project_id IN (SELECT id FROM projects WHERE team = 1 AND org_id = ",
            caller.org(),
        )
        .push("))")
}

async fn page(
    db: &mut Connection,
    mut select: Sql,
    query: DecisionQuery,
) -> Result<Page<Decision>> {
    let limit = fields::page_size(query.limit, DEFAULT_LIMIT)?;
    select = match query.status {
        None => select,
        Some(DecisionStatus::Open) => select.push_with(" AND sort_key < ", &FIRST_CLOSED_KEY),
        Some(status) => select
            .push_with(" AND sort_key > ", &FIRST_CLOSED_KEY)
            .push_with(" AND status = ", &status.as_str()),
    };
    if let Some((key, id)) = fields::cursor::<DecisionId>(query.cursor)? {
        select = select
            .push_with(" AND (sort_key, decisions.id) > (", &key)
            .push_with(", ", &id)
            .push(")");
    }
    let rows =
        select.push_with(" ORDER BY sort_key, decisions.id LIMIT ", &(limit + 1)).all(db).await?;
    let titled = |(Json(mut decision), title): (Json<Decision>, String)| {
        decision.thread.thread_title = title;
        decision
    };
    Ok(fields::page(rows.into_iter().map(titled).collect(), limit, |last| {
        (sort_key(last), last.id.to_string())
    }))
}
