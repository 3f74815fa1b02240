//! Forks: a new thread in the same project that knows another's conversation. The same agent gets a
//! copy of the CLI's own memory. The other one, or one whose copy fails, gets a recap.

use axum::body::Body;
use http_body_util::Limited;
use ongoing_link::{
    conversations::{Lookup, MAX_FILES, TRANSCRIPT_BYTES},
    protocol::Item,
};
use ongoing_types::*;

use super::{Edit, ThreadRow, create, inbox, input, spares};
use crate::{
    Caller, Control, Result,
    checkpoints::resume_points,
    driver::recap,
    fields, logins,
    store::{Connection, Json},
    tokens::new_id,
    workspace::{Attached, Runner},
};

pub async fn fork(
    control: &Control,
    caller: &Caller,
    id: &ThreadId,
    fork: NewFork,
) -> Result<Thread> {
    let mut db = control.store.read().await?;
    let mut source = ThreadRow::find(&mut db, caller, id).await?;
    if fork.take_over {
        ThreadRow::find_to_act(&mut db, caller, id).await?;
    }
    let settings = settings(control, &mut db, caller, &source, &fork).await?;
    // The CLI's own name for the conversation, and where to cut it off.
    let memory = match &fork.turn_id {
        Some(turn) => {
            source.last_seq = end_of(&mut db, id, turn).await?;
            if source.timeline.0.is_undone(source.last_seq) {
                let message = "That turn has been undone. Choose one that still counts.";
                return Err(ErrorCode::Conflict.because(message).at("turnId").into());
            }
            resume_points::find(&mut db, id, turn).await?.map(|(name, point)| (name, Some(point)))
        }
        None => source.chat_conversation().map(|name| (name, source.branch_point.clone())),
    };
    let lines = recap::for_fork(&mut db, &source).await?;
    drop(db);

    let mut blank = create::blank(control, caller, &settings).await?;
    // A spare's CLI may be up already, in a conversation of its own.
    blank.rewinds += 1;
    // An ephemeral thread has no home in which its CLI could have kept anything.
    let memory = memory.filter(|_| blank.agent == source.agent && source.project_id.is_some());
    let mut holder = None;
    if let Some((name, _)) = &memory {
        let spare = ThreadRow { wants_agent: false, ..blank.clone() };
        let spare = spares::take(control, spare).await?.commit().await?;
        holder = copy(control, &source, &spare, name).await.ok().map(|()| spare.id);
    }

    let mut edit = create::claim(control, caller, blank, &settings).await?;
    let memory = memory.filter(|_| holder.as_ref() == Some(&edit.thread.id));
    let event = EventBody::Forked {
        from: source.id.clone(),
        to: edit.thread.id.clone(),
        turn_id: fork.turn_id,
        title: source.title.clone(),
        by_recap: memory.is_none(),
    };
    if let Some((name, point)) = memory {
        (edit.thread.conversation, edit.thread.branch_point) = (Some(name), point);
    }
    sql!("INSERT INTO inheritances VALUES ($1, $2)", edit.thread.id, Json(lines))
        .run(&mut edit.tx)
        .await?;
    edit.log(caller.actor(), event.clone());
    if fork.take_over {
        carry_on(&mut edit, &source).await?;
    }
    if let Some(text) = fork.message {
        let message = NewMessage { text, ..NewMessage::default() };
        input::send(&mut edit, caller, "message", message, Attached::default()).await?;
    }
    if !fork.take_over {
        return edit.answer(caller, ThreadRow::view).await;
    }

    // In the same transaction, so that the work goes on in exactly one of the two.
    let (mut tx, forked) = edit.finish().await?;
    let source = ThreadRow::find(&mut tx, caller, id).await?;
    if (source.is_awake() && source.is_working()) || source.run_id().is_some() {
        let message = "The thread is at work, so there is nothing to take over. Stop it first.";
        return Err(ErrorCode::Conflict.because(message).at("takeOver").into());
    }
    let mut edit = Edit::new(control, tx, source);
    edit.drop_held().await?;
    edit.log(caller.actor(), event);
    edit.answer(caller, |_| forked.view()).await
}

