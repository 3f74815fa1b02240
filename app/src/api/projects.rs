//! Projects and regions.

#[cfg(feature = "ssr")]
use ongoing_control::{Caller, projects, regions};
use ongoing_types::*;

operations! {
    "Projects"

    /// Lists the organization's projects.
    GET "agents/projects" 200
    fn list_projects() -> Page<Project> = |control, caller: Caller| projects::list(control, caller);

    /// Creates a personal project with an empty workspace.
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

    /// Lists the container engines, and says which of them cannot start sandboxes and why.
    GET "agents/regions" 200
    fn list_regions() -> Page<Region> = |control, _caller: Caller| regions::list(control);
}
