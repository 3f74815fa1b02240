//! How sandboxes and volumes are named and labelled, on any engine.

use ongoing_types::ThreadId;

use crate::Volume;

pub const INSTALLATION_LABEL: &str = "ongoing.installation";
pub const THREAD_LABEL: &str = "ongoing.thread";
/// Names the volume that a container copies.
pub const COPY_LABEL: &str = "ongoing.copy";

pub fn sandbox(installation: &str, thread: &ThreadId) -> String {
    format!("ongoing-{installation}-{thread}")
}

pub fn volume(installation: &str, volume: &Volume) -> String {
    match volume {
        Volume::Workspace(project) => format!("ongoing-{installation}-{project}"),
        Volume::Home(thread) => format!("ongoing-{installation}-{thread}-home"),
        Volume::Login(login) => format!("ongoing-{installation}-{login}-login"),
    }
}
