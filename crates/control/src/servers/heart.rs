//! The heartbeat. Each server renews its row every second, and removes the rows of those that have
//! been silent for longer than they can still believe in their own term. A server whose term is over
//! treats its database as away until it has joined again.
//!
//! This runs on a connection of its own, past the writer, so that no busy or paused server makes
//! another seem dead. It goes by real time, because it measures processes and not deadlines.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::Path,
    time::{Duration, Instant},
};

use tokio::time::timeout;

use super::{
    Member, Membership,
    term::{GOOD_FOR, Moment, Term},
};
use crate::{
    Control, Error, Result,
    store::{Connection, Flag},
};

const BEAT_EVERY: Duration = Duration::from_secs(1);
/// After this a connection is given up for a new one.
const BEAT_TIMEOUT: Duration = Duration::from_secs(3);
/// The margin is for a server to let go of its links.
const DEAD_AFTER: Duration = GOOD_FOR.saturating_add(Duration::from_secs(2));
/// After the database was away, everybody has been silent. They get this long to speak up.
const AMNESTY: Duration = Duration::from_secs(3);
const DATABASE_TIME: &str = "(extract(epoch FROM clock_timestamp()) * 1000)::bigint";
const LAST_SERVER_FILE: &str = "server.id";

/// PostgreSQL ends an idle transaction by itself, but not one whose client fell silent in the middle
/// of a message. That would keep the writers' lock for ever.
const END_STUCK_WRITER: &str = "
    SELECT pg_terminate_backend(pid)::int::bigint FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND classid = 0 AND objid = 1 AND granted
      AND datname = current_database() AND usename = current_user
      AND wait_event_type = 'Client' AND state_change < clock_timestamp() - interval '5 seconds'";

pub async fn join(control: &Control) -> Result<()> {
    let last = succeed(&control.store.data_dir, control.server_id()).map_err(Error::internal)?;
    control.store.execute(sql!("DELETE FROM servers WHERE id = $1", last)).await?;
    let mut heart = Heart { control: control.clone(), connection: None };
    heart.beat().await?;
    control.spawn(heart.keep_beating());
    Ok(())
}

struct Heart {
    control: Control,
    /// With the time since which it has worked.
    connection: Option<(Connection, Instant)>,
}

#[derive(sqlx::FromRow)]
struct Listed {
    #[sqlx(flatten)]
    member: Member,
    sandboxes: i64,
    #[sqlx(try_from = "Flag")]
    takes_sandboxes: bool,
}

impl Heart {
    async fn keep_beating(mut self) {
        loop {
            let term = self.control.term();
            let beats = async {
                loop {
                    self.beat_soon().await;
                }
            };
            tokio::select! {
                () = term.expire() => {}
                _ = term.run(beats) => {}
            }
            if self.control.stopping.is_cancelled() {
                return;
            }
            self.control.store.line.cut();
            self.connection = None;
            tracing::warn!(
                "This server has lost touch with its database. It answers 503 and lets go of its \
                 sandboxes, whose turns go on, until it has reconnected."
            );
            self.control.membership.hurry.notify_one();
            while self.control.term().is_over() {
                self.beat_soon().await;
            }
            tracing::info!("This server is in touch with its database again");
        }
    }

    async fn beat_soon(&mut self) {
        _ = timeout(BEAT_EVERY, self.control.membership.hurry.notified()).await;
        _ = timeout(BEAT_TIMEOUT, self.beat()).await;
    }