/// The source's, except for what belongs to its agent or provider if the fork has another.
async fn settings(
    control: &Control,
    db: &mut Connection,
    caller: &Caller,
    source: &ThreadRow,
    fork: &NewFork,
) -> Result<NewThread> {
    let wanted = fork.agent.unwrap_or(source.agent);
    let own = (wanted == source.agent).then_some(&source.provider_id);
    let provider = fork.provider_id.as_ref();
    let (provider, agent) =
        match logins::or_provider(control, db, caller, provider.or(own), Some(wanted)).await {
            Ok(chosen) => chosen,
            // The source's provider is gone, or the one that was named serves only the other agent.
            Err(_) => {
                let agent = fork.agent.or(provider.is_none().then_some(wanted));
                logins::or_provider(control, db, caller, provider, agent).await?
            }
        };
    let is_alike = agent == source.agent && provider == source.provider_id;
    let suffix = if agent == source.agent { "fork" } else { agent.name() };
    Ok(NewThread {
        agent: Some(agent),
        provider_id: Some(provider),
        effort: source.effort.clone().filter(|_| is_alike && fork.model.is_none()),
        model: fork.model.clone().or(source.model.clone().filter(|_| is_alike)),
        permission_mode: Some(source.permission_mode),
        unattended: Some(source.unattended),
        network: source.network.0.clone(),
        project_id: source.project_id.clone(),
        ephemeral: source.project_id.is_none(),
        region_id: Some(source.region_id.clone()),
        idle_timeout_seconds: Some(source.idle_timeout_seconds),
        permission_timeout_seconds: Some(source.permission_timeout_seconds),
        ttl_seconds: Some(source.ttl_seconds),
        title: Some(format!(
            "{} ({suffix})",
            fields::shorten(&source.title, limits::NAME_CHARS - 20)
        )),
        ..NewThread::default()
    })
}

/// The `seq` of the turn's last event.
async fn end_of(db: &mut Connection, thread: &ThreadId, turn: &TurnId) -> Result<u64> {
    // Its checkpoint says where it began, so only its own events are read.
    // An id is only letters and digits, and a quote inside an event's text is escaped.
    let query = sql!(
        "SELECT seq FROM events WHERE thread_id = $1 AND event LIKE $3 AND seq >=
           (SELECT COALESCE(MIN(seq), 0) FROM checkpoints WHERE thread_id = $1 AND turn_id = $2)
         ORDER BY seq LIMIT 1",
        thread,
        turn,
        format!(r#"%"kind":"turn.completed","payload":{{"turnId":"{turn}"%"#)
    );
    let (seq,): (i64,) = query.optional(db).await?.ok_or_else(|| {
        let message = "There is no such turn in this thread, or it has not ended yet.";
        ErrorCode::NotFound.because(message).at("turnId")
    })?;
    Ok(seq as u64)
}

async fn copy(control: &Control, source: &ThreadRow, fork: &ThreadRow, name: &str) -> Result<()> {
    let (from, to) = tokio::try_join!(Runner::of(control, source), Runner::of(control, fork))?;
    let lookup = Lookup { agent: source.agent, name: name.to_owned() };
    let paths: Vec<WorkspacePath> = from.json("/conversations/list", &lookup).await?;
    for path in paths.iter().take(MAX_FILES) {
        let content = from.download("/conversations/read", path).await?.body;
        let content = Body::new(Limited::new(content, TRANSCRIPT_BYTES));
        to.put("/conversations/write", path.as_str(), content).await?;
    }
    Ok(())
}

/// Gives the fork the work that the source could not finish, with the messages that it never got.
async fn carry_on(edit: &mut Edit<'_>, source: &ThreadRow) -> Result<()> {
    let task = match source.project_id {
        Some(_) => {
            "The workspace is as it was left. Look at how far it got, and finish what the person \
             asked without repeating what is done."
        }
        None => "None of its files came along. Make anew those that you need, and finish the work.",
    };
    let mut text = format!(
        "You are taking this work over from {}, which could not go on. {task}",
        source.agent.product()
    );
    for entry in inbox::entries(&mut edit.tx, &source.id).await? {
        if let (Item::Message { text: waiting, .. }, false) =
            (&entry.item.0, entry.is_continuation())
        {
            text += &format!("\n\nThis has come since:\n{waiting}");
        }
    }
    inbox::tell(edit, &new_id(), fields::shorten(&text, limits::MESSAGE_BYTES)).await
}
