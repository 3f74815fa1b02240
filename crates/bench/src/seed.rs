//! Fills large tables by copying real rows in SQL while the server is down.

use ongoing_testkit::harness::Installation;
use sqlx::AssertSqlSafe;

pub async fn seed(installation: &mut Installation, statements: String) {
    installation.kill();
    let mut database = installation.scratch.connect().await;
    sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut database).await.expect("copies");
    sqlx::Connection::close(database).await.expect("a checkpoint");
    installation.start().await;
}

/// Begins a query that has the table `numbers (n)`, from 1 to `last`.
pub fn numbers(last: u32) -> String {
    format!(
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {last})"
    )
}
