//! `ongoing doctor`. Each failure's message names its remedy.

use std::{
    fmt::Display,
    os::unix::fs::PermissionsExt,
    path::Path,
    process::{Command, ExitCode},
};

use ongoing_control::{
    mail, providers,
    store::{KEY_FILE, Store},
};

use crate::{Config, engines::Engines, server};

pub async fn run(config: &Config) -> anyhow::Result<ExitCode> {
    let mut findings = Findings::default();
    let engines = Engines::new(config, "")?;
    for region in &config.regions {
        let engine = engines.of(region)?;
        let of_region = |what| format!("{what} of the region `{}`", region.id);
        if let Some(image) = engines.published_image(region) {
            findings.check(of_region("cluster"), engine.check_engine().await);
            note(&format!(
                "Its nodes must be able to pull {image}. The server tries that out, and the network policy, and says so in Settings → Regions."
            ));
            continue;
        }
        if region.docker_url().is_some() {
            findings.check(of_region("privacy"), region.check_privacy());
        }
        if findings.check(of_region("engine"), engine.check_engine().await)
            && !findings.check(of_region("image"), engine.check().await)
        {
            findings.check("npm, which fetches the agents for the image", npm());
        }
    }

    let store = config.open_store().await;
    findings.check("database", store.as_ref().map_err(|error| format!("{error:#}")));
    if let Ok(store) = store {
        if let Some(file) = config.key().file() {
            findings.check(KEY_FILE, private_key(file));
        }
        let blobs = blob_store(config, &store).await;
        findings.check("blob store", blobs.map_err(|error| format!("{error:#}")));
        match mail::settings::check(&store).await {
            Some(outcome) => _ = findings.check("mail server", outcome),
            None => note(
                "Mail is only written to the outbox folder. Add an SMTP server in Settings → Mail.",
            ),
        }
        let checked = providers::check_all(&store, &server::gateway(config)?).await?;
        if checked.is_empty() {
            note("There is no provider yet. Add one in Settings → Providers.");
        }
        for (name, outcome) in checked {
            findings.check(format!("provider “{}”", name.escape_debug()), outcome);
        }
    }

    let is_https = config.origin(config.listen).starts_with("https:");
    if !is_https && !config.listen.ip().is_loopback() {
        note(
            "Other machines reach the server over plain HTTP. Put a TLS proxy in front of it, and set `public_url`.",
        );
    }
    if is_https && config.trusted_proxies.is_empty() {
        note(
            "Everyone behind the proxy shares one address, and so one rate limit. Set `trusted_proxies`.",
        );
    }
    Ok(if findings.has_failure { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

#[derive(Default)]
struct Findings {
    has_failure: bool,
}

impl Findings {
    /// Says whether it passed.
    fn check<T>(&mut self, what: impl Display, outcome: Result<T, impl Display>) -> bool {
        match &outcome {
            Ok(_) => println!("ok    {what}"),
            Err(problem) => println!("FAIL  {what}: {problem}"),
        }
        self.has_failure |= outcome.is_err();
        outcome.is_ok()
    }
}

fn note(advice: &str) {
    println!("note  {advice}");
}

fn npm() -> Result<(), &'static str> {
    let runs = Command::new("npm").arg("--version").output().is_ok_and(|ran| ran.status.success());
    runs.then_some(()).ok_or("It cannot be run. Install Node.js with npm.")
}

async fn blob_store(config: &Config, store: &Store) -> anyhow::Result<()> {
    let blobs = config.open_blobs(&config.data_dir)?;
    blobs.require_own(store).await?;
    blobs.probe().await
}

fn private_key(file: &Path) -> anyhow::Result<()> {
    anyhow::ensure!(
        file.metadata()?.permissions().mode() & 0o007 == 0,
        "Its mode lets every user read it. Run `chmod 600 {}`.",
        file.display()
    );
    Ok(())
}
