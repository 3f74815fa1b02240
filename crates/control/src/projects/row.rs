//! A project as it is stored.

use ongoing_types::{
    ApiError, Network, OrgId, Project, ProjectId, ProjectQuery, Timestamp, UserId,
};

use crate::{
    Caller, Result,
    store::{Connection, Flag, Json, Sql},
};

pub async fn all(
    db: &mut Connection,
    caller: &Caller,
    query: ProjectQuery,
) -> Result<Vec<Project>> {
    let mut sql = sql!("SELECT * FROM projects WHERE org_id = $1", caller.org());
    if query.usable == Some(true) {
        sql = sql.push_with(" AND (team = 1 OR owner_id = ", caller.id()).push(")");
    }
    select(db, sql.push(" ORDER BY created_at, id")).await
}

pub async fn find(db: &mut Connection, caller: &Caller, id: &ProjectId) -> Result<Project> {
    let found =
        select(db, sql!("SELECT * FROM projects WHERE id = $1 AND org_id = $2", id, caller.org()))
            .await?
            .pop();
    Ok(found.ok_or_else(|| ApiError::not_found("project"))?)
}

pub async fn default_of(db: &mut Connection, caller: &Caller) -> Result<Option<Project>> {
    Ok(select(
        db,
        sql!("SELECT * FROM projects WHERE owner_id = $1 AND is_default = 1", caller.id()),
    )
    .await?
    .pop())
}

/// A thread's project, for the platform's own work. An ephemeral thread has none.
pub async fn load(db: &mut Connection, id: &Option<ProjectId>) -> Result<Option<Project>> {
    Ok(select(db, sql!("SELECT * FROM projects WHERE id = $1", id)).await?.pop())
}

pub async fn save(db: &mut Connection, org: &OrgId, project: &Project) -> Result<()> {
    let statement = sql!(
        "INSERT INTO projects (id, org_id, owner_id, region_id, is_default, created_at,
                               name, team, trusted, base_image, instructions, network)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)
         ON CONFLICT (id) DO UPDATE
         SET name = $7, team = $8, trusted = $9, base_image = $10, instructions = $11, network = $12",
        project.id, org, project.owner_id, project.region_id, project.is_default, project.created_at,
        project.name, project.team, project.trusted, project.base_image, project.instructions, Json(&project.network),
    );
    statement.run(db).await.map(drop)
}

#[derive(sqlx::FromRow)]
struct Row {
    id: ProjectId,
    owner_id: UserId,
    name: String,
    region_id: String,
    is_default: Flag,
    team: Flag,
    trusted: Flag,
    base_image: Option<String>,
    instructions: String,
    network: Json<Network>,
    size_bytes: i64,
    created_at: Timestamp,
}

async fn select(db: &mut Connection, query: Sql) -> Result<Vec<Project>> {
    let project = |row: Row| Project {
        id: row.id,
        owner_id: row.owner_id,
        name: row.name,
        region_id: row.region_id,
        is_default: row.is_default.into(),
        team: row.team.into(),
        trusted: row.trusted.into(),
        base_image: row.base_image,
        instructions: row.instructions,
        network: row.network.0,
        size_bytes: row.size_bytes as u64,
        created_at: row.created_at,
    };
    Ok(query.all(db).await?.into_iter().map(project).collect())
}
