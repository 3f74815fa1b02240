//! The events that people post.

use ongoing_link::protocol::{Item, Tuning};
use ongoing_types::{
    Actor, ApiError, ErrorCode, Event, EventBody, InputId, NewEvent, NewMessage, ThreadId,
    ThreadState, UndeliveredStatus, limits,
};

use super::{Edit, inbox, row::PLACEHOLDER_TITLE, settings, state};
use crate::{
    Caller, Control, Result, apps, fields, guardrails, permissions,
    providers::catalogue,
    tokens::new_id,
    workspace::{self, Attached},
};

const PLACEHOLDER_CHARS: usize = 60;

pub async fn post(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    event: NewEvent,
) -> Result<Event> {
    let paths = match &event {
        NewEvent::Message(message) => &message.attachments[..],
        _ => &[],
    };
    let thread = workspace::writable(control, caller, id);
    let attached = Attached::find(control, "payload.attachments", paths, thread).await?;
    let mut edit = Edit::by_participant(control, caller, id).await?;
    let event = match event {
        NewEvent::Message(message) => {
            send(&mut edit, caller, "payload.text", message, attached).await?
        }
        NewEvent::Interrupt(of) => {
            interrupt(&mut edit, caller, of.and_then(|it| it.input_id)).await?
        }
        NewEvent::Title { title } => settings::rename(&mut edit, caller, "payload.title", &title)?,
        NewEvent::PermissionResponse(response) => {
            permissions::respond(&mut edit, caller, response).await?
        }
    };
    edit.answer(caller, |_| event).await
}

pub(super) async fn send(
    edit: &mut Edit<'_>,
    caller: &Caller,
    field: &str,
    message: NewMessage,
    attached: Attached,
) -> Result<Event> {
    let NewMessage { text, effort, .. } = message;
    let gist = text.trim().lines().next().or(attached.first_name());
    let gist = gist.ok_or_else(|| ApiError::invalid(field, "is empty. Write a message."))?;
    check_length(field, &text)?;
    let thread = &mut edit.thread;
    catalogue::check_effort(
        &mut edit.tx,
        &thread.org_id,
        thread.agent,
        thread.model.as_deref(),
        effort.as_deref(),
    )
    .await?;
    if thread.waiting_messages >= limits::WAITING_MESSAGES {
        let message = format!(
            "{} messages already wait for the agent. Send this one when it has caught up.",
            limits::WAITING_MESSAGES
        );
        return Err(ErrorCode::RateLimited.because(message).retry_after(5).into());
    }

    if !thread.renamed && thread.title == PLACEHOLDER_TITLE {
        let gist = edit.scrubber.text(gist).replace(char::is_control, " ");
        thread.title = fields::shorten(&gist, PLACEHOLDER_CHARS);
    }
    thread.active_at = edit.now;
    let tuning = Tuning { effort: effort.clone().or(thread.effort.clone()), ..thread.tuning() };
    let input_id: InputId = new_id();
    let client_id = caller.claim.as_ref().map(|claim| claim.key.clone());
    let item = Item::Message {
        text: attached.appended_to(&text),
        images: attached.images(),
        tuning,
        resent: false,
    };
    let attachments = attached.list();
    let findings = guardrails::hidden_in_message(&edit.scrubber, &text);
    let body = EventBody::Message {
        input_id: input_id.clone(),
        text,
        attachments,
        effort,
        client_id,
        behind_run: edit.thread.run_id().cloned(),
    };
    let event = edit.log(caller.actor(), body);
    // The person may know that a limit is gone, and if it is not the work waits again.
    if edit.thread.is_held() && !crate::logins::is_signed_out(edit).await? {
        edit.lift_hold()?;
    }
    inbox::add(edit, &input_id, item).await?;
    for finding in findings {
        edit.log(Actor::Platform, finding);
    }
    edit.wake()?;
    Ok(event)
}

async fn interrupt(
    edit: &mut Edit<'_>,
    caller: &Caller,
    message: Option<InputId>,
) -> Result<Event> {
    let event = edit.log(caller.actor(), EventBody::Interrupt {});
    if let Some(app) = edit.thread.running_app().cloned() {
        match message {
            None => apps::runs::stop(edit, &app, "A person stopped it.").await?,
            Some(id) => {
                let is_it =
                    |entry: &inbox::Entry| entry.id == id && entry.is_message() && !entry.insistent;
                inbox::give_up(edit, UndeliveredStatus::Cancelled, is_it).await?
            }
        }
        return Ok(event);
    }
    edit.cancel_held().await?;
    match edit.thread.state {
        ThreadState::Ended => return Err(state::ended().into()),
        ThreadState::SpawnFailed => {
            inbox::give_up(edit, UndeliveredStatus::Cancelled, |entry| !entry.insistent).await?;
            if !edit.thread.has_messages_due() {
                edit.stop_awaiting_start();
            }
        }
        _ if !edit.thread.is_busy() => {}
        ThreadState::Live if edit.thread.sleep_after_seq.is_none() => {
            inbox::add(edit, &new_id(), Item::Interrupt).await?
        }
        // There is no agent to interrupt yet, so keep the message from reaching it.
        _ => edit.fall_asleep(Some("It was stopped before the agent started."))?,
    }
    Ok(event)
}

fn check_length(field: &str, text: &str) -> Result<(), ApiError> {
    if text.len() > limits::MESSAGE_BYTES {
        let message = format!(
            "The message has {} KiB, and the limit is {} KiB. Shorten it, or send it in parts.",
            text.len().div_ceil(1024),
            limits::MESSAGE_BYTES / 1024
        );
        return Err(ErrorCode::TooLarge.because(message).at(field));
    }
    Ok(())
}
