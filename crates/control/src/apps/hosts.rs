//! Hosts for an app's runs, as the subject of a decision.

use ongoing_types::{AppId, DecisionOption, DecisionType, Priority, Question};
use serde::{Deserialize, Serialize};

use super::AppRow;
use crate::{
    Result,
    network::{self, EVERY_HOST},
    threads::Edit,
};

const ALLOW: &str = "allow";
const REFUSE: &str = "refuse";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AppHosts {
    pub app: AppId,
    pub app_name: String,
    /// Entries for an allowlist, in their one spelling.
    pub hosts: Vec<String>,
}

impl AppHosts {
    pub fn cover(&self, other: &Self) -> bool {
        self.app == other.app && network::cover(&self.hosts, &other.hosts)
    }

    pub async fn verdict(&self, edit: &mut Edit<'_>) -> Result<Option<bool>> {
        Ok(match AppRow::load(&mut edit.tx, &self.app).await? {
            Some(app) => network::cover(&app.hosts.0, &self.hosts).then_some(true),
            None => Some(false),
        })
    }

    pub fn question(&self) -> Question {
        let (app, named) = (&self.app_name, self.named());
        Question {
            kind: DecisionType::Single,
            title: format!("Let the app {app} reach {named}?"),
            body: vec![format!(
                "Its runs may not reach `{}` yet. A run can send what is in the workspace, and the \
                 app's secrets, to any host that you allow.",
                self.hosts.join("`, `")
            )],
            options: vec![
                DecisionOption::new(ALLOW, "Allow for this app's runs"),
                DecisionOption::new(REFUSE, "Refuse"),
            ],
            fields: Vec::new(),
            default: "Refuse".to_owned(),
            priority: Priority::Normal,
        }
    }

    pub async fn apply(&self, edit: &mut Edit<'_>, option: &str) -> Result<()> {
        let app = AppRow::load(&mut edit.tx, &self.app).await?;
        let Some(mut app) = app.filter(|_| option == ALLOW) else { return Ok(()) };
        app.allow(&self.hosts);
        app.save(edit).await
    }

    pub fn news(&self, granted: bool) -> String {
        let may = if granted { "may now" } else { "may not" };
        format!("The runs of the app {} {may} reach {}.", self.app_name, self.named())
    }

    fn named(&self) -> String {
        match self.hosts.as_slice() {
            [host] if host == EVERY_HOST => "every public host".to_owned(),
            hosts => network::named(hosts),
        }
    }
}

impl AppRow {
    pub(super) fn allow(&mut self, hosts: &[String]) {
        self.hosts.0.extend_from_slice(hosts);
        self.hosts.0.sort();
        self.hosts.0.dedup();
    }
}
