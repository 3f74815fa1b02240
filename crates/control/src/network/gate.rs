//! Judges the connections that one sandbox makes through the egress proxy.

use std::time::Duration;

use ongoing_gateway::{Gatekeeper, Revocation, Target, Vendor};
use ongoing_types::{NetworkPolicy, ThreadId};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{
    Hosts,
    contacts::{self, Contact},
    rules::Rules,
};
use crate::{
    Control, Result,
    apps::AppHosts,
    decisions::subject::{self, Outcome, Subject},
};

/// How long a connection waits for the person.
const HOLD: Duration = Duration::from_secs(60);
const RETRY_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Gate {
    pub control: Control,
    pub thread: ThreadId,
    /// Of the subscription that the sandbox is on.
    pub vendor: Option<Vendor>,
    /// Cancelling it cuts every connection.
    pub unlinked: CancellationToken,
}

impl Gatekeeper for Gate {
    fn vouches_for(&self, target: &Target) -> bool {
        self.vendor.is_some_and(|vendor| vendor.refreshes_at(target))
    }

    async fn admit(&self, host: &str) -> Result<Revocation, String> {
        // Before the rules are read, so that no change falls in between.
        let changes = self.control.network.changes.subscribe();
        let (reason, announce) = match self.judge(host).await {
            Ok(None) => return Ok(Box::pin(self.clone().revocation(host.to_owned(), changes))),
            Ok(Some(refusal)) => refusal,
            Err(error) => (format!("{host} is not allowed yet. {}", error.0.message), true),
        };
        let contact = Contact::Refused { reason: &reason, announce };
        contacts::record(&self.control, &self.thread, host, contact);
        Err(reason)
    }

    fn record(&self, host: &str, refusal: Option<&str>) {
        let refused = |reason| Contact::Refused { reason, announce: true };
        let contact = refusal.map_or(Contact::Allowed, refused);
        contacts::record(&self.control, &self.thread, host, contact);
    }
}

impl Gate {
    /// Why the host is refused, if it is, and whether that is news to the person.
    async fn judge(&self, host: &str) -> Result<Option<(String, bool)>> {
        let Some(mut rules) = self.barring(host).await? else { return Ok(None) };
        // The CLI tries it for details that it can do without, which is nothing to ask a person.
        if self.vendor.is_some_and(|vendor| vendor.is_backend(host)) {
            return Ok(Some((format!("{host} is reached only through the gateway."), false)));
        }
        // Nobody watches a run, so it does not wait. The answer is for the next one.
        if let Some(run) = rules.run.clone().filter(|_| rules.ask()) {
            let subject = Subject::AppHosts(AppHosts { hosts: vec![host.to_owned()], ..run });
            subject::ask(&self.control, &self.thread, subject, Duration::ZERO).await?;
            let why =
                "is not among the app's hosts. The person decides whether later runs may reach it";
            return Ok(Some((format!("{host} {why}."), false)));
        }
        let mut outcome = Outcome::Refused;
        if rules.ask() {
            let subject = Subject::Hosts(Hosts(vec![host.to_owned()]));
            outcome = subject::ask(&self.control, &self.thread, subject, HOLD).await?;
            let Some(now) = self.barring(host).await? else { return Ok(None) };
            rules = now;
        }
        let why = match (rules.network.policy, outcome) {
            (NetworkPolicy::Closed, _) => "the network policy is closed",
            _ if rules.unattended => "an unattended thread asks nobody",
            (_, Outcome::Unanswered) => {
                "the person has not answered yet. The agent gets a message if they allow it"
            }
            _ => "the person refused it",
        };
        Ok(Some((format!("{host} is not on the allowlist, and {why}."), !rules.ask())))
    }

    /// The rules, if they keep the thread from this host.
    async fn barring(&self, host: &str) -> Result<Option<Rules>> {
        let rules = Rules::of(&mut *self.control.store.read().await?, &self.thread).await?;
        Ok((!rules.allow(host) && !rules.allow_for_run(host)).then_some(rules))
    }

    async fn revocation(self, host: String, mut changes: watch::Receiver<()>) {
        let revoked = async {
            while changes.changed().await.is_ok() {
                match self.barring(&host).await {
                    Ok(Some(_)) => break,
                    Ok(None) => {}
                    // Rules that could not be read have revoked nothing yet.
                    Err(_) => {
                        tokio::time::sleep(RETRY_AFTER).await;
                        changes.mark_changed();
                    }
                }
            }
        };
        self.unlinked.run_until_cancelled(revoked).await;
    }
}
