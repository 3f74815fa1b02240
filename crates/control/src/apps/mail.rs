//! An app's mail. It goes to the thread's owner, and to nobody else.

use ongoing_types::{ErrorCode, HoldReason, RunId};

use super::{
    AppRow,
    limits::{self, Rate},
    runs::MAX_FAILURES,
};
use crate::{
    Result, fields,
    mail::{self, Block, Letter},
    threads::Edit,
};

const MAX_BODY_CHARS: usize = 100_000;

pub async fn from_agent(
    edit: &mut Edit<'_>,
    app: &AppRow,
    subject: &str,
    body: String,
) -> Result<()> {
    let Some(email) = &app.manifest.0.email else {
        let message = "This app may not send mail. Add an [email] table with a `purpose` to its \
                       manifest, and register it again.";
        return Err(ErrorCode::Forbidden.because(message).into());
    };
    let subject = fields::name("subject", &Vec::from_iter(subject.split_whitespace()).join(" "))?;
    fields::at_most("body", &body, MAX_BODY_CHARS)?;
    limits::count(edit.control, &mut edit.tx, &app.id, Rate::Mail).await?;
    let footer = card(edit, format!("Sent by your app {}", app.name), &email.purpose);
    send(edit, app, &subject, vec![Block::Markdown(body), footer]).await
}

pub(super) async fn failed(
    edit: &mut Edit<'_>,
    app: &AppRow,
    run: &RunId,
    summary: &str,
) -> Result<()> {
    if !wants_failures(app) {
        return Ok(());
    }
    match limits::count(edit.control, &mut edit.tx, &app.id, Rate::FailureNotice).await {
        Err(refusal) if refusal.0.code == ErrorCode::RateLimited => return Ok(()),
        counted => counted?,
    }
    let link = card(edit, "Open the app".into(), &format!("The run's id is {run}."));
    let subject = format!("A run of {} failed", app.name);
    send(edit, app, &subject, vec![Block::Paragraph(summary.to_owned()), link]).await
}

pub(super) async fn disabled(edit: &mut Edit<'_>, app: &AppRow) -> Result<()> {
    if !wants_failures(app) {
        return Ok(());
    }
    let news =
        format!("{MAX_FAILURES} runs in a row failed, so it runs no more until you resume it.");
    let blocks = vec![Block::Paragraph(news), card(edit, "Open the app".into(), "")];
    send(edit, app, &format!("{} was disabled", app.name), blocks).await
}

/// Only the owner can end a wait for a sign-in, so they hear of it whatever the manifest says.
pub(super) async fn waits(edit: &mut Edit<'_>, app: &AppRow, reason: HoldReason) -> Result<()> {
    let (cause, remedy) = match reason {
        HoldReason::SignIn => ("you to sign in", "Sign in from its thread, and it carries on."),
        HoldReason::UsageLimit => ("a usage limit", "It carries on when the limit resets."),
    };
    let blocks = vec![Block::Paragraph(remedy.into()), card(edit, "Open the app".into(), "")];
    send(edit, app, &format!("{} is waiting for {cause}", app.name), blocks).await
}

/// The owner hears of it whatever the manifests say, since no run could tell them afterwards.
pub(super) async fn ending(edit: &mut Edit<'_>, warning: String) -> Result<()> {
    let subject = format!("The thread “{}” and its apps end soon", edit.thread.title);
    let blocks = vec![Block::Paragraph(warning), card(edit, "Open its apps".into(), "")];
    to_owner(edit, subject, blocks).await
}

fn wants_failures(app: &AppRow) -> bool {
    app.manifest.0.email.as_ref().is_some_and(|email| email.notify_on_failure)
}

fn card(edit: &Edit<'_>, text: String, detail: &str) -> Block {
    let url = format!("{}/threads/{}/apps", edit.control.options.origin, edit.thread.id);
    Block::Link { text, url, detail: detail.to_owned() }
}

async fn send(edit: &mut Edit<'_>, app: &AppRow, subject: &str, blocks: Vec<Block>) -> Result<()> {
    let prefix = app.manifest.0.email.as_ref().map_or("", |email| &email.subject_prefix);
    to_owner(edit, [prefix, subject].concat(), blocks).await
}

async fn to_owner(edit: &mut Edit<'_>, subject: String, blocks: Vec<Block>) -> Result<()> {
    let owner = "SELECT email FROM users WHERE id = $1 AND removed_at IS NULL";
    let Some((to,)) = sql!(owner, edit.thread.owner_id).optional(&mut edit.tx).await? else {
        return Ok(());
    };
    let letter = edit.scrubber.value(Letter { to, subject, blocks });
    mail::enqueue(edit.control, &mut edit.tx, letter).await
}
