//! The manifest: the TOML file from which an app is registered.

pub mod payload_schema;

mod checks;
mod file;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use ongoing_types::{AppEmail, AppTerms, TriggerMode, TriggerType, WorkspacePath};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use file::{MAX_BYTES, read};

use super::schedule::Schedule;

/// A manifest that was checked, with its defaults filled in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub name: String,
    pub description: Option<String>,
    pub instruction: String,
    pub schedules: Vec<Schedule>,
    pub endpoints: Vec<Endpoint>,
    pub assets: Option<Assets>,
    pub kv: BTreeMap<String, Value>,
    pub secrets: Vec<String>,
    pub email: Option<AppEmail>,
    /// Those that it declares, and those of the URLs in `kv`.
    pub hosts: Vec<String>,
}

/// A webhook or an upload trigger.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Endpoint {
    pub kind: TriggerType,
    pub name: String,
    pub mode: TriggerMode,
    pub dir: WorkspacePath,
    pub docs: Option<String>,
    pub schema: Option<String>,
    pub max_bytes: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assets {
    pub base_dir: WorkspacePath,
    /// Like `files`, relative to `base_dir`.
    pub main: String,
    pub files: Vec<String>,
}

impl Manifest {
    pub fn endpoint(&self, name: &str) -> Option<&Endpoint> {
        self.endpoints.iter().find(|endpoint| endpoint.name == name)
    }

    /// What a person consents to. A manifest with other terms needs their consent again.
    pub fn terms(&self) -> AppTerms {
        let schedules = self.schedules.iter().map(|schedule| schedule.view().description);
        AppTerms {
            name: self.name.clone(),
            instruction: self.instruction.clone(),
            triggers: schedules.chain(self.endpoints.iter().map(Endpoint::in_words)).collect(),
            hosts: self.hosts.clone(),
            secrets: self.secrets.clone(),
        }
    }
}

impl Endpoint {
    pub fn fills_dir(&self) -> bool {
        self.kind == TriggerType::Upload || self.mode == TriggerMode::Ingest
    }

    fn in_words(&self) -> String {
        let (name, dir) = (&self.name, self.dir.absolute());
        match (self.kind, self.mode) {
            (TriggerType::Upload, TriggerMode::Run) => {
                format!("Upload “{name}”, which adds a file to {dir} and starts a run")
            }
            (TriggerType::Upload, _) => format!("Upload “{name}”, which adds a file to {dir}"),
            (_, TriggerMode::Run) => format!("Webhook “{name}”, which starts a run"),
            (_, TriggerMode::Ingest) => format!("Webhook “{name}”, which adds a line in {dir}"),
        }
    }
}
