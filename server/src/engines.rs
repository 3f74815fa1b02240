//! The configured regions, as Docker engines with this binary's sandbox image.

use std::{borrow::Cow, sync::Arc};

use ongoing_control::regions::{PrepareImage, Region};
use ongoing_sandbox::{Docker, DockerOptions, EngineError, Limits, image};

use crate::{Config, embedded};

#[derive(Clone)]
pub struct ConfiguredEngine {
    pub region: String,
    pub docker: Arc<Docker>,
    capacity: usize,
    base_image: String,
    runner: Arc<Cow<'static, [u8]>>,
}

pub fn configured(config: &Config, installation: &str) -> anyhow::Result<Vec<ConfiguredEngine>> {
    let (sandbox, runner) = (&config.sandbox, Arc::new(embedded::runner()?));
    let image = image::name(&sandbox.base_image, &runner);
    let engines = config.regions.iter().map(|region| ConfiguredEngine {
        region: region.id.clone(),
        docker: Arc::new(Docker::new(DockerOptions {
            host: region.docker_host.clone(),
            installation: installation.to_owned(),
            image: image.clone(),
            runtime: region.runtime.clone(),
            limits: Limits {
                memory_mib: sandbox.memory_mib,
                cpus: sandbox.cpus,
                processes: sandbox.processes,
            },
        })),
        capacity: region.capacity.unwrap_or(sandbox.capacity).into(),
        base_image: sandbox.base_image.clone(),
        runner: runner.clone(),
    });
    Ok(engines.collect())
}

impl ConfiguredEngine {
    pub async fn prepare_image(
        &self,
        progress: &(dyn Fn(&str) + Send + Sync),
    ) -> Result<(), EngineError> {
        self.docker.prepare_image(&self.base_image, &self.runner, progress).await
    }

    pub fn into_region(self) -> Region {
        let (id, capacity, docker) = (self.region.clone(), self.capacity, self.docker.clone());
        let prepare: PrepareImage = Box::new(move |progress| {
            let engine = self.clone();
            Box::pin(async move { engine.prepare_image(&progress).await })
        });
        Region::new(id, capacity, docker, prepare)
    }
}
