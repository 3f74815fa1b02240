//! A budget together with what has been used of it.

use std::ops::Range;

use ongoing_types::*;

use super::{
    DAY_MILLIS, date_of, day_of, to_usd,
    totals::{SUMS, Totals},
};
use crate::{Result, store::Connection};

const MICROS_IN_CENT: i64 = 10_000;

#[derive(sqlx::FromRow)]
pub struct BudgetRow {
    pub id: BudgetId,
    pub org_id: OrgId,
    pub thread_id: Option<ThreadId>,
    pub app_id: Option<AppId>,
    pub subject: String,
    pub period: BudgetPeriod,
    pub max_micro_usd: Option<i64>,
    pub max_tokens: Option<i64>,
}

pub struct Cap {
    budget: BudgetRow,
    /// The period that `used` is for.
    days: Range<i64>,
    used: Totals,
}

impl Cap {
    pub async fn load(db: &mut Connection, budget: BudgetRow, now: Timestamp) -> Result<Self> {
        let days = days_around(budget.period, now);
        let mut query = (sql!("SELECT ").push(SUMS))
            .push_with(" FROM usage_days WHERE org_id = ", &budget.org_id)
            .push_with(" AND day >= ", &days.start);
        if let Some(thread) = &budget.thread_id {
            query = query.push_with(" AND thread_id = ", thread);
        }
        if let Some(app) = &budget.app_id {
            query = query.push_with(" AND app_id = ", app);
        }
        Ok(Self { used: query.one(db).await?, budget, days })
    }

    pub fn add(&mut self, time: Timestamp, more: Totals) {
        if day_of(time) >= self.days.end {
            (self.days, self.used) = (days_around(self.budget.period, time), Totals::default());
        }
        if self.days.contains(&day_of(time)) {
            self.used += more;
        }
    }

    pub fn is_on_spending(&self) -> bool {
        self.budget.max_micro_usd.is_some()
    }

    pub fn admit(&self, now: Timestamp) -> Result<(), ApiError> {
        let Some(cap) = self.reached().filter(|_| day_of(now) < self.days.end) else {
            return Ok(());
        };
        let whose = match (&self.budget.thread_id, &self.budget.app_id) {
            (Some(_), _) => "This thread",
            (_, Some(_)) => "This app",
            _ => "The organization",
        };
        let period = match self.budget.period {
            BudgetPeriod::Total => String::new(),
            period => format!(" a {period}, which starts anew on {} (UTC)", date_of(self.days.end)),
        };
        Err(ErrorCode::BudgetExceeded.because(format!(
            "{whose} has reached its budget of {cap}{period}. An admin can raise it in Usage → Budgets."
        )))
    }

    pub fn view(self, name: String) -> Budget {
        let reached = self.reached().is_some();
        let Self { budget, days, used } = self;
        Budget {
            id: budget.id,
            thread_id: budget.thread_id,
            app_id: budget.app_id,
            name,
            period: budget.period,
            max_usd: budget.max_micro_usd.map(to_usd),
            max_tokens: budget.max_tokens.map(|max| max as u64),
            used_usd: to_usd(used.micro_usd),
            used_tokens: used.tokens() as u64,
            reached,
            resets_at: days.end.checked_mul(DAY_MILLIS).map(Timestamp),
        }
    }

    /// The cap that was reached, in words.
    fn reached(&self) -> Option<String> {
        let money = self.budget.max_micro_usd.filter(|&max| self.used.micro_usd >= max);
        let tokens = self.budget.max_tokens.filter(|&max| self.used.tokens() >= max);
        let dollars = |micros: i64| match micros % MICROS_IN_CENT {
            0 => format!("${:.2}", to_usd(micros)),
            _ => format!("${}", to_usd(micros)),
        };
        money.map(dollars).or(tokens.map(|max| format!("{max} tokens")))
    }
}

fn days_around(period: BudgetPeriod, time: Timestamp) -> Range<i64> {
    let today = day_of(time);
    match period {
        BudgetPeriod::Day => today..today + 1,
        BudgetPeriod::Month => {
            let date = date_of(today);
            let first = today + 1 - i64::from(date.day());
            first..first + i64::from(date.month().length(date.year()))
        }
        BudgetPeriod::Total => 0..i64::MAX,
    }
}
