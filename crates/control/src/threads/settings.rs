//! Changing a thread's title and settings.

use ongoing_types::{Event, EventBody, PermissionMode, Thread, ThreadChange, ThreadId, limits};

use super::{Edit, ThreadRow};
use crate::{
    Caller, Control, Result, decisions, fields, logins, network, permissions,
    providers::{self, catalogue},
};

pub async fn change(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    mut change: ThreadChange,
) -> Result<Thread> {
    let mut edit = Edit::by_participant(control, caller, id).await?;
    if let Some(title) = change.title.take() {
        rename(&mut edit, caller, "title", &title)?;
    }
    let subscription = edit.thread.subscription();
    let changed = apply(&mut edit, caller, change).await?;
    if edit.thread.subscription() != subscription {
        logins::check_place(&mut edit.tx, &edit.thread, "providerId").await?;
        edit.replace_sandbox().await?;
    }
    // What held the work may not hold for another provider or model.
    if changed.provider_id.is_some()
        || (changed.model.is_some() && edit.thread.continues_at().is_some())
    {
        edit.lift_hold()?;
        logins::hold_if_signed_out(&mut edit).await?;
    }

    if changed != ThreadChange::default() {
        edit.log(caller.actor(), EventBody::Settings(changed));
    }
    if edit.thread.permission_mode == PermissionMode::Skip {
        permissions::allow_open(&mut edit, caller).await?;
    }
    decisions::expire(&mut edit).await?;
    Ok(edit.commit().await?.view())
}

pub(super) fn rename(
    edit: &mut Edit<'_>,
    caller: &Caller,
    field: &str,
    title: &str,
) -> Result<Event> {
    let title = fields::name(field, title)?;
    (edit.thread.title, edit.thread.renamed) = (title.clone(), true);
    Ok(edit.log(caller.actor(), EventBody::Title { title }))
}

/// Checks the settings and puts them in force. Returns those that really changed.
pub(super) async fn apply(
    edit: &mut Edit<'_>,
    caller: &Caller,
    mut change: ThreadChange,
) -> Result<ThreadChange> {
    let ThreadRow { org_id, agent, model, effort, .. } = &edit.thread;
    if let Some(id) = &change.provider_id {
        logins::or_provider(edit.control, &mut edit.tx, caller, Some(id), Some(*agent)).await?;
    }
    if let Some(Some(model)) = &mut change.model {
        *model = fields::name("model", model)?;
    }
    let picks_anew = change.model.is_some() || change.provider_id.is_some();
    if picks_anew && change.model.as_ref().unwrap_or(model).is_none() {
        let provider = change.provider_id.as_ref().unwrap_or(&edit.thread.provider_id);
        change.model = Some(providers::default_model(&mut edit.tx, caller, provider).await?);
    }
    if let Some(Some(network)) = &mut change.network {
        network::check(network)?;
    }
    // For a new thread too, since its spare may have connections open under the project's rules.
    if change.network.as_ref().is_some_and(|network| *network != edit.thread.network.0) {
        network::changed(edit.control, &mut edit.tx, org_id);
    }
    if change.model.is_some() || change.effort.is_some() {
        let model = change.model.as_ref().unwrap_or(model).as_deref();
        let effort = change.effort.as_ref().unwrap_or(effort).as_deref();
        match catalogue::check_effort(&mut edit.tx, org_id, *agent, model, effort).await {
            // The new model lacks the old effort level, so it gets its own default.
            Err(_) if change.effort.is_none() => change.effort = Some(None),
            checked => checked?,
        }
    }
    for (field, seconds, range) in [
        ("idleTimeoutSeconds", change.idle_timeout_seconds, limits::IDLE_TIMEOUT_SECONDS),
        (
            "permissionTimeoutSeconds",
            change.permission_timeout_seconds,
            limits::PERMISSION_TIMEOUT_SECONDS,
        ),
        ("ttlSeconds", change.ttl_seconds, limits::TTL_SECONDS),
    ] {
        seconds.map(|seconds| fields::within(field, seconds, range)).transpose()?;
    }

    let thread = &mut edit.thread;
    // A shorter time to live counts from now, or it could end the thread on the spot.
    if change.ttl_seconds.is_some_and(|ttl| ttl < thread.ttl_seconds) {
        thread.active_at = edit.now;
    }
    // The time for which its apps keep it is measured by that too.
    if let Some(ttl) = change.ttl_seconds.filter(|_| thread.has_had_apps()) {
        thread.kept_until.0 += (i64::from(ttl) - i64::from(thread.ttl_seconds)) * 1000;
    }
    Ok(ThreadChange {
        title: None,
        provider_id: set(&mut thread.provider_id, change.provider_id),
        model: set(&mut thread.model, change.model),
        effort: set(&mut thread.effort, change.effort),
        permission_mode: set(&mut thread.permission_mode, change.permission_mode),
        unattended: set(&mut thread.unattended, change.unattended),
        network: set(&mut thread.network.0, change.network),
        idle_timeout_seconds: set(&mut thread.idle_timeout_seconds, change.idle_timeout_seconds),
        permission_timeout_seconds: set(
            &mut thread.permission_timeout_seconds,
            change.permission_timeout_seconds,
        ),
        ttl_seconds: set(&mut thread.ttl_seconds, change.ttl_seconds),
    })
}

/// Gives the new value back if it differs from the old.
fn set<T: Clone + PartialEq>(setting: &mut T, new: Option<T>) -> Option<T> {
    new.filter(|new| new != setting).inspect(|new| *setting = new.clone())
}
