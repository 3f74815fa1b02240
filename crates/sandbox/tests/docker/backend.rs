//! Docker, for the suite. Dropping it removes the installation's sandbox and volumes.

use std::env;

use bollard::{
    exec::{CreateExecOptions, StartExecResults},
    models::ContainerInspectResponse,
    query_parameters::KillContainerOptions,
};
use futures::TryStreamExt;
use ongoing_sandbox::{Docker, DockerOptions, Engine, Volume};

use crate::suite::harness::{LIMITS, base_image, installation_id, runner};

pub struct Backend {
    pub options: DockerOptions,
    pub api: bollard::Docker,
}

impl Backend {
    pub async fn new() -> Self {
        let host = env::var("DOCKER_HOST").expect("DOCKER_HOST is set; see `scripts/env`");
        let api = bollard::Docker::connect_with_host(&host).unwrap();
        let options = DockerOptions {
            host: Some(host),
            installation: installation_id(),
            base_image: base_image(),
            runner: runner(),
            runtime: None,
            limits: LIMITS,
        };
        Self { options, api: api.negotiate_version().await.unwrap() }
    }

    /// Another installation on the same engine.
    pub fn neighbour(&self) -> Self {
        let options = DockerOptions { installation: installation_id(), ..self.options.clone() };
        Self { options, api: self.api.clone() }
    }

    pub fn engine(&self) -> Box<dyn Engine> {
        Box::new(Docker::new(self.options.clone()))
    }

    pub async fn second_server(&self) -> Box<dyn Engine> {
        self.engine()
    }

    pub async fn sh(&self, script: &str) -> String {
        let options = CreateExecOptions {
            cmd: Some(vec!["bash", "-c", script]),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            ..Default::default()
        };
        let exec = self.api.create_exec(&self.container(), options).await.unwrap();
        let StartExecResults::Attached { output, .. } =
            self.api.start_exec(&exec.id, None).await.unwrap()
        else {
            unreachable!("the command is not detached")
        };
        let printed: String = output.map_ok(|chunk| chunk.to_string()).try_collect().await.unwrap();
        printed.trim().to_owned()
    }

    /// Signals the runner from outside.
    pub async fn signal(&self, name: &str) {
        let signal = KillContainerOptions { signal: name.into() };
        self.api.kill_container(&self.container(), Some(signal)).await.unwrap();
    }

    pub async fn inspect(&self) -> ContainerInspectResponse {
        self.api.inspect_container(&self.container(), None).await.unwrap()
    }

    fn container(&self) -> String {
        format!("ongoing-{}-thr_1", self.options.installation)
    }
}

impl Drop for Backend {
    fn drop(&mut self) {
        let engine = self.engine();
        let remove = async move {
            let thread = "thr_1".parse().unwrap();
            engine.remove(&thread).await?;
            engine.remove_volume(&Volume::Home(thread)).await?;
            engine.remove_volume(&Volume::Login("lgn_1".parse().unwrap())).await?;
            engine.remove_volume(&Volume::Workspace("prj_1".parse().unwrap())).await
        };
        let runtime =
            || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        std::thread::spawn(move || runtime().block_on(remove).unwrap()).join().ok();
    }
}
