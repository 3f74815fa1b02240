//! Caps on what an organization, a thread or an app may use.

use ongoing_types::*;

use super::{
    caps::{BudgetRow, Cap},
    ledger, to_micros,
};
use crate::{
    Caller, Control, Result, fields, idempotency, store::Connection, threads::ThreadRow,
    tokens::new_id,
};

const MANAGE: &str = "manage budgets";
const MAX_BUDGETS: i64 = 1_000;
const MAX_USD: f64 = 1e9;
const MAX_TOKENS: u64 = 1_000_000_000_000_000;

pub async fn list(control: &Control, caller: &Caller) -> Result<Page<Budget>> {
    ledger::flush(control).await?;
    let (db, mut budgets) = (&mut *control.store.read().await?, Vec::new());
    let query = sql!(
        "SELECT * FROM budgets WHERE org_id = $1 ORDER BY subject <> org_id, subject, period",
        caller.org()
    );
    for budget in query.all(db).await? {
        budgets.push(view(control, db, caller, budget).await?);
    }
    Ok(budgets.into_iter().collect())
}

/// Replaces the budget that has the same subject and period.
pub async fn set(control: &Control, caller: &Caller, new: NewBudget) -> Result<Budget> {
    caller.require_admin(MANAGE)?;
    let NewBudget { thread_id, app_id, period, max_usd, max_tokens } = new;
    if max_usd.is_none() && max_tokens.is_none() {
        return Err(ApiError::invalid("maxUsd", "is required, unless tokens are capped.").into());
    }
    let max_usd = max_usd.map(|max| fields::within("maxUsd", max, 0.0..=MAX_USD)).transpose()?;
    let max_tokens =
        max_tokens.map(|max| fields::within("maxTokens", max, 0..=MAX_TOKENS)).transpose()?;

    ledger::flush(control).await?;
    let mut tx = control.store.write().await?;
    let (subject, usual_period) = match (&thread_id, &app_id) {
        (Some(_), Some(_)) => {
            return Err(
                ApiError::invalid("appId", "cannot be set together with `threadId`.").into()
            );
        }
        (Some(thread), _) => {
            ThreadRow::find(&mut tx, caller, thread).await.map_err(|it| it.0.at("threadId"))?;
            (thread.to_string(), BudgetPeriod::Total)
        }
        (_, Some(app)) => {
            let query = sql!(
                "SELECT 1 FROM apps JOIN threads ON threads.id = thread_id
                 WHERE apps.id = $1 AND org_id = $2",
                app,
                caller.org()
            );
            if !query.exists(&mut tx).await? {
                return Err(ApiError::not_found("app").at("appId").into());
            }
            (app.to_string(), BudgetPeriod::Month)
        }
        _ => (caller.org().to_string(), BudgetPeriod::Month),
    };
    let budget = sql!(
        "INSERT INTO budgets VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
         ON CONFLICT (subject, period) DO UPDATE SET max_micro_usd = $7, max_tokens = $8 RETURNING *",
        new_id::<BudgetId>(),
        caller.org(),
        thread_id,
        app_id,
        subject,
        period.unwrap_or(usual_period).as_str(),
        max_usd.map(to_micros),
        max_tokens,
    )
    .one(&mut tx)
    .await?;
    let count = sql!("SELECT COUNT(*) FROM budgets WHERE org_id = $1", caller.org());
    if count.one::<(i64,)>(&mut tx).await?.0 > MAX_BUDGETS {
        let message =
            format!("An organization has at most {MAX_BUDGETS} budgets. Remove one first.");
        return Err(ErrorCode::Conflict.because(message).into());
    }
    let budget = view(control, &mut tx, caller, budget).await?;
    ledger::changed(control, &mut tx, subject);
    idempotency::commit(control, caller, tx, budget).await
}

pub async fn delete(control: &Control, caller: &Caller, id: &BudgetId) -> Result<()> {
    let mut tx = control.store.write().await?;
    let statement =
        sql!("DELETE FROM budgets WHERE id = $1 AND org_id = $2 RETURNING *", id, caller.org());
    let budget: BudgetRow =
        statement.optional(&mut tx).await?.ok_or_else(|| ApiError::not_found("budget"))?;
    caller.require_admin(MANAGE)?;
    ledger::changed(control, &mut tx, budget.subject);
    tx.commit().await
}

async fn view(
    control: &Control,
    db: &mut Connection,
    caller: &Caller,
    budget: BudgetRow,
) -> Result<Budget> {
    let query = sql!(
        "SELECT title FROM threads WHERE id = $1 UNION ALL SELECT name FROM apps WHERE id = $1",
        budget.subject
    );
    let name = query.optional(db).await?.map_or_else(|| caller.me.org_name.clone(), |(name,)| name);
    Ok(Cap::load(db, budget, control.now()).await?.view(name))
}
