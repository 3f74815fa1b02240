//! The kinds of tool call that a person has allowed from now on, in a thread or in its project.

use ongoing_types::{ApiError, Page, PermissionRule, RememberedRule, RuleId, RuleScope, ThreadId};

use crate::{
    Caller, Control, Result,
    store::{Connection, Json},
    threads::{Edit, ThreadRow},
    tokens::new_id,
};

pub async fn list(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
) -> Result<Page<RememberedRule>> {
    let mut db = control.store.read().await?;
    let thread = ThreadRow::find(&mut db, caller, id).await?;
    Ok(of(&mut db, &thread).await?.into_iter().collect())
}

pub async fn delete(
    control: &Control,
    caller: &Caller,
    thread: &ThreadId,
    rule: &RuleId,
) -> Result<()> {
    let Edit { mut tx, thread, .. } =
        Edit::by_participant_or_admin(control, caller, thread).await?;
    let statement = sql!(
        "DELETE FROM permission_rules WHERE id = $1 AND (thread_id = $2 OR project_id = $3)",
        rule,
        thread.id,
        thread.project_id,
    );
    match statement.run(&mut tx).await? {
        0 => Err(ApiError::not_found("rule").into()),
        _ => tx.commit().await,
    }
}

pub(super) async fn in_force(edit: &mut Edit<'_>) -> Result<Vec<PermissionRule>> {
    Ok(of(&mut edit.tx, &edit.thread)
        .await?
        .into_iter()
        .map(|remembered| remembered.rule)
        .collect())
}

pub(super) async fn remember(
    edit: &mut Edit<'_>,
    scope: RuleScope,
    rule: &PermissionRule,
) -> Result<()> {
    let (thread, project) = match (scope, &edit.thread.project_id) {
        (RuleScope::Thread, _) => (Some(&edit.thread.id), None),
        (RuleScope::Project, Some(project)) => (None, Some(project)),
        (RuleScope::Project, None) => {
            let problem = "cannot be `project` in an ephemeral thread. Use `thread`.";
            return Err(ApiError::invalid("payload.remember", problem).into());
        }
    };
    let statement = sql!(
        "INSERT INTO permission_rules VALUES ($1, $2, $3, $4)",
        new_id::<RuleId>(),
        thread,
        project,
        Json(rule)
    );
    statement.run(&mut edit.tx).await.map(drop)
}

async fn of(db: &mut Connection, thread: &ThreadRow) -> Result<Vec<RememberedRule>> {
    let query = sql!(
        "SELECT id, thread_id, rule FROM permission_rules WHERE thread_id = $1 OR project_id = $2 ORDER BY rule",
        thread.id,
        thread.project_id,
    );
    let remembered = |(id, thread, Json(rule)): (_, Option<ThreadId>, _)| RememberedRule {
        id,
        scope: thread.map_or(RuleScope::Project, |_| RuleScope::Thread),
        rule,
    };
    Ok(query.all(db).await?.into_iter().map(remembered).collect())
}
