//! Keeping a project's size current.

use std::{sync::Arc, time::Duration};

use ongoing_types::{DiskUsage, ProjectId};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use super::Runner;
use crate::{Control, Result};

/// A message that follows at once is not kept waiting by a measurement.
const DELAY: Duration = Duration::from_secs(2);
/// Well within the time that a visit lingers, so that its last change is measured too.
const AT_MOST_EVERY: Duration = Duration::from_secs(30);

/// Measures in the background when asked, for as long as it is kept.
pub struct Gauge {
    stale: Arc<Notify>,
    _task: AbortOnDropHandle<()>,
}

impl Gauge {
    pub fn new(control: &Control, runner: Runner, project: Option<ProjectId>) -> Self {
        let stale = runner.0.changed.clone();
        let (control, asked) = (control.clone(), stale.clone());
        let task = tokio::spawn(async move {
            while project.is_some() {
                asked.notified().await;
                control.sleep(DELAY).await;
                // If it fails, the size is merely older.
                let _ = measure(&control, &runner, &project).await;
                control.sleep(AT_MOST_EVERY).await;
            }
        });
        Self { stale, _task: AbortOnDropHandle::new(task) }
    }

    pub fn refresh_soon(&self) {
        self.stale.notify_one();
    }
}

/// Also stores the workspace's size as the project's.
pub(super) async fn measure(
    control: &Control,
    runner: &Runner,
    project: &Option<ProjectId>,
) -> Result<DiskUsage> {
    let usage: DiskUsage = runner.json("/files/usage", &()).await?;
    let bytes = i64::try_from(usage.workspace_bytes).unwrap_or(i64::MAX);
    let statement = sql!("UPDATE projects SET size_bytes = $1 WHERE id = $2", bytes, project);
    control.store.execute(statement).await?;
    Ok(usage)
}
