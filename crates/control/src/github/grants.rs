//! Which repositories agents may use without asking, and the question that they ask otherwise.

use ongoing_types::{
    ApiError, DecisionOption, DecisionType, GrantId, Page, Priority, ProjectId, Question,
    RepositoryGrant, ThreadId,
};
use url::Url;

use super::{Repository, app};
use crate::{
    Caller, Control, Result, network, projects,
    store::{Connection, Tx},
    threads::{Edit, ThreadRow},
    tokens::new_id,
};

const ALLOW: &str = "allow";

pub async fn list(
    control: &Control,
    caller: &Caller,
    id: &ProjectId,
) -> Result<Page<RepositoryGrant>> {
    projects::get(control, caller, id).await?;
    held_by(control, id.as_str()).await
}

pub async fn revoke(
    control: &Control,
    caller: &Caller,
    project: &ProjectId,
    id: &GrantId,
) -> Result<()> {
    if projects::get(control, caller, project).await?.owner_id != *caller.id() {
        caller.require_admin("change another person's project")?;
    }
    delete(control, caller, project.as_str(), id).await
}

pub async fn list_for_thread(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
) -> Result<Page<RepositoryGrant>> {
    let thread = ThreadRow::find(&mut *control.store.read().await?, caller, id).await?;
    held_by(control, thread.workspace_id()).await
}

pub async fn revoke_for_thread(
    control: &Control,
    caller: &Caller,
    thread: &ThreadId,
    id: &GrantId,
) -> Result<()> {
    let thread = ThreadRow::find(&mut *control.store.read().await?, caller, thread).await?;
    if let Some(project) = &thread.project_id {
        return revoke(control, caller, project, id).await;
    }
    if thread.owner_id != *caller.id() {
        caller.require_admin("change another person's thread")?;
    }
    delete(control, caller, thread.workspace_id(), id).await
}

/// Does nothing if the app was removed meanwhile.
pub(crate) async fn add(
    control: &Control,
    tx: &mut Tx,
    thread: &ThreadRow,
    repository: &Repository,
) -> Result<()> {
    let ephemeral = thread.project_id.is_none().then_some(&thread.id);
    let statement = sql!(
        "INSERT INTO repository_grants SELECT $1, org_id, $2, $3, $4, $5, $6 FROM github_apps
         WHERE org_id = $7 ON CONFLICT DO NOTHING",
        new_id::<GrantId>(),
        thread.project_id,
        ephemeral,
        thread.workspace_id(),
        repository.to_string(),
        control.now(),
        thread.org_id,
    );
    if statement.run(tx).await? > 0 {
        network::changed(control, tx, &thread.org_id);
    }
    Ok(())
}

/// Whether the thread's agent may use it.
pub(crate) async fn is_granted(
    db: &mut Connection,
    thread: &ThreadRow,
    repository: &Repository,
) -> Result<bool> {
    let query = sql!(
        "SELECT 1 FROM github_apps WHERE org_id = $1 AND open_to_agents = 1
         UNION ALL SELECT 1 FROM repository_grants WHERE holder = $2 AND repository = $3",
        thread.org_id,
        thread.workspace_id(),
        repository.to_string()
    );
    query.exists(db).await
}

/// GitHub's host, if the thread may use any repository there.
pub(crate) async fn host(db: &mut Connection, thread: &ThreadId) -> Result<Option<String>> {
    let query = sql!(
        "SELECT base_url FROM github_apps JOIN threads ON threads.org_id = github_apps.org_id
         WHERE threads.id = $1
         AND EXISTS (SELECT 1 FROM github_installations WHERE org_id = threads.org_id)
         AND (open_to_agents = 1 OR EXISTS (
             SELECT 1 FROM repository_grants WHERE holder = COALESCE(threads.project_id, threads.id)))",
        thread
    );
    let base_url = query.optional::<(String,)>(db).await?;
    Ok(base_url.and_then(|(url,)| Some(Url::parse(&url).ok()?.host_str()?.to_owned())))
}

/// A repository as the subject of a decision.
impl Repository {
    pub(crate) async fn verdict(&self, edit: &mut Edit<'_>) -> Result<Option<bool>> {
        if app::App::of(&mut edit.tx, &edit.thread.org_id).await?.is_none() {
            return Ok(Some(false));
        }
        let granted = is_granted(&mut edit.tx, &edit.thread, self).await?;
        Ok((granted || edit.thread.unattended).then_some(granted))
    }

    pub(crate) fn question(&self, thread: &ThreadRow) -> Question {
        let scope = if thread.project_id.is_some() { "project" } else { "thread" };
        Question {
            kind: DecisionType::Single,
            title: format!("Let the agent use {self} on GitHub?"),
            body: vec![format!(
                "It could then read `{self}`, push to it and open pull requests there, through the \
                 organization's GitHub App. The {scope} could reach GitHub under any network policy."
            )],
            options: vec![
                DecisionOption::new(ALLOW, format!("Allow this repository for the {scope}")),
                DecisionOption::new("refuse", "Refuse"),
            ],
            fields: Vec::new(),
            default: "Refuse".to_owned(),
            priority: Priority::High,
        }
    }

    pub(crate) async fn apply(&self, edit: &mut Edit<'_>, option: &str) -> Result<()> {
        match option {
            ALLOW => add(edit.control, &mut edit.tx, &edit.thread, self).await,
            _ => Ok(()),
        }
    }

    pub(crate) fn news(&self, granted: bool) -> String {
        match granted {
            true => {
                format!("You may now use {self} on GitHub, over HTTPS. Try again what needed that.")
            }
            false => format!("You may not use {self} on GitHub. Do without, or say what you need."),
        }
    }
}

async fn held_by(control: &Control, holder: &str) -> Result<Page<RepositoryGrant>> {
    let query = sql!(
        "SELECT id, repository, created_at FROM repository_grants WHERE holder = $1 ORDER BY repository",
        holder
    );
    let grant = |(id, repository, created_at)| RepositoryGrant { id, repository, created_at };
    Ok(query.all(&mut *control.store.read().await?).await?.into_iter().map(grant).collect())
}

async fn delete(control: &Control, caller: &Caller, holder: &str, id: &GrantId) -> Result<()> {
    let delete = sql!("DELETE FROM repository_grants WHERE id = $1 AND holder = $2", id, holder);
    match app::change_access(control, caller.org(), delete).await? {
        true => Ok(()),
        false => Err(ApiError::not_found("grant").into()),
    }
}
