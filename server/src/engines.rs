//! The configured regions, as Docker engines with this binary's runner.

use std::sync::Arc;

use ongoing_sandbox::{Docker, DockerOptions, Engine, Limits, image::Runner};

use crate::{Config, config::Region, embedded};

pub fn configured<'a>(
    config: &'a Config,
    installation: &str,
) -> anyhow::Result<Vec<(&'a Region, Arc<dyn Engine>)>> {
    let (sandbox, runner) = (&config.sandbox, Arc::new(Runner::new(embedded::runner()?)));
    let docker = |region: &Region| -> Arc<dyn Engine> {
        Arc::new(Docker::new(DockerOptions {
            host: region.docker_host.clone(),
            installation: installation.to_owned(),
            base_image: sandbox.base_image.clone(),
            runner: runner.clone(),
            runtime: region.runtime.clone(),
            limits: Limits {
                memory_mib: sandbox.memory_mib,
                cpus: sandbox.cpus,
                processes: sandbox.processes,
            },
        }))
    };
    Ok(config.regions.iter().map(|region| (region, docker(region))).collect())
}
