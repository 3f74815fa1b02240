//! A thread as it is stored.

use std::{sync::LazyLock, time::Duration};

use ongoing_link::protocol::Tuning;
use ongoing_types::*;

use crate::{
    Caller, Result,
    apps::runs::Runs,
    checkpoints::Timeline,
    store::{Connection, Flag, Json, Param, Sql},
};

pub const PLACEHOLDER_TITLE: &str = "New thread";
const WARNING_AHEAD: Duration = Duration::from_hours(7 * 24);

#[derive(Clone, sqlx::FromRow)]
pub struct ThreadRow {
    pub id: ThreadId,
    pub org_id: OrgId,
    pub owner_id: UserId,
    pub project_id: Option<ProjectId>,
    pub region_id: String,
    /// Unlisted, and kept running so that its owner's next thread can take its sandbox over.
    #[sqlx(try_from = "Flag")]
    pub spare: bool,
    /// False only for a spare whose CLI is not to start yet.
    #[sqlx(try_from = "Flag")]
    pub wants_agent: bool,
    pub title: String,
    /// A person chose the title.
    #[sqlx(try_from = "Flag")]
    pub renamed: bool,

    pub agent: Agent,
    pub provider_id: ProviderId,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub permission_mode: PermissionMode,
    #[sqlx(try_from = "Flag")]
    pub unattended: bool,
    pub network: Json<Option<Network>>,
    #[sqlx(try_from = "i64")]
    pub idle_timeout_seconds: u32,
    #[sqlx(try_from = "i64")]
    pub permission_timeout_seconds: u32,
    #[sqlx(try_from = "i64")]
    pub ttl_seconds: u32,

    pub state: ThreadState,
    pub state_reason: Option<String>,
    /// Its engine is out of reach, and it goes on by itself once that answers.
    #[sqlx(try_from = "Flag")]
    pub awaits_region: bool,
    /// Grows whenever a driver takes the thread, and only that driver's writes are accepted.
    #[sqlx(try_from = "i64")]
    pub lease_epoch: u64,
    /// Set while the sandbox is to stop: the log's length when that was asked for.
    pub sleep_after_seq: Option<i64>,
    /// Something came for the agent while the sandbox was stopping.
    #[sqlx(try_from = "Flag")]
    pub wake_again: bool,
    /// The runner process that `last_report` counts for.
    pub runner_boot: Option<String>,
    #[sqlx(try_from = "i64")]
    pub last_report: u64,
    /// The name under which the CLI resumes.
    pub conversation: Option<String>,
    /// While it is set, the chat continues in a copy of `conversation` that ends at this resume point.
    pub branch_point: Option<String>,
    /// How often the chat's conversation has been exchanged, each time with the CLI that held it.
    #[sqlx(try_from = "i64")]
    pub rewinds: u64,
    pub timeline: Json<Timeline>,

    /// The turn that runs.
    pub turn_id: Option<TurnId>,
    /// Others have been at the workspace during that turn.
    #[sqlx(try_from = "Flag")]
    pub turn_is_shared: bool,
    #[sqlx(try_from = "Flag")]
    pub background: bool,
    #[sqlx(try_from = "i64")]
    pub waiting_messages: usize,
    /// Why its messages are kept from the agent. While it is set, a failed turn is no failure of the
    /// work, which goes on later.
    pub hold: Json<Option<Hold>>,
    /// Its next turn is one that the platform starts by itself, after a hold.
    #[sqlx(try_from = "Flag")]
    pub is_retrying: bool,
    pub runs: Json<Runs>,
    /// Its apps keep it from ending before then.
    pub kept_until: Timestamp,
    /// The `expires_at` that its owner has been warned of.
    pub warned_of_end: Option<Timestamp>,
    /// A command runs in one of its terminals.
    #[sqlx(try_from = "Flag")]
    pub terminal_is_busy: bool,
    #[sqlx(try_from = "Flag")]
    pub last_turn_failed: bool,
    #[sqlx(try_from = "i64")]
    pub open_permissions: u32,
    #[sqlx(try_from = "i64")]
    pub open_decisions: u32,
    #[sqlx(try_from = "Flag")]
    pub has_decisions: bool,
    #[sqlx(try_from = "Flag")]
    pub unread: bool,
    pub usage: Json<Usage>,
    #[sqlx(try_from = "i64")]
    pub last_seq: u64,
    #[sqlx(try_from = "i64")]
    pub revision: u64,

