//! The configured regions, as engines with this binary's runner.

use std::sync::Arc;

use anyhow::{Context, Error, Result};
use ongoing_control::regions::{self, Profile};
use ongoing_sandbox::{
    Docker, DockerOptions, DockerTls, Engine, Kubernetes, KubernetesOptions, Limits, LinkPort,
    image::{self, Runner},
};

use crate::{Config, config::Region, embedded};

pub struct Engines<'a> {
    config: &'a Config,
    installation: &'a str,
    runner: Arc<Runner>,
    link_port: Option<LinkPort>,
}

/// For a server. Nothing here waits for an engine.
pub async fn serving(config: &Config, installation: &str) -> Result<Vec<regions::Region>> {
    let mut engines = Engines::new(config, installation)?;
    if let Some(address) = config.link_listen() {
        engines.link_port = Some(LinkPort::open(address).await.with_context(|| {
            format!("cannot listen on {address}; choose another address with `link_listen`")
        })?);
    }
    let serve = |region: &Region| {
        if let Err(danger) = region.check_privacy() {
            tracing::warn!("In the region `{}`, {danger}", region.id);
        }
        let profile = Profile {
            name: region.name().to_owned(),
            kind: region.kind(),
            capacity: region.capacity.unwrap_or(config.sandbox.capacity).into(),
            runtime: region.runtime.clone(),
            is_remote: region.kubernetes.is_some() || region.docker_url().is_some(),
        };
        Ok(regions::Region::new(region.id.clone(), profile, engines.of(region)?))
    };
    config.regions.iter().map(serve).collect()
}

impl<'a> Engines<'a> {
    /// For a command, which starts no sandbox.
    pub fn new(config: &'a Config, installation: &'a str) -> Result<Self> {
        let runner = Arc::new(embedded::runner()?);
        Ok(Self { config, installation, runner, link_port: None })
    }

    pub fn of(&self, region: &Region) -> Result<Arc<dyn Engine>> {
        let (Some(cluster), Some(image)) = (&region.kubernetes, self.published_image(region))
        else {
            return Ok(Arc::new(self.docker(region)?));
        };
        Ok(Arc::new(Kubernetes::new(KubernetesOptions {
            kubeconfig: cluster.kubeconfig.clone(),
            context: cluster.context.clone(),
            namespace: cluster.namespace.clone(),
            installation: self.installation.to_owned(),
            image,
            image_pull_secret: cluster.image_pull_secret.clone(),
            runner: self.runner.clone(),
            runtime: region.runtime.clone(),
            limits: self.limits(),
            requests: cluster.requests(),
            storage: cluster.storage(),
            link_port: self.link_port.clone(),
            link_address: cluster.link_address.clone(),
            servers: cluster.servers(),
            accept_unenforced_policy: cluster.accept_unenforced_policy,
        })))
    }

    /// The engine that makes a region's image. A cluster makes none, so for one it is this machine's.
    pub fn image_maker(&self, region: &Region) -> Result<Docker> {
        match region.kubernetes {
            Some(_) => self.docker(&Region::local()),
            None => self.docker(region),
        }
    }

    /// The name that the image is made under.
    pub fn image(&self) -> String {
        image::name(&self.config.sandbox.base_image, &self.runner)
    }

    /// The name under which a cluster's nodes pull it.
    pub fn published_image(&self, region: &Region) -> Option<String> {
        let repository = &region.kubernetes.as_ref()?.image;
        Some(image::published(repository, &self.config.sandbox.base_image, &self.runner))
    }

    fn docker(&self, region: &Region) -> Result<Docker> {
        let tls = region.certificates().map(|folder| DockerTls::load(&folder)).transpose();
        let tls = tls.map_err(Error::msg).with_context(|| {
            format!(
                "`docker_certificates` of the region `{}` must be a folder with ca.pem, cert.pem and key.pem",
                region.id
            )
        })?;
        let options = DockerOptions {
            host: region.docker_host.clone(),
            installation: self.installation.to_owned(),
            base_image: self.config.sandbox.base_image.clone(),
            runner: self.runner.clone(),
            runtime: region.runtime.clone(),
            limits: self.limits(),
        };
        Ok(Docker::new(options).with_tls(tls))
    }

    fn limits(&self) -> Limits {
        let sandbox = &self.config.sandbox;
        Limits { memory_mib: sandbox.memory_mib, cpus: sandbox.cpus, processes: sandbox.processes }
    }
}
