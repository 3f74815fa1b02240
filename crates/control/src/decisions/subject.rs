//! The platform's own decisions. Each has a subject, which an approval puts in force, and something
//! may be waiting for it: a connection, say.

use std::time::Duration;

use ongoing_types::{
    Actor, ApiError, Decision, DecisionStatus, ErrorCode, OrgId, Question, ThreadId,
};
use serde::{Deserialize, Serialize};

use super::{
    close, input_id, open,
    request::{DEFAULT_TTL_MINUTES, Request},
    row,
    waiters::{self, Waiter},
    wording,
};
use crate::{
    Control, Result, apps, github, network,
    store::Tx,
    threads::{Edit, ThreadRow, inbox},
    tokens,
};

/// For this long after a person has refused, a retry is refused without asking them again.
const REFUSAL_MEMORY: Duration = Duration::from_mins(15);
const MAX_OPEN: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Subject {
    Hosts(network::Hosts),
    AppHosts(apps::AppHosts),
    Repository(github::Repository),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Granted,
    Refused,
    /// The decision is still open. If it is approved later, the agent is told.
    Unanswered,
}

pub enum Asked {
    /// There was no need to ask: whether it is granted.
    Settled(bool),
    Open(Box<Decision>),
}

impl Subject {
    /// Whether a decision about this also answers `other`.
    fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Hosts(these), Self::Hosts(those)) => these.cover(those),
            (Self::AppHosts(these), Self::AppHosts(those)) => these.cover(those),
            _ => self == other,
        }
    }

    /// Whether it is granted, if the settings in force say so without anybody being asked.
    async fn verdict(&self, edit: &mut Edit<'_>) -> Result<Option<bool>> {
        match self {
            Self::Hosts(hosts) => hosts.verdict(edit).await,
            Self::AppHosts(hosts) => hosts.verdict(edit).await,
            Self::Repository(repository) => repository.verdict(edit).await,
        }
    }

    fn question(&self, thread: &ThreadRow) -> Question {
        match self {
            Self::Hosts(hosts) => hosts.question(thread),
            Self::AppHosts(hosts) => hosts.question(),
            Self::Repository(repository) => repository.question(thread),
        }
    }

    /// Puts the option that a person chose in force, after which `verdict` says so.
    async fn apply(&self, edit: &mut Edit<'_>, option: &str, by: &Actor) -> Result<()> {
        match self {
            Self::Hosts(hosts) => hosts.apply(edit, option, by).await,
            Self::AppHosts(hosts) => hosts.apply(edit, option).await,
            Self::Repository(repository) => repository.apply(edit, option).await,
        }
    }

    /// What the agent is told.
    pub fn news(&self, granted: bool) -> String {
        match self {
            Self::Hosts(hosts) => hosts.news(granted),
            Self::AppHosts(hosts) => hosts.news(granted),
            Self::Repository(repository) => repository.news(granted),
        }
    }
}

/// Asks the person, or joins the decision that is open, and waits up to `patience` for the answer.
/// With too many such decisions open in the thread, the error is `rate_limited`.
pub async fn ask(
    control: &Control,
    thread: &ThreadId,
    subject: Subject,
    patience: Duration,
) -> Result<Outcome> {
    let outcome = |granted| if granted { Outcome::Granted } else { Outcome::Refused };
    let edit = Edit::by_platform(control, thread).await?.filter(|edit| edit.thread.is_awake());
    let mut edit = edit.ok_or_else(|| ApiError::not_found("running thread"))?;
    // A spare has no log in which to ask. Without it, the thread to come starts anew and asks then.
    if edit.thread.spare && subject.verdict(&mut edit).await?.is_none() {
        return edit.discard().await.map(|()| Outcome::Unanswered);
    }
    let deadline = edit.now + patience;
    let before = (edit.thread.last_seq, edit.thread.open_decisions);
    let asked = raise(&mut edit, subject, None).await?;
    // Most calls are retries, which find a decision and leave the thread as it is.
    let is_new = (edit.thread.last_seq, edit.thread.open_decisions) != before;
    let decision = match asked {
        Asked::Open(decision) => decision,
        // A grant may be in the writer's open batch. Committing waits until readers see it too.
        Asked::Settled(granted) if is_new || granted => {
            return edit.commit().await.map(|_| outcome(granted));
        }
        Asked::Settled(granted) => return Ok(outcome(granted)),
    };
    let waiter = match patience.is_zero() {
        true => None,
        false => Some(Waiter::join(&mut edit, &decision.id, deadline).await?),
    };
    if is_new {
        edit.commit().await?;
    } else if waiter.is_some() {
        edit.tx.commit().await?;
    }
    let Some(waiter) = waiter else { return Ok(Outcome::Unanswered) };
    Ok(waiter.wait().await?.map_or(Outcome::Unanswered, outcome))
}

