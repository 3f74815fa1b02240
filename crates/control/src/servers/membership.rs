//! Which servers are alive. Each renews its row every second, and removes the rows of those that
//! have been silent for longer than they can still believe in their own term.
//!
//! This runs on a connection of its own, past the writer, so that no busy or paused server makes
//! another seem dead. It goes by real time, because it measures processes and not deadlines.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::Path,
    time::{Duration, Instant},
};

use tokio::{sync::watch, time::timeout};

use super::term::{GOOD_FOR, Moment, Term};
use crate::{
    Control, Error, Result,
    store::{Connection, Sql},
    tokens,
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

pub struct Membership {
    id: String,
    /// The latest, which may be over.
    term: watch::Sender<Term>,
    members: watch::Sender<Vec<Member>>,
}

#[derive(Clone, PartialEq, sqlx::FromRow)]
pub struct Member {
    pub id: String,
    pub term: i64,
    pub address: String,
}

impl Control {
    /// New each time that a server starts.
    pub fn server_id(&self) -> &str {
        &self.membership.id
    }

    /// False on SQLite.
    pub(crate) fn may_have_peers(&self) -> bool {
        self.options.peer_address.is_some()
    }

    /// A dead server counts as alive for up to `DEAD_AFTER`.
    pub async fn is_alive(&self, db: &mut Connection, server_id: &str) -> Result<bool> {
        let query = sql!("SELECT term FROM servers WHERE id = $1", server_id);
        Ok(server_id == self.server_id() || query.exists(db).await?)
    }

    /// The live servers, as of the last heartbeat. It changes when one comes, goes or joins again.
    pub(crate) fn members(&self) -> watch::Receiver<Vec<Member>> {
        self.membership.members.subscribe()
    }

    /// The latest term, which is over while the database is out of reach.
    pub(crate) fn term(&self) -> Term {
        self.membership.term.borrow().clone()
    }

    /// Gives up every lease at once. For a server that has stopped its work.
    pub async fn leave(&self) -> Result<()> {
        self.term().end();
        if self.may_have_peers() {
            self.store.execute(sql!("DELETE FROM servers WHERE id = $1", self.server_id())).await?;
        }
        Ok(())
    }
}

pub async fn join(control: &Control) -> Result<()> {
    let Some(address) = control.options.peer_address.clone() else { return Ok(()) };
    let last = succeed(&control.store.data_dir, control.server_id()).map_err(Error::internal)?;
    control.store.execute(sql!("DELETE FROM servers WHERE id = $1", last)).await?;
    let mut heart = Heart { control: control.clone(), address, connection: None };
    heart.beat().await?;
    control.spawn(heart.keep_beating());
    Ok(())
}

impl Default for Membership {
    fn default() -> Self {
        Self {
            id: format!("srv_{}", tokens::random_text::<10>()),
            term: watch::Sender::new(Term::endless()),
            members: watch::Sender::default(),
        }
    }
}

struct Heart {
    control: Control,
    address: String,
    /// With the time since which it has worked.
    connection: Option<(Connection, Instant)>,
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
            tracing::warn!(
                "This server has lost touch with the database, and lets go of its sandboxes. \
                 Their turns go on."
            );
            while self.control.term().is_over() {
                self.beat_soon().await;
            }
            tracing::info!("This server is in touch with the database again");
        }
    }

    async fn beat_soon(&mut self) {
        tokio::time::sleep(BEAT_EVERY).await;
        let _ = timeout(BEAT_TIMEOUT, self.beat()).await;
    }

    /// If it fails or is cut short, its connection is dropped.
    async fn beat(&mut self) -> Result<()> {
        let (mut db, since) = match self.connection.take() {
            Some(connection) => connection,
            None => (self.connect().await?, Instant::now()),
        };
        let (Membership { id, term, members }, sent) = (&self.control.membership, Moment::now());
        let last = self.control.term();
        if last.number == 0 || last.is_over() {
            let number = last.number + 1;
            let join = sql!("INSERT INTO servers VALUES ($1, $2, $3, ", id, number, self.address);
            let again = ") ON CONFLICT (id) DO UPDATE SET term = $2, seen_at = excluded.seen_at";
            join.push(DATABASE_TIME).push(again).run(&mut db).await?;
            term.send_replace(Term::begun(number, sent));
        } else {
            let renew = Sql::new("UPDATE servers SET seen_at = ").push(DATABASE_TIME);
            match renew.push_with(" WHERE id = ", id).run(&mut db).await? {
                0 => last.end(),
                _ => last.renew(sent),
            }
        }
        if since.elapsed() > AMNESTY {
            let silence = DEAD_AFTER.as_millis() as i64;
            let dead = sql!("DELETE FROM servers WHERE seen_at + $1 < ", silence);
            dead.push(DATABASE_TIME).run(&mut db).await?;
        }
        let now = sql!("SELECT id, term, address FROM servers ORDER BY id").all(&mut db).await?;
        members.send_if_modified(|known| std::mem::replace(known, now) != *known);
        self.connection = Some((db, since));
        Ok(())
    }

    async fn connect(&mut self) -> Result<Connection> {
        let mut db = self.control.store.read().await?.detach();
        // A slow disk is no sign of death.
        sql!("SET synchronous_commit = off").run(&mut db).await?;
        Ok(db)
    }
}

/// Returns the id of the server that last ran in this folder. It is dead, since this one has the
/// folder's lock, so nobody need wait for it. The inode tells the folder from a copy of it.
fn succeed(data_dir: &Path, id: &str) -> std::io::Result<String> {
    let (file, folder) = (data_dir.join(LAST_SERVER_FILE), fs::metadata(data_dir)?.ino());
    let last = fs::read_to_string(&file).unwrap_or_default();
    fs::write(file, format!("{folder} {id}"))?;
    Ok(last.strip_prefix(&format!("{folder} ")).unwrap_or_default().to_owned())
}
