//! Deleting a project.

use std::time::Duration;

use ongoing_sandbox::Volume;
use ongoing_types::{ProjectContents, ProjectId};

use super::{manage, row};
use crate::{
    Caller, Control, Result,
    regions::Region,
    threads::{self, ThreadRow},
};

/// A volume can go only when the sandboxes that mount it have, which takes a moment.
const ATTEMPTS: u32 = 10;

pub async fn contents(
    control: &Control,
    caller: &Caller,
    id: &ProjectId,
) -> Result<ProjectContents> {
    let mut db = control.store.read().await?;
    let size_bytes = row::find(&mut db, caller, id).await?.size_bytes;
    let query = sql!(
        "SELECT COUNT(*),
                (SELECT CAST(COALESCE(SUM(open_decisions), 0) AS BIGINT) FROM threads
                 WHERE project_id = $1 AND open_decisions > 0),
                (SELECT COUNT(*) FROM variables WHERE project_id = $1)
         FROM threads WHERE project_id = $1 AND spare = 0",
        id,
    );
    let (threads, open_decisions, variables): (i64, i64, i64) = query.one(&mut db).await?;
    Ok(ProjectContents {
        threads: threads as u32,
        open_decisions: open_decisions as u32,
        variables: variables as u32,
        size_bytes,
    })
}

pub async fn delete(control: &Control, caller: &Caller, id: &ProjectId) -> Result<()> {
    let (mut tx, project) = manage(control, caller, id).await?;
    let parcels =
        "DELETE FROM parcels WHERE thread_id IN (SELECT id FROM threads WHERE project_id = $1)";
    sql!(parcels, id).run(&mut tx).await?;
    for thread in
        sql!("SELECT * FROM threads WHERE project_id = $1", id).all::<ThreadRow>(&mut tx).await?
    {
        threads::erase(control, &mut tx, &thread).await?;
    }
    sql!("DELETE FROM projects WHERE id = $1", id).run(&mut tx).await?;
    sql!("INSERT INTO deleted_projects VALUES ($1, $2)", id, project.region_id)
        .run(&mut tx)
        .await?;
    let control = control.clone();
    tx.after_commit(move || {
        control.clone().spawn(async move {
            if let Ok(region) = control.region(Some(&project.region_id)) {
                remove_deleted_workspaces(&control, region).await;
            }
        })
    });
    tx.commit().await
}

/// What this does not manage, the region's next reconciliation does.
pub async fn remove_deleted_workspaces(control: &Control, region: &Region) {
    for attempt in 1..=ATTEMPTS {
        if matches!(remove_unused(control, region).await, Ok(true)) {
            break;
        }
        tokio::time::sleep(Duration::from_millis(250) * attempt).await;
    }
}

/// Says whether none is left.
async fn remove_unused(control: &Control, region: &Region) -> Result<bool> {
    let query = sql!("SELECT id FROM deleted_projects WHERE region_id = $1", region.id);
    let deleted: Vec<(ProjectId,)> = query.all(&mut *control.store.read().await?).await?;
    let mut left = deleted.len();
    for (id,) in deleted {
        if region.remove_volume(&Volume::Workspace(id.clone())).await.is_ok() {
            control.store.execute(sql!("DELETE FROM deleted_projects WHERE id = $1", id)).await?;
            left -= 1;
        }
    }
    Ok(left == 0)
}