/// Finds or opens the decision. With a `reason`, it is the agent that asks ahead, and it will be
/// told the outcome whatever that is.
pub async fn raise(edit: &mut Edit<'_>, subject: Subject, reason: Option<&str>) -> Result<Asked> {
    if let Some(granted) = subject.verdict(edit).await? {
        return Ok(Asked::Settled(granted));
    }
    let asked_by = if reason.is_some() { Actor::Agent } else { Actor::Platform };
    let recent = row::with_subjects(edit, REFUSAL_MEMORY).await?;
    for (decision, _) in recent.iter().filter(|(_, earlier)| earlier.covers(&subject)) {
        if decision.status == DecisionStatus::Open {
            let mut decision = decision.clone();
            if reason.is_some() && decision.asked_by != asked_by {
                decision.asked_by = asked_by;
                row::update(edit, &decision).await?;
            }
            return Ok(Asked::Open(Box::new(decision)));
        }
        // An agent that gives its reason may ask again.
        if reason.is_none() {
            return Ok(Asked::Settled(false));
        }
    }
    if recent.iter().filter(|(it, _)| it.status == DecisionStatus::Open).count() >= MAX_OPEN {
        let message = format!("{MAX_OPEN} requests for access already wait for the person.");
        return Err(ErrorCode::RateLimited.because(message).into());
    }

    let mut question = subject.question(&edit.thread);
    question.body.extend(reason.map(|reason| format!("The agent's reason: {reason}")));
    let request = Request { question, ttl_minutes: DEFAULT_TTL_MINUTES };
    let decision = open(edit, asked_by, &tokens::new_secret(), request).await?;
    row::set_subject(edit, &decision.id, &subject).await?;
    Ok(match decision.status {
        DecisionStatus::Open => Asked::Open(Box::new(decision)),
        _ => Asked::Settled(false),
    })
}

/// After `tx`, which changes what is granted, closes the decisions that it leaves pointless.
pub fn close_moot(control: &Control, tx: &mut Tx, org: &OrgId) {
    let (control, org) = (control.clone(), org.clone());
    tx.after_commit(move || {
        control.clone().spawn(async move { drop(close_moot_now(&control, &org).await) });
    });
}

/// Closes a decision about `subject`, puts its answer in force, and tells the agent if that helps.
pub(super) async fn conclude(
    edit: &mut Edit<'_>,
    subject: &Subject,
    decision: Decision,
    status: DecisionStatus,
    by: Actor,
) -> Result<Decision> {
    let answer = decision.answer.clone().unwrap_or_default();
    for option in answer.option_ids.iter().flatten() {
        subject.apply(edit, option, &by).await?;
    }
    let granted = subject.verdict(edit).await? == Some(true);
    if !granted && matches!(by, Actor::User { .. }) {
        row::set_refused(edit, &decision.id).await?;
    }
    let was_awaited = waiters::release(edit, &decision.id, granted).await?;
    let decision = close(edit, decision, status, by).await?;

    // What an app may reach is for its next run, and no reason to wake the chat.
    let is_news = !matches!(subject, Subject::AppHosts(_))
        && (decision.asked_by == Actor::Agent || (granted && !was_awaited));
    if is_news || answer.comment.is_some() {
        let text = match decision.answer {
            Some(_) => format!("{}\n\n{}", wording::outcome(&decision), subject.news(granted)),
            None => subject.news(granted),
        };
        inbox::tell(edit, &input_id(&decision.id), text).await?;
    }
    Ok(decision)
}

async fn close_moot_now(control: &Control, org: &OrgId) -> Result<()> {
    let threads = row::threads_with_open_subjects(&mut *control.store.read().await?, org).await?;
    for thread in threads {
        let Some(mut edit) = Edit::by_platform(control, &thread).await? else { continue };
        for (decision, subject) in row::with_subjects(&mut edit, Duration::ZERO).await? {
            if decision.status == DecisionStatus::Open
                && subject.verdict(&mut edit).await?.is_some()
            {
                conclude(&mut edit, &subject, decision, DecisionStatus::Cancelled, Actor::Platform)
                    .await?;
            }
        }
        edit.commit().await?;
    }
    Ok(())
}
