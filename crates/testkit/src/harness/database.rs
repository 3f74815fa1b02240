//! A fresh data folder, and a fresh database of either kind.

use std::path::Path;

use sqlx::{AnyConnection, AssertSqlSafe, Connection};
use tempfile::TempDir;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Database {
    Sqlite,
    /// In the throwaway cluster that `OG_TEST_POSTGRES_URL` names.
    Postgres,
}

pub struct Scratch {
    folder: TempDir,
    /// `None` for SQLite, whose file is in the folder.
    pub database_url: Option<String>,
}

impl Scratch {
    pub async fn new(database: Database) -> Self {
        sqlx::any::install_default_drivers();
        let folder =
            tempfile::Builder::new().prefix("ongoing_").tempdir().expect("a temporary folder");
        let mut database_url = None;
        if database == Database::Postgres {
            let cluster = std::env::var("OG_TEST_POSTGRES_URL")
                .expect("OG_TEST_POSTGRES_URL, from `scripts/env`");
            let name = folder.path().file_name().expect("a name").to_string_lossy();
            let mut connection =
                AnyConnection::connect(&cluster).await.expect("a PostgreSQL server");
            let create = sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE \"{name}\"")));
            create.execute(&mut connection).await.expect("a new database");
            database_url =
                Some(format!("{}/{name}", cluster.rsplit_once('/').expect("a database's URL").0));
        }
        Self { folder, database_url }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// A way into the database that goes around the product.
    pub async fn connect(&self) -> AnyConnection {
        let file = || format!("sqlite://{}", self.path().join("ongoing.db").display());
        AnyConnection::connect(&self.database_url.clone().unwrap_or_else(file))
            .await
            .expect("the database")
    }
}
