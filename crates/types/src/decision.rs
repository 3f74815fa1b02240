//! Decisions: questions that an agent parks, so that its turn can end and its sandbox sleep.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{Actor, Agent, DecisionId, PermissionRequest, ThreadId, Timestamp, UserId};

words! {
    DecisionType {
        /// Yes or no.
        Approval = "approval",
        /// One of the options.
        Single = "single",
        /// Any number of the options.
        Multi = "multi",
        /// Free text.
        Text = "text",
        /// A value for each field.
        Form = "form",
    }
}

words! {
    /// The most urgent sorts first.
    #[derive(Default, PartialOrd, Ord)]
    Priority {
        High = "high",
        #[default]
        Normal = "normal",
        Low = "low",
    }
}

words! {
    DecisionStatus {
        Open = "open",
        Answered = "answered",
        /// Nobody answered, and the agent was told to proceed with its default.
        Expired = "expired",
        Cancelled = "cancelled",
    }
}

words! {
    FieldKind {
        Text = "text",
        Number = "number",
        Boolean = "boolean",
        Select = "select",
    }
}

answers! {
    pub struct Decision {
        pub id: DecisionId,
        #[cfg_attr(not(target_arch = "wasm32"), serde(flatten))]
        #[cfg_attr(target_arch = "wasm32", serde(rename = "..thread"))]
        pub thread: AskingThread,
        /// The agent, or the platform on its behalf.
        pub asked_by: Actor,
        #[cfg_attr(not(target_arch = "wasm32"), serde(flatten))]
        #[cfg_attr(target_arch = "wasm32", serde(rename = "..question"))]
        pub question: Question,
        pub status: DecisionStatus,
        pub created_at: Timestamp,
        pub expires_at: Timestamp,
        pub closed_at: Option<Timestamp>,
        /// A user only if a person answered or cancelled it.
        pub closed_by: Option<Actor>,
        pub answer: Option<DecisionAnswer>,
    }

    /// What a list across threads shows of each item's thread.
    pub struct AskingThread {
        pub thread_id: ThreadId,
        pub thread_title: String,
        pub owner_id: UserId,
        pub agent: Agent,
    }

    pub struct Question {
        #[serde(rename = "type")]
        pub kind: DecisionType,
        pub title: String,
        /// Paragraphs of Markdown.
        pub body: Vec<String>,
        /// For `single` and `multi`.
        pub options: Vec<DecisionOption>,
        /// For `form`.
        pub fields: Vec<DecisionField>,
        /// What happens if nobody answers.
        pub default: String,
        pub priority: Priority,
    }

    pub struct DecisionField {
        pub id: String,
        pub label: String,
        pub kind: FieldKind,
        /// For `select`, whose value is an option's id.
        pub options: Vec<DecisionOption>,
        pub required: bool,
    }

    pub struct PendingPermission {
        #[cfg_attr(not(target_arch = "wasm32"), serde(flatten))]
        #[cfg_attr(target_arch = "wasm32", serde(rename = "..thread"))]
        pub thread: AskingThread,
        #[cfg_attr(not(target_arch = "wasm32"), serde(flatten))]
        #[cfg_attr(target_arch = "wasm32", serde(rename = "..request"))]
        pub request: PermissionRequest,
    }

    /// What waits for one person, in their own threads.
    pub struct Badges {
        pub user_id: UserId,
        pub open_decisions: u32,
        pub open_permissions: u32,
    }
}

requests! {
    pub struct DecisionOption {
        pub id: String,
        pub label: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub description: Option<String>,
        #[serde(default)]
        pub recommended: bool,
    }

    /// It holds the one field that the decision's type takes, and perhaps a comment.
    #[derive(Default)]
    pub struct DecisionAnswer {
        /// For `approval`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub approved: Option<bool>,
        /// For `single`, exactly one; for `multi`, any number.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub option_ids: Option<Vec<String>>,
        /// For `text`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub text: Option<String>,
        /// For `form`, by the fields' ids.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub values: Option<BTreeMap<String, Value>>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub comment: Option<String>,
    }

    #[derive(Default)]
    pub struct DecisionExtension {
        /// Added to the time that is left; 720 by default. At most a week is ever left.
        #[serde(alias = "ttlMinutes", alias = "ttl_minutes")]
        pub minutes: Option<u32>,
    }

    /// Open decisions come first, by priority and then by the nearest expiry; closed ones follow,
    /// the latest first.
    #[derive(Default)]
    pub struct DecisionQuery {
        pub status: Option<DecisionStatus>,
        pub scope: Option<Scope>,
        pub cursor: Option<String>,
        /// 100 by default.
        pub limit: Option<u32>,
    }

    #[derive(Default)]
    pub struct ScopeQuery {
        pub scope: Option<Scope>,
    }
}

words! {
    /// Whose threads a list across threads covers.
    #[derive(Default)]
    Scope {
        #[default]
        Mine = "mine",
        /// Also those of the teams' projects, in which the caller may answer too.
        Answerable = "answerable",
    }
}

impl DecisionOption {
    pub fn new(id: impl Into<String>, label: impl Into<String>) -> Self {
        Self { id: id.into(), label: label.into(), description: None, recommended: false }
    }
}
