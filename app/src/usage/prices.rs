//! The prices from which costs are worked out.

use futures::FutureExt;
use leptos::prelude::*;
use ongoing_types::*;

use super::{heading, money, typed};
use crate::{
    api,
    settings::{entry, list},
    ui::*,
    workspace::Workspace,
};

pub fn view() -> AnyView {
    let (workspace, dialogs, changed) = (Workspace::get(), Ui::get().dialogs, Trigger::new());
    let load = move || {
        changed.track();
        api::list_prices()
    };
    let show = move |page: Page<Price>| {
        let entries = page.items.into_iter().map(|price| price_entry(price, changed));
        let advice = "Enter what your providers charge, and requests get a cost from then on.";
        list(entries.collect(), || empty_state(Icon::GAUGE, "No prices yet", advice, None))
    };
    let add = button("primary", "Add price", move || add(dialogs, String::new(), changed));
    let lead = "In US dollars for a million tokens. A change leaves earlier costs as they are.";
    (heading("Prices", lead, workspace.is_admin().then_some(add)), loaded(load, show)).into_any()
}

pub fn add(dialogs: Dialogs, model: String, changed: Trigger) {
    dialogs.open("Set a price", move || form(model.clone(), None, changed));
}

fn price_entry(price: Price, changed: Trigger) -> AnyView {
    let (workspace, dialogs) = (Workspace::get(), Ui::get().dialogs);
    let providers = workspace.providers.get_untracked();
    let provider = providers.iter().find(|it| Some(&it.id) == price.provider_id.as_ref());
    let rates = [
        ("Input", Some(price.input_usd)),
        ("Output", Some(price.output_usd)),
        ("Cache read", price.cached_input_usd),
        ("Cache write", price.cache_write_usd),
    ];
    let rates = rates.into_iter().filter_map(|(name, usd)| Some(format!("{name} {}", money(usd?))));
    let stored = StoredValue::new(price.clone());
    let edit = move || {
        let price = stored.get_value();
        dialogs.open("Edit price", move || form(price.model.clone(), Some(price.clone()), changed));
    };
    let remove = move || {
        let Price { id, model, .. } = stored.get_value();
        let consequence =
            "Without a price, its requests have no cost and count towards no spending cap.";
        let question = Confirmation {
            title: format!("Remove the price of {model}?"),
            consequence,
            verb: "Remove",
        };
        dialogs.confirm(question, move || {
            api::delete_price(id.clone()).map(move |answer| answer.map(|()| changed.notify()))
        });
    };
    let actions = workspace.is_admin().then(|| {
        (
            icon_button(Icon::PENCIL, &format!("Edit {}", price.model), edit),
            icon_button(Icon::TRASH, &format!("Remove {}", price.model), remove),
        )
    });
    let provider = provider.map(|it| badge(Tone::Neutral, &it.name));
    entry(
        &price.model,
        provider.into_any(),
        Vec::from_iter(rates).join(" · ").into_any(),
        actions.into_any(),
    )
}

fn form(model: String, old: Option<Price>, changed: Trigger) -> AnyView {
    let (Ui { dialogs, toasts, .. }, task) = (Ui::get(), Task::default());
    let providers = Workspace::get().providers.get_untracked();
    let providers = providers.into_iter().map(|it| (it.id.to_string(), it.name));
    let providers = [(String::new(), "Every provider".to_owned())].into_iter().chain(providers);
    let provider = typed(old.as_ref().and_then(|it| it.provider_id.as_ref()));
    let rate = |of: fn(&Price) -> Option<f64>| typed(old.as_ref().and_then(of));
    let (input, output) = (rate(|it| Some(it.input_usd)), rate(|it| Some(it.output_usd)));
    let (read, write) = (rate(|it| it.cached_input_usd), rate(|it| it.cache_write_usd));
    let replaced = old.map(|price| price.id);
    let submit = move |values: Values| {
        let usd = |name| values.text(name).parse().ok();
        let price = NewPrice {
            model: values.text("model"),
            provider_id: values.text("providerId").parse().ok(),
            input_usd: usd("inputUsd").unwrap_or_default(),
            output_usd: usd("outputUsd").unwrap_or_default(),
            cached_input_usd: usd("cachedInputUsd"),
            cache_write_usd: usd("cacheWriteUsd"),
        };
        task.run(save(price, replaced.clone()), move |()| {
            changed.notify();
            dialogs.close();
            toasts.say("The price counts from now on.");
        });
    };
    view! {
        <Form task submit label="Save" cancellable=true>
            <Field label="Model" name="model" value=model required=true hint="End it with * to cover every model that starts this way." />
            {select("Provider", "providerId", providers.collect(), &provider)}
            <p class="muted">"In US dollars for a million tokens:"</p>
            <div class="field-pairs">
                <Field label="Input" name="inputUsd" kind="number" value=input required=true />
                <Field label="Output" name="outputUsd" kind="number" value=output required=true />
                <Field label="Cache read" name="cachedInputUsd" kind="number" value=read placeholder="As input" />
                <Field label="Cache write" name="cacheWriteUsd" kind="number" value=write placeholder="As input" />
            </div>
        </Form>
    }
    .into_any()
}

async fn save(price: NewPrice, replaced: Option<PriceId>) -> Result<(), ApiError> {
    let saved = api::set_price(price).await?;
    match replaced.filter(|id| *id != saved.id) {
        Some(id) => api::delete_price(id).await,
        None => Ok(()),
    }
}
