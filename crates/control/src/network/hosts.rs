//! Hosts as the subject of a decision.

use ongoing_types::{
    Actor, ApiError, DecisionOption, DecisionType, EventBody, NetworkPolicy, Priority, Question,
    ThreadChange,
};
use serde::{Deserialize, Serialize};

use super::{allowlist, rules::Rules};
use crate::{
    Result,
    apps::AppHosts,
    decisions::subject::Subject,
    store::Json,
    threads::{Edit, ThreadRow},
};

const ALLOW: &str = "allow";
const ALLOW_ALL: &str = "allow_all";
const REFUSE: &str = "refuse";
const MAX_AT_ONCE: usize = 20;

/// Entries for an allowlist, in their one spelling.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hosts(pub(super) Vec<String>);

impl Hosts {
    /// Those of `hosts` that the thread may not reach yet. A run asks for its app alone.
    pub async fn lacking(edit: &mut Edit<'_>, mut hosts: Vec<String>) -> Result<Subject> {
        allowlist::normalize("hosts", &mut hosts, MAX_AT_ONCE)?;
        if hosts.is_empty() {
            return Err(ApiError::invalid("hosts", "must name a host, like example.com.").into());
        }
        let lacking = beyond_reach(edit, &hosts).await?;
        Ok(match &edit.thread.runs.0.current {
            _ if lacking.is_empty() => Subject::Hosts(Self(hosts)),
            Some(run) => Subject::AppHosts(AppHosts {
                app: run.app_id.clone(),
                app_name: run.app_name.clone(),
                hosts: lacking,
            }),
            None => Subject::Hosts(Self(lacking)),
        })
    }

    pub fn cover(&self, other: &Self) -> bool {
        allowlist::cover(&self.0, &other.0)
    }

    pub async fn verdict(&self, edit: &mut Edit<'_>) -> Result<Option<bool>> {
        edit.save_early().await?;
        let rules = Rules::of(&mut edit.tx, &edit.thread.id).await?;
        let allowed = self.0.iter().all(|host| rules.allow(host));
        Ok((allowed || !rules.ask()).then_some(allowed))
    }

    pub fn question(&self, thread: &ThreadRow) -> Question {
        let scope = if goes_to_project(thread) { "project" } else { "thread" };
        let named = allowlist::named(&self.0);
        let these = if self.0.len() == 1 { "this host" } else { "these hosts" };
        Question {
            kind: DecisionType::Single,
            title: format!("Let the agent reach {named}?"),
            body: vec![format!(
                "The {scope}'s allowlist lacks `{}`. The agent can send what is in its workspace to \
                 any host that you allow.",
                self.0.join("`, `")
            )],
            options: vec![
                DecisionOption::new(ALLOW, format!("Allow {these} for the {scope}")),
                DecisionOption::new(ALLOW_ALL, format!("Allow every public host for the {scope}")),
                DecisionOption::new(REFUSE, "Refuse"),
            ],
            fields: Vec::new(),
            default: "Refuse".to_owned(),
            priority: Priority::High,
        }
    }

    pub async fn apply(&self, edit: &mut Edit<'_>, option: &str, by: &Actor) -> Result<()> {
        let mut network = Rules::of(&mut edit.tx, &edit.thread.id).await?.network;
        match option {
            ALLOW => network.hosts.extend(self.0.iter().cloned()),
            ALLOW_ALL => network.policy = NetworkPolicy::Open,
            _ => return Ok(()),
        }
        super::check(&mut network)?;
        if goes_to_project(&edit.thread) {
            let (network, project) = (Json(network), &edit.thread.project_id);
            sql!("UPDATE projects SET network = $1 WHERE id = $2", network, project)
                .run(&mut edit.tx)
                .await?;
        } else {
            edit.thread.network.0 = Some(network.clone());
            let change = ThreadChange { network: Some(Some(network)), ..ThreadChange::default() };
            edit.log(by.clone(), EventBody::Settings(change));
        }
        super::changed(edit.control, &mut edit.tx, &edit.thread.org_id);
        Ok(())
    }

    pub fn news(&self, granted: bool) -> String {
        let hosts = self.0.join(", ");
        match granted {
            true => format!("The sandbox may now reach {hosts}. Try again what needed that."),
            false => {
                format!("The sandbox may not reach {hosts}. Do without, or say what you need.")
            }
        }
    }
}

/// Those of `hosts` that the thread's own rules do not allow.
pub async fn beyond_reach(edit: &mut Edit<'_>, hosts: &[String]) -> Result<Vec<String>> {
    let rules = Rules::of(&mut edit.tx, &edit.thread.id).await?;
    Ok(hosts.iter().filter(|host| !rules.allow(host)).cloned().collect())
}

fn goes_to_project(thread: &ThreadRow) -> bool {
    thread.project_id.is_some() && thread.network.0.is_none()
}
