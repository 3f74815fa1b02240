//! Usage by day, model, thread and app.

use std::collections::HashMap;

use ongoing_types::{UsageMeasure, UsageQuery, UsageReport, UsageRow};

use super::{
    date_of, day_of, ledger,
    totals::{SUMS, Totals},
};
use crate::{
    Caller, Control, Result, fields,
    store::{Connection, Sql},
};

const DEFAULT_DAYS: u32 = 30;
const MAX_DAYS: u32 = 366;

pub async fn get(control: &Control, caller: &Caller, query: UsageQuery) -> Result<UsageReport> {
    let count = fields::within("days", query.days.unwrap_or(DEFAULT_DAYS), 1..=MAX_DAYS)?;
    let last = day_of(query.until.unwrap_or(control.now()));
    let first = last + 1 - i64::from(count);
    let sums = |select: &'static str| {
        let mut sql = (sql!(select).push(SUMS))
            .push_with(" FROM usage_days WHERE org_id = ", caller.org())
            .push_with(" AND day BETWEEN ", &first)
            .push_with(" AND ", &last);
        if let Some(thread) = &query.thread_id {
            sql = sql.push_with(" AND thread_id = ", thread);
        }
        if let Some(app) = &query.app_id {
            sql = sql.push_with(" AND app_id = ", app);
        }
        sql
    };
    let largest = |sql: Sql, grouping: &'static str| {
        let measure = match query.order_by.unwrap_or(UsageMeasure::Tokens) {
            UsageMeasure::Tokens => "SUM(input_tokens + output_tokens)",
            UsageMeasure::Cost => "SUM(micro_usd) DESC, SUM(input_tokens + output_tokens)",
            UsageMeasure::Requests => "SUM(requests)",
        };
        sql.push(grouping).push(" ORDER BY ").push(measure).push(" DESC, 1 LIMIT 50")
    };

    ledger::flush(control).await?;
    let db = &mut *control.store.read().await?;
    let days: Vec<Day> = sums("SELECT day, ").push(" GROUP BY day").all(db).await?;
    let days: HashMap<_, _> = days.into_iter().map(|it| (it.day, it.totals)).collect();
    let mut total = Totals::default();
    days.values().for_each(|&day| total += day);
    let day =
        |day| days.get(&day).copied().unwrap_or_default().view(date_of(day).to_string(), None);

    let models = largest(sums("SELECT model AS key, "), " GROUP BY model");
    let threads =
        largest(sums("SELECT thread_id AS key, "), " AND thread_id <> '' GROUP BY thread_id");
    let apps = largest(sums("SELECT app_id AS key, "), " AND app_id <> '' GROUP BY app_id");
    Ok(UsageReport {
        total: total.view("total".to_owned(), None),
        by_day: (first..=last).map(day).collect(),
        by_model: rows(db, models, None).await?,
        by_thread: rows(db, threads, Some("SELECT title FROM threads WHERE id = $1")).await?,
        by_app: rows(db, apps, Some("SELECT name FROM apps WHERE id = $1")).await?,
    })
}

#[derive(sqlx::FromRow)]
struct Day {
    day: i64,
    #[sqlx(flatten)]
    totals: Totals,
}

#[derive(sqlx::FromRow)]
struct Group {
    key: String,
    #[sqlx(flatten)]
    totals: Totals,
}

async fn rows(
    db: &mut Connection,
    groups: Sql,
    naming: Option<&'static str>,
) -> Result<Vec<UsageRow>> {
    let mut rows = Vec::new();
    for Group { key, totals } in groups.all(db).await? {
        let name = match naming {
            Some(query) => sql!(query, key).optional(db).await?.map(|(name,)| name),
            None => None,
        };
        rows.push(totals.view(key, name));
    }
    Ok(rows)
}
