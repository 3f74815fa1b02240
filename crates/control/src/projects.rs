//! Projects. A project's threads share its workspace.

use ongoing_types::{
    ApiError, ErrorCode, NewProject, Page, Project, ProjectChange, ProjectId, Timestamp, UserId,
};

use crate::{
    Caller, Control, Result, fields, idempotency,
    store::{Connection, Flag},
    threads::spares,
    tokens::new_id,
};

const DEFAULT_NAME: &str = "Default";

pub async fn list(control: &Control, caller: &Caller) -> Result<Page<Project>> {
    default_of(control, caller).await?;
    let query =
        sql!("SELECT * FROM projects WHERE org_id = $1 ORDER BY created_at, id", caller.org());
    let rows: Vec<ProjectRow> = query.all(&mut *control.store.read().await?).await?;
    Ok(rows.into_iter().map(Project::from).collect())
}

pub async fn get(control: &Control, caller: &Caller, id: &ProjectId) -> Result<Project> {
    find(&mut *control.store.read().await?, caller, id).await
}

pub async fn create(control: &Control, caller: &Caller, new: NewProject) -> Result<Project> {
    let name = fields::name("name", &new.name)?;
    let mut tx = control.store.write().await?;
    let project = insert(control, &mut tx, caller, name, new.region_id.as_deref(), false).await?;
    idempotency::commit(control, caller, tx, project).await
}

pub async fn change(
    control: &Control,
    caller: &Caller,
    id: &ProjectId,
    change: ProjectChange,
) -> Result<Project> {
    let mut tx = control.store.write().await?;
    let mut project = find(&mut tx, caller, id).await?;
    if project.owner_id != *caller.id() {
        caller.require_admin("change another person's project")?;
    }
    if let Some(name) = change.name {
        project.name = fields::name("name", &name)?;
    }
    project.trusted = change.trusted.unwrap_or(project.trusted);
    sql!(
        "UPDATE projects SET name = $1, trusted = $2 WHERE id = $3",
        project.name,
        project.trusted,
        id
    )
    .run(&mut tx)
    .await?;
    // A spare's agent may have started under the old settings.
    spares::discard_in(control, &mut tx, id).await?;
    tx.commit().await?;
    Ok(project)
}

/// The project in which the caller may start a thread: the one named, or their default one.
pub(crate) async fn for_thread(
    control: &Control,
    caller: &Caller,
    id: Option<&ProjectId>,
) -> Result<Project> {
    let Some(id) = id else { return default_of(control, caller).await };
    let project = get(control, caller, id).await.map_err(|error| error.0.at("projectId"))?;
    if project.owner_id != *caller.id() {
        let message = "Only its owner works in a personal project. Choose one of your own.";
        return Err(ErrorCode::Forbidden.because(message).at("projectId").into());
    }
    Ok(project)
}

pub(crate) async fn is_trusted(db: &mut Connection, id: &Option<ProjectId>) -> Result<bool> {
    sql!("SELECT 1 FROM projects WHERE id = $1 AND trusted = 1", id).exists(db).await
}

/// It is made at first need, because only the running server knows the default region.
async fn default_of(control: &Control, caller: &Caller) -> Result<Project> {
    let query =
        || sql!("SELECT * FROM projects WHERE owner_id = $1 AND is_default = 1", caller.id());
    if let Some(row) = query().optional::<ProjectRow>(&mut *control.store.read().await?).await? {
        return Ok(row.into());
    }
    let mut tx = control.store.write().await?;
    let project = match query().optional::<ProjectRow>(&mut tx).await? {
        Some(row) => row.into(),
        None => insert(control, &mut tx, caller, DEFAULT_NAME.to_owned(), None, true).await?,
    };
    tx.commit().await?;
    Ok(project)
}

async fn find(db: &mut Connection, caller: &Caller, id: &ProjectId) -> Result<Project> {
    let query = sql!("SELECT * FROM projects WHERE id = $1 AND org_id = $2", id, caller.org());
    let row: Option<ProjectRow> = query.optional(db).await?;
    Ok(row.ok_or_else(|| ApiError::not_found("project"))?.into())
}

async fn insert(
    control: &Control,
    db: &mut Connection,
    caller: &Caller,
    name: String,
    region: Option<&str>,
    is_default: bool,
) -> Result<Project> {
    let statement = sql!(
        "INSERT INTO projects (id, org_id, owner_id, name, region_id, is_default, created_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING *",
        new_id::<ProjectId>(),
        caller.org(),
        caller.id(),
        name,
        control.region(region)?.id,
        is_default,
        control.now(),
    );
    Ok(statement.one::<ProjectRow>(db).await?.into())
}

#[derive(sqlx::FromRow)]
struct ProjectRow {
    id: ProjectId,
    owner_id: UserId,
    name: String,
    region_id: String,
    #[sqlx(try_from = "Flag")]
    is_default: bool,
    #[sqlx(try_from = "Flag")]
    trusted: bool,
    created_at: Timestamp,
}

impl From<ProjectRow> for Project {
    fn from(row: ProjectRow) -> Self {
        let ProjectRow { id, owner_id, name, region_id, is_default, trusted, created_at } = row;
        Self { id, owner_id, name, region_id, is_default, trusted, created_at }
    }
}
