//! One more server of an installation on PostgreSQL.

use std::{fs, os::unix::fs::symlink};

use serde_json::json;

use super::{Client, Database, Installation, Scratch};

impl Installation {
    /// Another server of this running installation, not started yet. It has its own data folder and
    /// ports, and the same database, key and blobs. Dropping it kills it and removes nothing else, so
    /// let it go before the first.
    pub async fn peer(&self) -> Self {
        let mut scratch = Scratch::new(Database::Sqlite).await;
        scratch.database_url = Some(self.scratch.database_url.clone().expect("PostgreSQL"));
        let (ours, theirs) = (self.scratch.path(), scratch.path());
        if ours.join("secret.key").exists() {
            fs::copy(ours.join("secret.key"), theirs.join("secret.key")).expect("the key");
        }
        symlink(ours.join("blobs"), theirs.join("blobs")).expect("a link");
        let folder = |path| format!("data_dir = {}", json!(path));
        let settings = self.settings.replace(&folder(ours), &folder(theirs));
        self.beside(scratch, settings)
    }

    pub async fn start_peer(&self) -> Self {
        let mut peer = self.peer().await;
        peer.start().await;
        peer
    }

    /// The same caller, at this server.
    pub fn client(&self, caller: &Client) -> Client {
        Client::new(&self.address, caller.key.as_deref())
    }

    /// Freezes the server, with SIGSTOP.
    pub fn pause(&self) {
        self.signal("STOP");
    }

    pub fn resume(&self) {
        self.signal("CONT");
    }
}