    pub created_at: Timestamp,
    pub active_at: Timestamp,
    /// When the idle timeout began to count.
    pub quiet_since: Timestamp,
}

/// A thread that a caller can see, with what decides whether they may act in it.
#[derive(sqlx::FromRow)]
pub(super) struct Seen {
    #[sqlx(flatten)]
    pub thread: ThreadRow,
    team: Option<i64>,
    project_owner: Option<UserId>,
}

impl Seen {
    pub fn query(caller: &Caller, id: &ThreadId) -> Sql {
        sql!(
            "SELECT threads.*, team, projects.owner_id AS project_owner
             FROM threads LEFT JOIN projects ON projects.id = project_id
             WHERE threads.id = $1 AND threads.org_id = $2 AND spare = 0",
            id,
            caller.org()
        )
    }

    pub fn require(found: Option<Self>) -> Result<Self> {
        Ok(found.ok_or_else(|| ApiError::not_found("thread"))?)
    }

    /// Members act in their own threads, and in those of a team's project.
    pub fn for_participant(self, caller: &Caller) -> Result<ThreadRow> {
        // A member's own thread is closed to them too once its project is another's personal one.
        let is_their_place = self.project_owner.is_none_or(|owner| owner == *caller.id());
        if self.team == Some(1) || (self.thread.owner_id == *caller.id() && is_their_place) {
            return Ok(self.thread);
        }
        let message = "You can read this thread, but only its owner acts in it, and only in their own or a team's project. Start one of your own.";
        Err(ErrorCode::Forbidden.because(message).into())
    }
}

impl ThreadRow {
    /// A thread that the caller's organization can see.
    pub async fn find(db: &mut Connection, caller: &Caller, id: &ThreadId) -> Result<Self> {
        Ok(Seen::require(Seen::query(caller, id).optional(db).await?)?.thread)
    }

    /// A thread that the caller may act in.
    pub async fn find_to_act(db: &mut Connection, caller: &Caller, id: &ThreadId) -> Result<Self> {
        Seen::require(Seen::query(caller, id).optional(db).await?)?.for_participant(caller)
    }

    /// Any thread, for the platform's own work.
    pub async fn load(db: &mut Connection, id: &ThreadId) -> Result<Option<Self>> {
        Self::query(id).optional(db).await
    }

    pub(super) fn query(id: &ThreadId) -> Sql {
        sql!("SELECT * FROM threads WHERE id = $1", id)
    }

    /// Its project's id, or for an ephemeral thread its own.
    pub fn workspace_id(&self) -> &str {
        self.project_id.as_ref().map_or(self.id.as_str(), ProjectId::as_str)
    }

    /// Whether it has, or is to have, a sandbox.
    pub fn is_awake(&self) -> bool {
        matches!(self.state, ThreadState::Starting | ThreadState::Live)
    }

    /// Whether it could not start, and is to try again when its region is back.
    pub fn awaits_start(&self) -> bool {
        self.awaits_region && self.state == ThreadState::SpawnFailed
    }

    /// Whether its sandbox has answered, and is not to stop.
    pub fn has_sandbox(&self) -> bool {
        self.is_awake() && self.runner_boot.is_some() && self.sleep_after_seq.is_none()
    }

    pub fn is_busy(&self) -> bool {
        self.is_awake() && (self.is_working() || self.background)
    }

    pub fn is_working(&self) -> bool {
        self.turn_id.is_some() || self.has_messages_due()
    }

