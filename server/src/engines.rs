//! The configured regions, as engines with this binary's runner.

use std::sync::Arc;

use anyhow::{Context, Error};
use ongoing_control::regions::{self, Profile};
use ongoing_sandbox::{Docker, DockerOptions, DockerTls, Engine, Limits};
use ongoing_types::RegionKind;

use crate::{Config, config::Region, embedded};

/// For a server. Nothing here waits for an engine.
pub fn serving(config: &Config, installation: &str) -> anyhow::Result<Vec<regions::Region>> {
    let serve = |(region, engine): (&Region, _)| {
        if let Err(danger) = region.check_privacy() {
            tracing::warn!("In the region `{}`, {danger}", region.id);
        }
        let profile = Profile {
            name: region.name().to_owned(),
            kind: RegionKind::Docker,
            capacity: region.capacity.unwrap_or(config.sandbox.capacity).into(),
            runtime: region.runtime.clone(),
            is_remote: region.docker_url().is_some(),
        };
        regions::Region::new(region.id.clone(), profile, engine)
    };
    Ok(configured(config, installation)?.into_iter().map(serve).collect())
}

pub fn configured<'a>(
    config: &'a Config,
    installation: &str,
) -> anyhow::Result<Vec<(&'a Region, Arc<dyn Engine>)>> {
    let (sandbox, runner) = (&config.sandbox, Arc::new(embedded::runner()?));
    let limits =
        Limits { memory_mib: sandbox.memory_mib, cpus: sandbox.cpus, processes: sandbox.processes };
    let engine = |region: &'a Region| -> anyhow::Result<(_, Arc<dyn Engine>)> {
        let tls = region.certificates().map(|folder| DockerTls::load(&folder)).transpose();
        let tls = tls.map_err(Error::msg).with_context(|| {
            format!(
                "`docker_certificates` of the region `{}` must be a folder with ca.pem, cert.pem and key.pem",
                region.id
            )
        })?;
        let options = DockerOptions {
            host: region.docker_host.clone(),
            installation: installation.to_owned(),
            base_image: sandbox.base_image.clone(),
            runner: runner.clone(),
            runtime: region.runtime.clone(),
            limits,
        };
        Ok((region, Arc::new(Docker::new(options).with_tls(tls))))
    };
    config.regions.iter().map(engine).collect()
}
