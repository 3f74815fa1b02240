//! Projects, the organization that holds them, and regions.

#[cfg(feature = "ssr")]
use ongoing_control::{
    Caller,
    accounts::organization,
    projects::{self, variables},
    regions,
};
use ongoing_types::*;

operations! {
    "Projects"

    /// Lists the organization's projects.
    GET "agents/projects" 200
    fn list_projects(; query: ProjectQuery) -> Page<Project>
        = |control, caller: Caller| projects::list(control, caller, query);

    /// Creates a project with an empty workspace.
    POST "agents/projects" 201
    fn create_project(; project: NewProject) -> Project
        = |control, caller: Caller| projects::create(control, caller, project);

    /// Describes a project.
    GET "agents/projects/{projectId}" 200
    fn get_project(id: ProjectId) -> Project
        = |control, caller: Caller| projects::get(control, caller, &id);

    /// Changes a project's settings. For its owner and for admins.
    PATCH "agents/projects/{projectId}" 200
    fn change_project(id: ProjectId; change: ProjectChange) -> Project
        = |control, caller: Caller| projects::change(control, caller, &id, change);

    /// Deletes a project with its workspace and all of its threads. For its owner and for admins.
    DELETE "agents/projects/{projectId}" 204
    fn delete_project(id: ProjectId) -> ()
        = |control, caller: Caller| projects::delete(control, caller, &id);

    /// Says what deleting a project would remove.
    GET "agents/projects/{projectId}/contents" 200
    fn get_project_contents(id: ProjectId) -> ProjectContents
        = |control, caller: Caller| projects::contents(control, caller, &id);

    /// Lists a project's environment variables.
    GET "agents/projects/{projectId}/variables" 200
    fn list_variables(id: ProjectId) -> Page<Variable>
        = |control, caller: Caller| variables::list(control, caller, &id);

    /// Sets an environment variable. For the project's owner and for admins.
    POST "agents/projects/{projectId}/variables" 201
    fn set_variable(id: ProjectId; variable: NewVariable) -> Variable
        = |control, caller: Caller| variables::set(control, caller, &id, variable);

    /// Removes an environment variable. For the project's owner and for admins.
    DELETE "agents/projects/{projectId}/variables/{name}" 204
    fn delete_variable(id: ProjectId, name: String) -> ()
        = |control, caller: Caller| variables::delete(control, caller, &id, &name);

    /// Describes the caller's organization.
    GET "organization" 200
    fn get_organization() -> Organization = |control, caller: Caller| organization::get(control, caller);

    /// Changes the organization's name or network settings. For admins.
    PATCH "organization" 200
    fn change_organization(; change: OrganizationChange) -> Organization
        = |control, caller: Caller| organization::change(control, caller, change);

    /// Lists the regions with their health, capacity and use. It never waits for an engine.
    GET "agents/regions" 200
    fn list_regions() -> Page<Region> = |control, caller: Caller| regions::list(control, caller);
}
