//! The tool with which an agent asks ahead for hosts.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, Tool};
use crate::{
    Result,
    decisions::{
        self,
        subject::{self, Asked, Subject},
    },
    fields,
    network::Hosts,
    threads::Edit,
};

const MAX_REASON_CHARS: usize = 2_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// Up to 20, without scheme or port: `example.com`, or `*.example.com` for its subdomains.
    hosts: Vec<String>,
    /// What you need them for, in a sentence for the person.
    reason: String,
}

impl Tool for Request {
    const NAME: &str = "og_network_request";
    const DESCRIPTION: &str = "Ask the person, in one go, for the hosts that your work will need. The \
        sandbox reaches the outside only through a proxy, which your tools already use. It holds a \
        connection to a host that is not allowed yet for a minute while the person is asked, and then \
        answers 403 (curl and git say `CONNECT tunnel failed, response 403`). This returns at once, and \
        says whether the hosts are allowed, refused or being asked about; the answer then arrives as a \
        new message.";

    async fn call(self, call: &Call) -> Result<Value> {
        let mut edit = call.edit().await?;
        let subject = Hosts::lacking(&mut edit, self.hosts).await?;
        ask_ahead(edit, subject, &self.reason).await
    }
}

/// Its `status` is `allowed`, `refused`, or that of the decision which the person now has.
pub(super) async fn ask_ahead(mut edit: Edit<'_>, subject: Subject, reason: &str) -> Result<Value> {
    fields::at_most("reason", reason, MAX_REASON_CHARS)?;
    let asked = subject::raise(&mut edit, subject.clone(), Some(reason)).await?;
    edit.commit().await?;
    Ok(match asked {
        Asked::Settled(true) => json!({ "status": "allowed", "message": subject.news(true) }),
        Asked::Settled(false) => json!({ "status": "refused", "message": subject.news(false) }),
        Asked::Open(decision) => super::decisions::report(&decision, decisions::receipt(&decision)),
    })
}
