//! Usage by day, model, thread and app.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    ops::RangeInclusive,
};

use ongoing_types::{OrgId, UsageMeasure, UsageQuery, UsageReport, UsageRow};

use super::{
    date_of, day_of, ledger,
    totals::{SUMS, Totals, ranking},
};
use crate::{Caller, Control, Result, fields, store::Sql};

const DEFAULT_DAYS: u32 = 30;
const MAX_DAYS: u32 = 366;
/// Of models, of threads and of apps.
const LISTED: usize = 50;

pub async fn get(control: &Control, caller: &Caller, query: UsageQuery) -> Result<UsageReport> {
    let count = fields::within("days", query.days.unwrap_or(DEFAULT_DAYS), 1..=MAX_DAYS)?;
    let last = day_of(query.until.unwrap_or(control.now()));
    let (days, measure) =
        (last + 1 - i64::from(count)..=last, query.order_by.unwrap_or(UsageMeasure::Tokens));
    let scope = Scope { control, org: caller.org(), days, measure, query };

    ledger::flush(control).await?;
    // Ranking the threads takes as long as all the rest.
    let (by_thread, rest) =
        futures::try_join!(scope.largest("thread_id", "title FROM threads"), scope.rest())?;
    Ok(UsageReport { by_thread, ..rest })
}

struct Scope<'a> {
    control: &'a Control,
    org: &'a OrgId,
    days: RangeInclusive<i64>,
    measure: UsageMeasure,
    query: UsageQuery,
}

#[derive(sqlx::FromRow)]
struct ModelDay {
    day: i64,
    model: String,
    #[sqlx(flatten)]
    totals: Totals,
}

#[derive(sqlx::FromRow)]
struct Named {
    name: Option<String>,
    #[sqlx(flatten)]
    totals: Totals,
}

impl Scope<'_> {
    /// Days and models come from one pass, which needs no sorting in the order of the table's key.
    async fn rest(&self) -> Result<UsageReport> {
        let select = match (&self.query.thread_id, &self.query.app_id) {
            (None, None) => sql!("SELECT day, model, "),
            // SQLite would prefer that order to the index of the thread or the app.
            _ => sql!("SELECT day + 0 AS day, model, "),
        };
        let sums = self.rows(select.push(SUMS)).push(" GROUP BY 1, 2");
        let sums: Vec<ModelDay> = sums.all(&mut *self.control.store.read().await?).await?;
        let mut total = Totals::default();
        let (mut days, mut models) = (HashMap::<_, Totals>::new(), BTreeMap::<_, Totals>::new());
        for ModelDay { day, model, totals } in sums {
            total += totals;
            *days.entry(day).or_default() += totals;
            *models.entry(model).or_default() += totals;
        }
        let day =
            |day| days.get(&day).copied().unwrap_or_default().view(date_of(day).to_string(), None);
        let mut models = Vec::from_iter(models);
        models.sort_by_key(|(_, totals)| Reverse(totals.rank(self.measure)));
        models.truncate(LISTED);
        Ok(UsageReport {
            total: total.view("total".to_owned(), None),
            by_day: self.days.clone().map(day).collect(),
            by_model: models.into_iter().map(|(model, totals)| totals.view(model, None)).collect(),
            by_thread: Vec::new(),
            by_app: self.largest("app_id", "name FROM apps").await?,
        })
    }

    /// Only the measure is summed for all of them, and the other columns for those that are listed.
    async fn largest(&self, column: &'static str, name: &'static str) -> Result<Vec<UsageRow>> {
        let within = |select: Sql| self.rows(select).push(" AND ").push(column);
        let keys = (within(sql!("SELECT ").push(column)).push(" <> '' GROUP BY 1 ORDER BY "))
            .push(ranking(self.measure))
            .push_with(", 1 LIMIT ", &LISTED);
        let (db, mut rows) = (&mut *self.control.store.read().await?, Vec::new());
        for (key,) in keys.all::<(String,)>(db).await? {
            let select = sql!("SELECT (SELECT ", key).push(name).push(" WHERE id = $1) AS name, ");
            let Named { name, totals } = within(select.push(SUMS)).push(" = $1").one(db).await?;
            rows.push(totals.view(key, name));
        }
        Ok(rows)
    }

    fn rows(&self, select: Sql) -> Sql {
        let mut sql = (select.push_with(" FROM usage_days WHERE org_id = ", self.org))
            .push_with(" AND day BETWEEN ", self.days.start())
            .push_with(" AND ", self.days.end());
        if let Some(thread) = &self.query.thread_id {
            sql = sql.push_with(" AND thread_id = ", thread);
        }
        if let Some(app) = &self.query.app_id {
            sql = sql.push_with(" AND app_id = ", app);
        }
        sql
    }
}
