//! What a notification says, and where it leads. `public/service-worker.js` shows it.

use std::time::Duration;

use ongoing_types::*;
use serde::{Deserialize, Serialize};

use crate::{fields::shorten, threads::Edit};

pub const TEST_LASTS: Duration = Duration::from_secs(60);
const NEWS_LASTS: Duration = Duration::from_hours(24);
/// Push services take 4 kB, which both texts together stay below in any script.
const MAX_CHARS: usize = 200;

#[derive(Serialize, Deserialize)]
pub struct Message {
    title: String,
    body: String,
    path: String,
    /// The id of what it is about. On the device it replaces a message with the same tag.
    pub tag: String,
}

impl Message {
    /// With its kind, and the time after which it is of no use.
    pub fn of(edit: &Edit<'_>, event: &Event) -> Option<(Self, PushKind, Timestamp)> {
        let (thread, agent) = (&edit.thread.id, edit.thread.agent.name());
        let stale_at = event.ts + NEWS_LASTS;
        let message = |body: String, place: &str, tag: &str| Self {
            title: shorten(&edit.scrubber.text(&edit.thread.title), MAX_CHARS),
            body: shorten(&body, MAX_CHARS).replace(char::is_control, " "),
            path: format!("/threads/{thread}{place}"),
            tag: tag.to_owned(),
        };
        Some(match &event.body {
            EventBody::PermissionRequest(request) => {
                let body = format!("{agent} asks to {}", wish(request));
                let message = message(body, "", request.request_id.as_str());
                (message, PushKind::Permission, request.expires_at)
            }
            EventBody::DecisionRequested(decision) => {
                let body = format!("To decide: {}", decision.question.title);
                let place = format!("/approvals/{}", decision.id);
                (
                    message(body, &place, decision.id.as_str()),
                    PushKind::Decision,
                    decision.expires_at,
                )
            }
            EventBody::AppRunResult { app_id, app_name, status, summary, .. } => {
                let body = match status {
                    RunStatus::Failed => format!("{app_name} failed: {summary}"),
                    RunStatus::Timeout => format!("{app_name} timed out: {summary}"),
                    _ => return None,
                };
                let place = format!("/at/{}", event.seq?);
                (message(body, &place, app_id.as_str()), PushKind::FailedRun, stale_at)
            }
            // A run has a result of its own, and work that goes on by itself is not finished.
            EventBody::TurnCompleted { status, error, .. }
                if edit.thread.run_id().is_none() && edit.thread.continues_at().is_none() =>
            {
                let body = match status {
                    TurnStatus::Completed => format!("{agent} has finished."),
                    TurnStatus::Failed => {
                        format!("The turn failed. {}", error.as_deref().unwrap_or_default())
                    }
                    TurnStatus::Interrupted => return None,
                };
                (message(body, "", thread.as_str()), PushKind::FinishedTurn, stale_at)
            }
            _ => return None,
        })
    }

    pub fn test() -> Self {
        Self {
            title: "Ongoing".into(),
            body: "Notifications reach this device.".into(),
            path: "/settings/notifications".into(),
            tag: "test".into(),
        }
    }
}

fn wish(request: &PermissionRequest) -> String {
    match &request.action {
        Action::Command { command } => format!("run: {command}"),
        Action::Read { path } => format!("read {path}"),
        Action::Fetch { url } => format!("fetch {url}"),
        Action::Edit { files } => {
            format!("edit {}", Vec::from_iter(files.iter().map(|it| it.path.as_str())).join(", "))
        }
        Action::Register { .. } => "register an app".into(),
        _ => format!("use {}", request.tool),
    }
}
