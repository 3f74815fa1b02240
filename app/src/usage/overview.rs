//! Totals, and charts by day, model, thread and app.

use leptos::prelude::*;
use ongoing_types::*;

use super::{budgets, chart, heading, prices};
use crate::{api, ui::*, workspace::Workspace};

pub fn view() -> AnyView {
    let (days, measure) = (RwSignal::new(30), RwSignal::new(UsageMeasure::Tokens));
    let load = move || {
        let (days, measure) = (Some(days.get()), measure.get());
        let query = UsageQuery { days, order_by: Some(measure), ..Default::default() };
        async move { Ok((api::get_usage(query).await?, measure)) }
    };
    let periods = [(7, "7 days"), (30, "30 days"), (90, "90 days")];
    let measures = [
        (UsageMeasure::Tokens, "Tokens"),
        (UsageMeasure::Cost, "Cost"),
        (UsageMeasure::Requests, "Requests"),
    ];
    view! {
        {heading("Overview", "What the organization’s threads, apps and API keys have used.", None)}
        <div class="usage-filters">
            {segments("Measure", measure, &measures)} {segments("Period", days, &periods)}
        </div>
        {loaded(load, |(report, measure)| charts(report, measure))}
    }
    .into_any()
}

fn charts(report: UsageReport, measure: UsageMeasure) -> AnyView {
    let UsageReport { total, by_day, by_model, by_thread, by_app } = report;
    if total.requests == 0 {
        let advice = "Requests to models show here as soon as an agent or an API key makes one.";
        return empty_state(Icon::GAUGE, "No usage in this period", advice, None);
    }
    let (is_admin, dialogs) = (Workspace::get().is_admin(), Ui::get().dialogs);
    let model = |row: &UsageRow| {
        let name = row.key.clone();
        let price = move || prices::add(dialogs, name.clone(), Trigger::default());
        let action = icon_button(Icon::PENCIL, &format!("Set the price of {}", row.key), price);
        (row.key.clone().into_any(), is_admin.then_some(action))
    };
    let capped = |row: &UsageRow| {
        let Some(name) = row.name.clone() else {
            return (view! { <span class="muted">"Deleted"</span> }.into_any(), None);
        };
        let (subject, label) =
            ((row.key.clone(), name.clone()), format!("Set a budget for {name}"));
        let action =
            icon_button(Icon::GAUGE, &label, move || budgets::add_for(dialogs, subject.clone()));
        let name = match row.key.parse() {
            Ok(id) => view! { <a href=crate::workspace::thread_path(&id)>{name}</a> }.into_any(),
            Err(_) => name.into_any(),
        };
        (name, is_admin.then_some(action))
    };
    view! {
        {totals(&total)}
        <section class="card" aria-label="By day">
            <h3>"By day" <small>"In UTC"</small></h3>
            {chart::by_day(&by_day, measure)}
        </section>
        {chart::ranking("By model", &by_model, measure, &model)}
        {chart::ranking("By thread", &by_thread, measure, &capped)}
        {chart::ranking("By app", &by_app, measure, &capped)}
    }
    .into_any()
}

fn totals(total: &UsageRow) -> AnyView {
    let [input, cached, output, failed, unpriced] = [
        total.input_tokens,
        total.cached_input_tokens,
        total.output_tokens,
        total.failed_requests,
        total.unpriced_requests,
    ]
    .map(format::compact);
    let tile = |title: &'static str, measure, detail: AnyView| {
        view! { <div><dt>{title}</dt> <dd><b>{chart::figure(total, measure)}</b> <small>{detail}</small></dd></div> }
    };
    let cost = match total.unpriced_requests {
        0 => "At your prices".into_any(),
        _ => view! { "Requests without a " <a href="/usage/prices">"price"</a> ": " {unpriced} }
            .into_any(),
    };
    view! {
        <dl class="usage-totals">
            {tile("Tokens", UsageMeasure::Tokens, format!("{input} in ({cached} cached), {output} out").into_any())}
            {tile("Cost", UsageMeasure::Cost, cost)}
            {tile("Requests", UsageMeasure::Requests, format!("{failed} failed").into_any())}
        </dl>
    }
    .into_any()
}
