//! Caps on what the organization, a thread or an app may use.

use futures::FutureExt;
use leptos::prelude::*;
use ongoing_types::*;

use super::{chart, heading, money, typed};
use crate::{
    api,
    settings::{entry, list},
    ui::*,
    workspace::Workspace,
};

/// The id of a thread or an app, or nothing for the organization, and its name.
pub type Subject = (String, String);

pub fn view() -> AnyView {
    let (workspace, dialogs, changed) = (Workspace::get(), Ui::get().dialogs, Trigger::new());
    let load = move || {
        changed.track();
        futures::future::try_join(api::list_budgets(), api::list_prices())
    };
    let show = move |(page, prices): (Page<Budget>, Page<Price>)| {
        let caps_spending = page.items.iter().any(|budget| budget.max_usd.is_some());
        let warning = (caps_spending && prices.items.is_empty()).then(|| {
            let text = "No model has a price yet, and under a spending cap a model without one is refused.";
            let link = view! { <a href="/usage/prices">"Set prices"</a> };
            notice(Tone::Warning, text.to_owned(), Some(link.into_any()))
        });
        let entries = page.items.into_iter().map(|budget| budget_entry(budget, changed));
        let advice =
            "An admin can cap the spending or tokens of the organization, a thread or an app.";
        let empty = || empty_state(Icon::GAUGE, "No budgets yet", advice, None);
        (warning, list(entries.collect(), empty)).into_any()
    };
    let add = move || {
        dialogs.open("Set a budget", move || loaded(subjects, move |all| form(all, None, changed)));
    };
    let add = workspace.is_admin().then(|| button("primary", "Add budget", add));
    let lead = "At a cap, the turn stops and further requests to models are refused.";
    (heading("Budgets", lead, add), loaded(load, show)).into_any()
}

pub fn add_for(dialogs: Dialogs, subject: Subject) {
    dialogs.open("Set a budget", move || form(vec![subject.clone()], None, Trigger::default()));
}

/// The organization, the apps that have used a model, and the latest threads.
async fn subjects() -> Result<Vec<Subject>, ApiError> {
    let (usage, threads) = futures::try_join!(
        api::get_usage(UsageQuery::default()),
        api::list_threads(ThreadQuery::default()),
    )?;
    let apps =
        usage.by_app.into_iter().filter_map(|it| Some((it.key, format!("App: {}", it.name?))));
    let threads =
        threads.items.into_iter().map(|it| (it.id.to_string(), format!("Thread: {}", it.title)));
    Ok([(String::new(), "The organization".to_owned())]
        .into_iter()
        .chain(apps)
        .chain(threads)
        .collect())
}

fn budget_entry(budget: Budget, changed: Trigger) -> AnyView {
    let (workspace, dialogs) = (Workspace::get(), Ui::get().dialogs);
    let (kind, subject) = match (&budget.thread_id, &budget.app_id) {
        (Some(thread), _) => ("Thread", thread.to_string()),
        (_, Some(app)) => ("App", app.to_string()),
        _ => ("Organization", String::new()),
    };
    let stored = StoredValue::new((budget.clone(), subject));
    let edit = move || {
        let (budget, subject) = stored.get_value();
        dialogs.open("Edit budget", move || {
            form(vec![(subject.clone(), budget.name.clone())], Some(budget.clone()), changed)
        });
    };
    let remove = move || {
        let (Budget { id, name, .. }, _) = stored.get_value();
        let (title, consequence) =
            (format!("Remove the budget of “{name}”?"), "Its cap is lifted at once.");
        dialogs.confirm(Confirmation { title, consequence, verb: "Remove" }, move || {
            api::delete_budget(id.clone()).map(move |answer| answer.map(|()| changed.notify()))
        });
    };
    let actions = workspace.is_admin().then(|| {
        (
            icon_button(Icon::PENCIL, &format!("Edit the budget of {}", budget.name), edit),
            icon_button(Icon::TRASH, &format!("Remove the budget of {}", budget.name), remove),
        )
    });
    let badges =
        (badge(Tone::Neutral, kind), budget.reached.then(|| badge(Tone::Danger, "Reached")));
    entry(&budget.name, badges.into_any(), gauges(&budget), actions.into_any())
}

fn gauges(budget: &Budget) -> AnyView {
    let period = match budget.period {
        BudgetPeriod::Day => "today",
        BudgetPeriod::Month => "this month",
        BudgetPeriod::Total => "in all",
    };
    let gauge = |text: String, used: f64, max: f64| {
        let class = if used >= max { "bar full" } else { "bar" };
        view! { {text} " " {period} <span class=class><i style=chart::filled(used, max)></i></span> }
    };
    let Budget { used_usd, used_tokens, .. } = *budget;
    let spent = budget
        .max_usd
        .map(|max| gauge(format!("{} of {}", money(used_usd), money(max)), used_usd, max));
    let tokens = budget.max_tokens.map(|max| {
        let text = format!("{} of {} tokens", format::compact(used_tokens), format::compact(max));
        gauge(text, used_tokens as f64, max as f64)
    });
    (spent, tokens).into_any()
}

fn form(subjects: Vec<Subject>, old: Option<Budget>, changed: Trigger) -> AnyView {
    let (Ui { dialogs, toasts, .. }, task) = (Ui::get(), Task::default());
    dialogs.focus();
    let period = old.as_ref().map_or(BudgetPeriod::Month, |it| it.period);
    let (usd, tokens) =
        old.as_ref().map(|it| (typed(it.max_usd), typed(it.max_tokens))).unwrap_or_default();
    let replaced = old.map(|budget| budget.id);
    let submit = move |values: Values| {
        let budget = NewBudget {
            thread_id: values.text("subject").parse().ok(),
            app_id: values.text("subject").parse().ok(),
            period: values.text("period").parse().ok(),
            max_usd: values.text("maxUsd").parse().ok(),
            max_tokens: values.text("maxTokens").parse().ok().map(|max: f64| max as u64),
        };
        task.run(save(budget, replaced.clone()), move |()| {
            changed.notify();
            dialogs.close();
            toasts.say("The budget is in force.");
        });
    };
    let periods = [("day", "Each day (UTC)"), ("month", "Each month (UTC)"), ("total", "Never")];
    let periods = periods.map(|(value, label)| (value.to_owned(), label.to_owned())).into();
    view! {
        <Form task submit label="Save" cancellable=true>
            {select("For", "subject", subjects, "")}
            <Field label="Spending cap" name="maxUsd" kind="number" value=usd placeholder="None" hint="In US dollars. Models that have no price are then refused." />
            <Field label="Token cap" name="maxTokens" kind="number" value=tokens placeholder="None" hint="Input and output together, cached tokens included." />
            {select("Starts anew", "period", periods, period.as_str())}
        </Form>
    }
    .into_any()
}

async fn save(budget: NewBudget, replaced: Option<BudgetId>) -> Result<(), ApiError> {
    let saved = api::set_budget(budget).await?;
    match replaced.filter(|id| *id != saved.id) {
        Some(id) => api::delete_budget(id).await,
        None => Ok(()),
    }
}