    /// Whether messages wait that the agent may have now.
    pub fn has_messages_due(&self) -> bool {
        self.waiting_messages > 0 && !self.is_held()
    }

    /// The agent, if it runs on its owner's subscription.
    pub fn subscription(&self) -> Option<Agent> {
        self.provider_id.is_subscription().then_some(self.agent)
    }

    pub fn is_held(&self) -> bool {
        self.hold.0.is_some()
    }

    /// When the usage limit that holds it resets.
    pub fn continues_at(&self) -> Option<Timestamp> {
        self.hold.0?.until
    }

    /// The run that holds it.
    pub fn run_id(&self) -> Option<&RunId> {
        self.runs.0.current.as_ref().map(|run| &run.id)
    }

    pub fn running_app(&self) -> Option<&AppId> {
        self.runs.0.current.as_ref().map(|run| &run.app_id)
    }

    /// Names the conversation of the CLI that runs, which is a run's or else the chat's.
    pub fn set_conversation(&mut self, name: Option<String>) {
        self.conversation = name;
        if self.run_id().is_none() {
            self.branch_point = None;
        }
    }

    /// The name of the chat's conversation, also while a run has taken its place.
    pub fn chat_conversation(&self) -> Option<String> {
        let run = self.runs.0.current.as_ref();
        run.map_or(&self.conversation, |run| &run.parked_conversation).clone()
    }

    pub fn tuning(&self) -> Tuning {
        Tuning { model: self.model.clone(), effort: self.effort.clone() }
    }

    pub fn expires_at(&self) -> Timestamp {
        self.kept_until.max(self.active_at + Duration::from_secs(self.ttl_seconds.into()))
    }

    pub fn sleeps_at(&self) -> Option<Timestamp> {
        let may_idle = (self.state == ThreadState::Live || self.spare)
            && self.sleep_after_seq.is_none()
            && !self.terminal_is_busy;
        may_idle.then(|| self.quiet_since + Duration::from_secs(self.idle_timeout_seconds.into()))
    }

    /// An open decision keeps it from ending.
    pub fn ends_at(&self) -> Option<Timestamp> {
        (self.open_decisions == 0).then(|| self.expires_at())
    }

    /// Whether an app has ever been registered in it.
    pub fn has_had_apps(&self) -> bool {
        self.kept_until > self.created_at
    }

    /// When its owner is to hear that its apps will end with it: a week before, or halfway through
    /// a shorter life.
    pub fn warns_at(&self) -> Option<Timestamp> {
        let end =
            self.ends_at().filter(|&end| self.has_had_apps() && self.warned_of_end != Some(end))?;
        let ahead = WARNING_AHEAD.min(Duration::from_secs(self.ttl_seconds.into()) / 2);
        Some(end - ahead)
    }

    /// When it next changes by itself. Work in progress keeps it from both sleeping and ending.
    pub fn due_at(&self) -> Option<Timestamp> {
        let at_rest = self.state != ThreadState::Ended && !self.is_busy();
        let rests = [self.sleeps_at(), self.warns_at(), self.ends_at()]
            .into_iter()
            .flatten()
            .filter(|_| at_rest);
        let works = [self.continues_at(), self.runs.0.due_at, self.timeline.0.due_at()];
        rests.chain(works.into_iter().flatten()).min()
    }

    /// Makes a key that is unique only within one CLI's life unique in the thread.
    pub fn key_in_sandbox(&self, key: &str) -> String {
        let replacements = self.runs.0.swaps + self.rewinds;
        crate::tokens::hash(format!("{:?} {replacements} {key}", self.runner_boot))
    }

    pub fn as_asking(&self) -> AskingThread {
        let Self { id, title, owner_id, agent, .. } = self;
        AskingThread {
            thread_id: id.clone(),
            thread_title: title.clone(),
            owner_id: owner_id.clone(),
            agent: *agent,
        }
    }

