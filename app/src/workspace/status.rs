//! The one thing worth knowing about a thread at a glance.

use leptos::prelude::*;
use ongoing_types::{HoldReason, Thread, ThreadState};

use crate::ui::{Icon, icon, spinner};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Waiting,
    Held(HoldReason),
    Failed,
    TurnFailed,
    OutOfReach,
    Starting,
    Working,
    Background,
    Unread,
    Ready,
    Asleep,
    Ended,
}

impl Status {
    /// `unread` is the owner's, and means nothing to other readers.
    pub fn of(thread: &Thread, show_unread: bool) -> Self {
        match thread.state {
            ThreadState::Ended => Self::Ended,
            ThreadState::SpawnFailed => Self::Failed,
            _ if thread.awaits_region => Self::OutOfReach,
            _ if thread.open_permissions > 0 => Self::Waiting,
            _ if let Some(hold) = thread.hold => Self::Held(hold.reason),
            ThreadState::Starting => Self::Starting,
            _ if thread.background => Self::Background,
            _ if thread.busy => Self::Working,
            _ if thread.unread && show_unread => Self::Unread,
            ThreadState::Idle => Self::Asleep,
            ThreadState::Live => Self::Ready,
        }
    }

    /// For a list, where the thread's transcript is not there to show a failure.
    pub fn in_list(thread: &Thread, show_unread: bool) -> Self {
        match Self::of(thread, show_unread) {
            Self::Unread | Self::Ready | Self::Asleep if thread.last_turn_failed => {
                Self::TurnFailed
            }
            status => status,
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Waiting => "Needs an answer",
            Self::Held(HoldReason::SignIn) => "Needs a sign-in",
            Self::Held(HoldReason::UsageLimit) => "Waits for a usage limit",
            Self::Failed => "Could not start",
            Self::TurnFailed => "The last turn failed",
            Self::OutOfReach => "Out of reach",
            Self::Starting => "Starting",
            Self::Working => "Working",
            Self::Background => "Working in the background",
            Self::Unread => "Unread",
            Self::Ready => "Ready",
            Self::Asleep => "Asleep",
            Self::Ended => "Ended",
        }
    }

    /// Each has a shape of its own, so that colour is not the only sign.
    pub fn mark(self) -> AnyView {
        let (class, shape) = match self {
            Self::Waiting => ("mark waiting", icon(Icon::SHIELD)),
            Self::Held(HoldReason::SignIn) => ("mark waiting", icon(Icon::KEY)),
            Self::Held(HoldReason::UsageLimit) => ("mark waiting", icon(Icon::GAUGE)),
            Self::Failed | Self::TurnFailed => ("mark failed", icon(Icon::ALERT)),
            Self::OutOfReach => ("mark waiting", icon(Icon::PLUG)),
            Self::Starting | Self::Working | Self::Background => ("mark", spinner()),
            Self::Unread => ("mark unread", ().into_any()),
            Self::Ready => ("mark ready", ().into_any()),
            Self::Asleep => ("mark", icon(Icon::MOON)),
            Self::Ended => ("mark", icon(Icon::ENDED)),
        };
        view! { <span class=class>{shape}</span> }.into_any()
    }
}
