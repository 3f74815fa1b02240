//! An installation of its own for each test, which is removed when the test ends.

use std::{
    env, fs,
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use bollard::exec::{CreateExecOptions, StartExecResults};
use futures::TryStreamExt;
use ongoing_link::{Link, protocol::FromRunner};
use ongoing_sandbox::{Docker, DockerOptions, Engine, Limits, SandboxSpec, Volume, image};

pub struct Installation {
    pub engine: Docker,
    pub options: DockerOptions,
    /// The one sandbox that a test needs. Its ids are the same in every installation.
    pub spec: SandboxSpec,
    /// Docker as an operator sees it.
    pub api: bollard::Docker,
}

impl Installation {
    pub async fn new() -> Self {
        Self::with(|_| {}).await
    }

    pub async fn with(adjust: impl FnOnce(&mut DockerOptions)) -> Self {
        let host = env::var("DOCKER_HOST").expect("DOCKER_HOST is set; see `scripts/env`");
        let base = env::var("ONGOING_SANDBOX_BASE_IMAGE").unwrap_or(image::DEFAULT_BASE.into());
        let runner = env::current_exe().unwrap().with_file_name("../assets/runner");
        let runner = fs::read(runner).expect("`scripts/dev-assets runner` has been run");

        let mut options = DockerOptions {
            host: Some(host.clone()),
            installation: format!("test{:x}", RandomState::new().hash_one(())),
            base_image: base,
            runner: image::Runner::new(runner).into(),
            runtime: None,
            limits: Limits { memory_mib: 1024, cpus: 1.0, processes: 256 },
        };
        adjust(&mut options);
        let engine = Docker::new(options.clone());
        engine.prepare(None, &|step| eprintln!("{step}")).await.unwrap();

        let api = bollard::Docker::connect_with_host(&host).unwrap();
        let spec = SandboxSpec {
            thread: "thr_1".parse().unwrap(),
            project: "prj_1".parse().ok(),
            login: None,
            base_image: None,
        };
        Self { engine, options, spec, api: api.negotiate_version().await.unwrap() }
    }

    /// Returns the link, and the runner's `boot`.
    pub async fn start(&self) -> (Link, String) {
        greet(self.engine.start(&self.spec, &|_| {}).await.unwrap()).await
    }

    pub async fn connect(&self) -> (Link, String) {
        greet(self.engine.connect(&self.spec.thread).await.unwrap().expect("it runs")).await
    }

    pub fn container(&self) -> String {
        format!("ongoing-{}-{}", self.options.installation, self.spec.thread)
    }

    /// Runs a script as the agent would, and returns all that it printed.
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
}

impl Drop for Installation {
    fn drop(&mut self) {
        let (engine, spec) = (Docker::new(self.options.clone()), self.spec.clone());
        let remove = async move {
            engine.remove(&spec.thread).await?;
            engine.remove_volume(&Volume::Home(spec.thread)).await?;
            engine.remove_volume(&Volume::Workspace("prj_1".parse().unwrap())).await
        };
        let runtime =
            || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        std::thread::spawn(move || runtime().block_on(remove).unwrap()).join().ok();
    }
}

/// The runner's next message, or `None` when the link has ended.
pub async fn next(link: &mut Link) -> Option<FromRunner> {
    let message = tokio::time::timeout(Duration::from_secs(120), link.from_runner.recv());
    message.await.expect("the runner says something").map(Result::unwrap)
}

async fn greet(mut link: Link) -> (Link, String) {
    match next(&mut link).await {
        Some(FromRunner::Hello { boot }) => (link, boot),
        other => panic!("the runner began with {other:?}"),
    }
}
