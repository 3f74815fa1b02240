//! `ongoing doctor`.

use std::{fmt::Display, process::ExitCode};

use ongoing_control::{mail, providers, store::Store};
use ongoing_sandbox::Engine;

use crate::{Config, engines, server};

pub async fn run(config: &Config) -> anyhow::Result<ExitCode> {
    let store = Store::open(&config.data_dir, config.database_url.as_deref()).await;
    let mut healthy = report("database", store.as_ref().map_err(|error| format!("{error:#}")));

    for (region, engine) in engines::configured(config, "")? {
        healthy &= report(
            &format!("engine and image of the region `{}`", region.id),
            engine.check().await,
        );
    }

    if let Ok(store) = store {
        match mail::settings::check(&store).await {
            Some(outcome) => healthy &= report("mail server", outcome),
            None => println!(
                "note  Mail is only written to the outbox folder. Add an SMTP server in Settings → Mail."
            ),
        }
        let checked = providers::check_all(&store, &server::gateway(config)?).await?;
        if checked.is_empty() {
            println!("note  There is no provider yet. Add one in Settings → Providers.");
        }
        for (name, outcome) in checked {
            healthy &= report(&format!("provider “{name}”"), outcome);
        }
    }
    Ok(if healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn report<T>(what: &str, outcome: Result<T, impl Display>) -> bool {
    match &outcome {
        Ok(_) => println!("ok    {what}"),
        Err(problem) => println!("FAIL  {what}: {problem}"),
    }
    outcome.is_ok()
}
