//! The policy and the allowlists that hold for a thread at this moment.

use ongoing_types::{Network, NetworkPolicy, ThreadId};

use super::allowlist;
use crate::{
    Result,
    apps::AppHosts,
    github::grants,
    store::{Connection, Flag, Json},
};

pub struct Rules {
    /// The thread's own, or else its project's, or else the organization's policy with no hosts.
    pub network: Network,
    pub unattended: bool,
    /// The hosts that hold besides, under every policy.
    also: Vec<String>,
    /// The app whose run holds the thread, with the hosts that its grant adds.
    pub run: Option<AppHosts>,
}

impl Rules {
    pub async fn of(db: &mut Connection, thread: &ThreadId) -> Result<Self> {
        type Row = (Flag, Json<Option<Network>>, Option<Json<Network>>, Json<Network>);
        let query = sql!(
            "SELECT unattended, threads.network, projects.network, orgs.network
             FROM threads JOIN orgs ON orgs.id = threads.org_id
             LEFT JOIN projects ON projects.id = threads.project_id WHERE threads.id = $1",
            thread
        );
        let (unattended, Json(own), project, Json(org)): Row = query
            .optional(db)
            .await?
            .ok_or_else(|| ongoing_types::ApiError::not_found("thread"))?;
        let network = (own.or(project.map(|Json(network)| network)))
            .unwrap_or(Network { policy: org.policy, hosts: Vec::new() });
        let also = org.hosts.into_iter().chain(grants::host(db, thread).await?).collect();
        let run = sql!(
            "SELECT apps.id, name, hosts FROM threads JOIN apps ON apps.id = running_app_id
             WHERE threads.id = $1 AND granted = 1",
            thread
        );
        let run = run.optional(db).await?;
        let run = run.map(|(app, app_name, Json(hosts))| AppHosts { app, app_name, hosts });
        Ok(Self { network, unattended: unattended.into(), also, run })
    }

    pub fn allow(&self, host: &str) -> bool {
        self.network.policy == NetworkPolicy::Open
            || self.network.hosts.iter().chain(&self.also).any(|it| allowlist::covers(it, host))
    }

    pub fn allow_for_run(&self, host: &str) -> bool {
        self.run.iter().flat_map(|run| &run.hosts).any(|entry| allowlist::covers(entry, host))
    }

    /// Whether a host that they do not allow is put to the person.
    pub fn ask(&self) -> bool {
        self.network.policy == NetworkPolicy::Ask && !self.unattended
    }
}