    /// If it fails or is cut short, its connection is dropped.
    async fn beat(&mut self) -> Result<()> {
        let (control, kept) = (&self.control, self.connection.take());
        let is_new = kept.is_none();
        let (mut db, since) = match kept {
            Some(kept) => kept,
            None => (connect(control).await?, Instant::now()),
        };
        let (term, sent) = (control.term(), Moment::now());
        if term.number == 0 || term.is_over() {
            begin_term(control, &mut db, Term::begun(term.number + 1, sent)).await?;
        } else {
            let is_stopping = control.draining.is_cancelled();
            let renew = sql!("UPDATE servers SET is_stopping = $1, seen_at = ", is_stopping);
            let renew = renew.push(DATABASE_TIME);
            match renew.push_with(" WHERE id = ", &control.server_id()).run(&mut db).await? {
                0 => term.end(),
                _ => term.renew(sent),
            }
            // What broke this connection may have broken the others.
            if is_new && !term.is_over() {
                control.store.line.mend();
            }
        }
        if since.elapsed() > AMNESTY {
            remove_dead(&mut db).await?;
        }
        list(&control.membership, &mut db).await?;
        self.connection = Some((db, since));
        Ok(())
    }
}

async fn connect(control: &Control) -> Result<Connection> {
    let mut db = control.store.line.connect_apart().await.map_err(|error| {
        // There is no need to wait the term out, and runners hold their requests once it is over.
        let term = control.term();
        if !term.is_over() {
            tracing::warn!("Cannot connect to the database: {error}");
        }
        term.end();
        Error::database_away()
    })?;
    // A slow disk is no sign of death.
    sql!("SET synchronous_commit = off").run(&mut db).await?;
    Ok(db)
}

async fn begin_term(control: &Control, db: &mut Connection, term: Term) -> Result<()> {
    let Member { id, address, .. } = control.as_member();
    sql!(END_STUCK_WRITER).run(db).await?;
    let join = sql!("INSERT INTO servers VALUES ($1, $2, $3, ", id, term.number, address);
    let again = ") ON CONFLICT (id) DO UPDATE SET term = $2, seen_at = excluded.seen_at";
    join.push(DATABASE_TIME).push(again).run(db).await?;
    if term.number > 1 {
        control.store.line.mend();
        control.store.look_again();
    }
    *control.membership.term.lock() = term;
    Ok(())
}

async fn remove_dead(db: &mut Connection) -> Result<()> {
    let dead = sql!("DELETE FROM servers WHERE seen_at + $1 < ", DEAD_AFTER.as_millis() as i64);
    for (id,) in dead.push(DATABASE_TIME).push(" RETURNING id").all::<(String,)>(db).await? {
        tracing::warn!("The server {id} has fallen silent. The others take its threads over.");
        sql!(END_STUCK_WRITER).run(db).await?;
    }
    Ok(())
}

async fn list(Membership { members, loads, .. }: &Membership, db: &mut Connection) -> Result<()> {
    let query = sql!(
        "SELECT id, term, address,
             (SELECT COUNT(*) FROM server_leases l
              WHERE l.server_id = s.id AND l.term = s.term AND name LIKE 'thr\\_%') AS sandboxes,
             (is_stopping = 0 AND seen_at + $1 > ",
        2 * BEAT_EVERY.as_millis() as i64,
    );
    let query = query
        .push(DATABASE_TIME)
        .push(")::int::bigint AS takes_sandboxes FROM servers s ORDER BY id");
    let listed: Vec<Listed> = query.all(db).await?;
    let now = Vec::from_iter(listed.iter().map(|it| it.member.clone()));
    let open = listed.into_iter().filter(|it| it.takes_sandboxes);
    *loads.lock() = open.map(|it| (it.member, it.sandboxes)).collect();
    members.send_if_modified(|known| std::mem::replace(known, now) != *known);
    Ok(())
}

/// Returns the id of the server that last ran in this folder. It is dead, since this one has the
/// folder's lock, so nobody need wait for it. The inode tells the folder from a copy of it.
fn succeed(data_dir: &Path, id: &str) -> std::io::Result<String> {
    let (file, folder) = (data_dir.join(LAST_SERVER_FILE), fs::metadata(data_dir)?.ino());
    let last = fs::read_to_string(&file).unwrap_or_default();
    fs::write(file, format!("{folder} {id}"))?;
    Ok(last.strip_prefix(&format!("{folder} ")).unwrap_or_default().to_owned())
}
