//! The list of the caches that servers have outdated for each other, on PostgreSQL. Each has one
//! row, with the number of its latest change.

use std::sync::atomic::{AtomicI64, Ordering};

use tokio::sync::Mutex;

use super::{Audience, Connection, Json};
use crate::{Result, servers::Cache};

#[derive(Default)]
pub struct Editions {
    /// This process has reloaded for every change up to this one.
    reached: AtomicI64,
    reloading: Mutex<()>,
}

impl Editions {
    /// For a process that has read nothing yet.
    pub async fn skip_past(&self, db: &mut Connection) -> Result<()> {
        let (latest,) =
            sql!("SELECT COALESCE(MAX(edition), 0) FROM cache_editions").one(db).await?;
        self.reached.store(latest, Ordering::SeqCst);
        Ok(())
    }

    /// A row of its own hides no change from a process, which caught up before it wrote that.
    pub async fn catch_up(
        &self,
        db: &mut Connection,
        own: &str,
        audience: &dyn Audience,
    ) -> Result<()> {
        let query = sql!(
            "SELECT cache, edition, sender FROM cache_editions WHERE edition > $1 ORDER BY edition",
            self.reached.load(Ordering::SeqCst)
        );
        for (cache, edition, sender) in query.all::<(String, i64, String)>(db).await? {
            let _turn = self.reloading.lock().await;
            // A newer release may have caches that this one has not.
            if let Ok(cache) = serde_json::from_str(&cache)
                && edition > self.reached.load(Ordering::SeqCst)
                && sender != own
            {
                audience.reload(db, cache).await?;
            }
            self.reached.fetch_max(edition, Ordering::SeqCst);
        }
        Ok(())
    }
}

pub async fn raise(db: &mut Connection, cache: &Cache, sender: &str) -> Result<()> {
    let statement = sql!(
        "INSERT INTO cache_editions
         VALUES ($1, (SELECT COALESCE(MAX(edition), 0) + 1 FROM cache_editions), $2)
         ON CONFLICT (cache) DO UPDATE SET edition = excluded.edition, sender = $2",
        Json(cache),
        sender
    );
    statement.run(db).await.map(drop)
}
