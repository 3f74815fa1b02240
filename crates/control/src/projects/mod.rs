//! Projects. A project's threads share its workspace, image, environment and network policy.

pub mod variables;

pub(crate) mod image;

mod removal;
mod row;

use ongoing_types::{
    ErrorCode, Network, NewProject, Page, Project, ProjectChange, ProjectId, ProjectQuery,
    StreamMessage,
};

pub(crate) use removal::remove_deleted_workspaces;
pub use removal::{contents, delete};
pub(crate) use row::load;

use crate::{
    Caller, Control, Result,
    accounts::organization,
    fields, idempotency, network,
    store::{Connection, Tx},
    threads::{self, spares},
    tokens::new_id,
};

pub(crate) const DEFAULT_NAME: &str = "Default";
const MAX_INSTRUCTION_CHARS: usize = 20_000;

pub async fn list(
    control: &Control,
    caller: &Caller,
    query: ProjectQuery,
) -> Result<Page<Project>> {
    default_of(control, caller).await?;
    Ok(row::all(&mut *control.store.read().await?, caller, query).await?.into_iter().collect())
}

pub async fn get(control: &Control, caller: &Caller, id: &ProjectId) -> Result<Project> {
    row::find(&mut *control.store.read().await?, caller, id).await
}

pub async fn create(control: &Control, caller: &Caller, new: NewProject) -> Result<Project> {
    let NewProject { name, region_id, team, trusted, base_image, instructions, network } = new;
    image::vet_registry(control, base_image.as_deref(), caller.me.is_owner).await?;
    let mut tx = control.store.write().await?;
    let mut project = blank(control, &mut tx, caller, region_id.as_deref()).await?;
    apply(
        &mut project,
        ProjectChange {
            name: Some(name),
            team,
            trusted,
            base_image: Some(base_image),
            instructions,
            network,
        },
    )?;
    row::save(&mut tx, caller.org(), &project).await?;
    image::note_entry(&mut tx, caller, &project.id).await?;
    idempotency::commit(control, caller, tx, project).await
}

pub async fn change(
    control: &Control,
    caller: &Caller,
    id: &ProjectId,
    change: ProjectChange,
) -> Result<Project> {
    if let Some(image) = &change.base_image
        && *image != get(control, caller, id).await?.base_image
    {
        image::vet_registry(control, image.as_deref(), caller.me.is_owner).await?;
    }
    let (mut tx, mut project) = manage(control, caller, id).await?;
    let before = project.clone();
    let (network_before, was_teams) = (before.network.clone(), before.team);
    apply(&mut project, change)?;
    let runs = |it: &Project| (it.base_image.clone(), it.instructions.clone(), it.trusted);
    if runs(&project) != runs(&before) {
        crate::logins::require_own_or_none(&mut tx, caller, &before).await?;
    }
    row::save(&mut tx, caller.org(), &project).await?;
    if project.base_image != before.base_image {
        image::note_entry(&mut tx, caller, id).await?;
    }
    if project.team && !was_teams {
        crate::logins::require_none_in(&mut tx, id).await?;
    }
    if was_teams && !project.team {
        tx = threads::shut_out_others(control, tx, &project).await?;
    }
    if was_teams != project.team {
        // Other members' open pages gain or lose their controls.
        control.announce(&mut tx, caller.org(), StreamMessage::Ready);
    }
    if project.network != network_before {
        network::changed(control, &mut tx, caller.org());
    }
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
    if !project.team && project.owner_id != *caller.id() {
        let message = "Only its owner works in a personal project. Choose your own, or a team's.";
        return Err(ErrorCode::Forbidden.because(message).at("projectId").into());
    }
    Ok(project)
}

/// Opens a project's settings for a change, which is for its owner and for admins.
async fn manage(control: &Control, caller: &Caller, id: &ProjectId) -> Result<(Tx, Project)> {
    let mut tx = control.store.write().await?;
    let project = row::find(&mut tx, caller, id).await?;
    if project.owner_id != *caller.id() {
        caller.require_admin("change another person's project")?;
    }
    // A spare has started under the old settings.
    spares::discard_in(control, &mut tx, id).await?;
    Ok((tx, project))
}

/// It is made at first need, because only the running server knows the default region.
async fn default_of(control: &Control, caller: &Caller) -> Result<Project> {
    if let Some(project) = row::default_of(&mut *control.store.read().await?, caller).await? {
        return Ok(project);
    }
    let mut tx = control.store.write().await?;
    let project = match row::default_of(&mut tx, caller).await? {
        Some(project) => project,
        None => Project { is_default: true, ..blank(control, &mut tx, caller, None).await? },
    };
    row::save(&mut tx, caller.org(), &project).await?;
    tx.commit().await?;
    Ok(project)
}

async fn blank(
    control: &Control,
    db: &mut Connection,
    caller: &Caller,
    region: Option<&str>,
) -> Result<Project> {
    Ok(Project {
        id: new_id(),
        owner_id: caller.id().clone(),
        name: DEFAULT_NAME.to_owned(),
        region_id: control.region(region)?.id.clone(),
        is_default: false,
        team: false,
        trusted: false,
        base_image: None,
        instructions: String::new(),
        network: Network {
            hosts: Vec::new(),
            ..organization::load(db, caller.org()).await?.network
        },
        size_bytes: 0,
        created_at: control.now(),
    })
}

fn apply(project: &mut Project, change: ProjectChange) -> Result<()> {
    if let Some(name) = change.name {
        project.name = fields::name("name", &name)?;
    }
    project.team = change.team.unwrap_or(project.team);
    project.trusted = change.trusted.unwrap_or(project.trusted);
    if let Some(image) = change.base_image {
        project.base_image = image
            .filter(|image| !image.trim().is_empty())
            .map(|image| image::check(&image))
            .transpose()?;
    }
    if let Some(instructions) = change.instructions {
        fields::at_most("instructions", &instructions, MAX_INSTRUCTION_CHARS)?;
        project.instructions = instructions;
    }
    if let Some(network) = change.network {
        project.network = network;
    }
    network::check(&mut project.network)
}
