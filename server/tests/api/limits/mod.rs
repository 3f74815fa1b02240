//! The documented limits. Those that are part of a feature's behaviour are tried with that feature.

mod counts;
#[cfg(target_os = "linux")]
mod sizes;

use crate::support::*;

/// Runs an `INSERT` past the product, with a table `numbers` whose `n` counts from 1.
async fn seed(installation: &Installation, count: usize, insert: &str) {
    let statement = format!(
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})
         {insert}"
    );
    let mut database = installation.scratch.connect().await;
    sqlx::raw_sql(sqlx::AssertSqlSafe(statement)).execute(&mut database).await.unwrap();
}

/// So many of `pattern`, each with its number in place of `#`.
fn numbered(count: usize, pattern: &str) -> Vec<String> {
    (0..count).map(|number| pattern.replace('#', &number.to_string())).collect()
}