    pub fn view(&self) -> Thread {
        Thread {
            id: self.id.clone(),
            owner_id: self.owner_id.clone(),
            title: self.title.clone(),
            state: self.state,
            state_reason: self.state_reason.clone(),
            awaits_region: self.awaits_region,
            busy: self.is_busy(),
            hold: self.hold.0,
            background: self.background && !self.is_working(),
            unread: self.unread,
            last_turn_failed: self.last_turn_failed,
            open_permissions: self.open_permissions,
            open_decisions: self.open_decisions,
            has_decisions: self.has_decisions,
            undone: self.timeline.0.undone.clone(),
            undoable_rewind: self.timeline.0.undoable_rewind(),
            agent: self.agent,
            provider_id: self.provider_id.clone(),
            model: self.model.clone(),
            effort: self.effort.clone(),
            permission_mode: self.permission_mode,
            unattended: self.unattended,
            network: self.network.0.clone(),
            project_id: self.project_id.clone(),
            ephemeral: self.project_id.is_none(),
            region_id: self.region_id.clone(),
            idle_timeout_seconds: self.idle_timeout_seconds,
            permission_timeout_seconds: self.permission_timeout_seconds,
            ttl_seconds: self.ttl_seconds,
            usage: self.usage.0,
            last_seq: self.last_seq,
            revision: self.revision,
            created_at: self.created_at,
            active_at: self.active_at,
            expires_at: self.expires_at(),
        }
    }
}

/// Defines `save` and `save_changes` from the lists of columns that never change, that do, and that are derived.
macro_rules! columns {
    (fixed: $($fixed:ident)*; changing: $($column:ident)*; derived from $row:ident: $($derived:ident = $value:expr),*) => {
        impl ThreadRow {
            /// Inserts the row, or updates it.
            pub fn save(&self) -> Sql {
                static UPSERT: LazyLock<String> = LazyLock::new(|| {
                    upsert(&[$(stringify!($fixed)),*], &[$(stringify!($column),)* $(stringify!($derived),)* "due_at"])
                });
                let $row = self;
                sql!(&UPSERT $(, self.$fixed)* $(, self.$column)* $(, $value)*, self.due_at())
            }

            /// Updates the columns that differ from `stored`, which spares the others' indexes.
            pub fn save_changes(&self, stored: &Self) -> Sql {
                // In any case, since a deadline that is out of date would fall due for ever.
                let mut sql = sql!("UPDATE threads SET due_at = $1", self.due_at());
                $(if self.$column.stored() != stored.$column.stored() {
                    sql = sql.push_with(concat!(", ", stringify!($column), " = "), &self.$column);
                })*
                $(let [new, old] = [self, stored].map(|$row| $value);
                if new != old {
                    sql = sql.push_with(concat!(", ", stringify!($derived), " = "), &new);
                })*
                sql.push_with(" WHERE id = ", &self.id)
            }
        }
    };
}

columns! {
    fixed: id org_id owner_id project_id region_id;
    changing:
        spare wants_agent title renamed
        agent provider_id model effort permission_mode unattended network
        idle_timeout_seconds permission_timeout_seconds ttl_seconds
        state state_reason awaits_region lease_epoch sleep_after_seq wake_again runner_boot last_report conversation
        turn_id background waiting_messages open_permissions open_decisions has_decisions
        hold is_retrying
        branch_point rewinds timeline turn_is_shared
        runs kept_until warned_of_end terminal_is_busy last_turn_failed
        unread usage last_seq revision
        created_at active_at quiet_since;
    derived from row: title_key = row.title.to_lowercase(), running_app_id = row.running_app()
}

fn upsert(fixed: &[&str], changing: &[&str]) -> String {
    let columns = [fixed, changing].concat();
    let values: Vec<_> = (1..=columns.len()).map(|number| format!("${number}")).collect();
    let changes: Vec<_> =
        changing.iter().map(|column| format!("{column} = excluded.{column}")).collect();
    format!(
        "INSERT INTO threads ({}) VALUES ({}) ON CONFLICT (id) DO UPDATE SET {}",
        columns.join(", "),
        values.join(", "),
        changes.join(", ")
    )
}
