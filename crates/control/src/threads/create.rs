//! Making a thread, on its owner's spare sandbox if they have a fitting one.

use ongoing_types::{
    ApiError, NewMessage, NewThread, PermissionMode, Thread, ThreadChange, ThreadState,
};

use super::{Edit, ThreadRow, input, row::PLACEHOLDER_TITLE, settings, spares};
use crate::{
    Caller, Control, Result, fields, logins, projects, store::Json, tokens::new_id,
    workspace::Attached,
};

const IDLE_TIMEOUT_SECONDS: u32 = 15 * 60;
const PERMISSION_TIMEOUT_SECONDS: u32 = 5 * 60;
const TTL_SECONDS: u32 = 90 * 24 * 60 * 60;

pub async fn create(control: &Control, caller: &Caller, new: NewThread) -> Result<Thread> {
    let blank = blank(control, caller, &new).await?;
    // Attachments are looked for in the sandbox that the thread then takes over.
    let spare = async { spares::take(control, blank.clone()).await?.commit().await };
    let attached = Attached::find(control, "attachments", &new.attachments, spare).await?;
    let mut edit = claim(control, caller, blank, &new).await?;
    if new.message.is_some() || !new.attachments.is_empty() {
        let message = NewMessage { text: new.message.unwrap_or_default(), ..NewMessage::default() };
        input::send(&mut edit, caller, "message", message, attached).await?;
    }
    edit.answer(caller, ThreadRow::view).await
}

pub async fn warm_up(control: &Control, caller: &Caller, new: NewThread) -> Result<()> {
    let mut edit = spares::take(control, blank(control, caller, &new).await?).await?;
    let ThreadChange { model, effort, .. } = chosen(&new);
    settings::apply(&mut edit, caller, ThreadChange { model, effort, ..ThreadChange::default() })
        .await?;
    edit.answer(caller, |_| ()).await
}

/// Makes `blank` a listed thread with these settings.
pub(super) async fn claim<'a>(
    control: &'a Control,
    caller: &Caller,
    blank: ThreadRow,
    new: &NewThread,
) -> Result<Edit<'a>> {
    let mut edit = spares::take(control, blank.clone()).await?;
    let was_ready = edit.thread.state == ThreadState::Live;
    edit.thread.spare = false;
    edit.enter(ThreadState::Starting, None);
    if was_ready {
        edit.enter(ThreadState::Live, None);
    }

    settings::apply(&mut edit, caller, chosen(new)).await?;
    if let Some(title) = &new.title {
        (edit.thread.title, edit.thread.renamed) = (fields::name("title", title)?, true);
    }
    spares::replenish(control, &mut edit.tx, blank);
    Ok(edit)
}

/// A spare with the settings that cannot change later, and defaults for the rest.
pub(super) async fn blank(
    control: &Control,
    caller: &Caller,
    new: &NewThread,
) -> Result<ThreadRow> {
    let mut db = control.store.read().await?;
    let (provider_id, agent) =
        logins::or_provider(control, &mut db, caller, new.provider_id.as_ref(), new.agent).await?;
    drop(db);
    let (project_id, region_id) = if new.ephemeral {
        if new.project_id.is_some() {
            return Err(
                ApiError::invalid("projectId", "cannot be set for an ephemeral thread.").into()
            );
        }
        (None, control.region(new.region_id.as_deref())?.id.clone())
    } else {
        let project = projects::for_thread(control, caller, new.project_id.as_ref()).await?;
        if let Some(other) = new.region_id.as_deref().filter(|id| *id != project.region_id) {
            control.region(Some(other))?;
            let problem = format!(
                "must be the project's, which is `{}`. Name a project in `{other}`, or make the thread ephemeral.",
                project.region_id
            );
            return Err(ApiError::invalid("regionId", problem).into());
        }
        (Some(project.id), project.region_id)
    };
    let now = control.now();
    Ok(ThreadRow {
        id: new_id(),
        org_id: caller.org().clone(),
        owner_id: caller.id().clone(),
        project_id,
        region_id,
        spare: true,
        wants_agent: true,
        title: PLACEHOLDER_TITLE.to_owned(),
        renamed: false,
        agent,
        provider_id,
        model: None,
        effort: None,
        permission_mode: PermissionMode::default(),
        unattended: false,
        network: Json(None),
        idle_timeout_seconds: IDLE_TIMEOUT_SECONDS,
        permission_timeout_seconds: PERMISSION_TIMEOUT_SECONDS,
        ttl_seconds: TTL_SECONDS,
        state: ThreadState::Starting,
        state_reason: None,
        awaits_region: false,
        lease_epoch: 0,
        sleep_after_seq: None,
        wake_again: false,
        runner_boot: None,
        last_report: 0,
        conversation: None,
        branch_point: None,
        rewinds: 0,
        timeline: Json::default(),
        turn_is_shared: false,
        turn_id: None,
        background: false,
        waiting_messages: 0,
        hold: Json(None),
        is_retrying: false,
        runs: Json::default(),
        kept_until: now,
        warned_of_end: None,
        terminal_is_busy: false,
        last_turn_failed: false,
        open_permissions: 0,
        open_decisions: 0,
        has_decisions: false,
        unread: false,
        usage: Json::default(),
        last_seq: 0,
        revision: 0,
        created_at: now,
        active_at: now,
        quiet_since: now,
    })
}

fn chosen(new: &NewThread) -> ThreadChange {
    ThreadChange {
        model: Some(new.model.clone()),
        effort: Some(new.effort.clone()),
        permission_mode: new.permission_mode,
        unattended: new.unattended,
        network: Some(new.network.clone()),
        idle_timeout_seconds: new.idle_timeout_seconds,
        permission_timeout_seconds: new.permission_timeout_seconds,
        ttl_seconds: new.ttl_seconds,
        ..ThreadChange::default()
    }
}
