//! An installation of its own for each test, which is removed when the test ends.

use std::{
    env, fs,
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Duration,
};

use ongoing_link::{Link, protocol::FromRunner};
use ongoing_sandbox::{Engine, Limits, SandboxSpec, image};
use ongoing_testkit::harness::eventually;

use crate::backend::Backend;

pub const LIMITS: Limits = Limits { memory_mib: 1024, cpus: 1.0, processes: 256 };

pub struct Installation {
    pub engine: Box<dyn Engine>,
    /// The one sandbox that a test needs. Its ids are the same in every installation.
    pub spec: SandboxSpec,
    /// The engine as an operator sees it.
    pub backend: Backend,
}

impl Installation {
    pub async fn new() -> Self {
        Self::on(Backend::new().await).await
    }

    pub async fn on(backend: Backend) -> Self {
        let engine = backend.engine();
        engine.prepare(None, &|step| eprintln!("{step}")).await.unwrap();
        let spec = SandboxSpec {
            thread: "thr_1".parse().unwrap(),
            project: "prj_1".parse().ok(),
            login: None,
            base_image: None,
        };
        Self { engine, spec, backend }
    }

    /// Returns the link, and the runner's `boot`.
    pub async fn start(&self) -> (Link, String) {
        greet(self.engine.start(&self.spec, &|reason| eprintln!("{reason}")).await.unwrap()).await
    }

    pub async fn failure_to_start(&self) -> String {
        self.engine.start(&self.spec, &|_| {}).await.err().expect("it fails").to_string()
    }

    pub async fn connect(&self) -> (Link, String) {
        greet(self.engine.connect(&self.spec.thread).await.unwrap().expect("it runs")).await
    }

    /// Waits for the link's end, and asks why as a driver does.
    pub async fn cause_of_death(&self, mut link: Link) -> String {
        while next(&mut link).await.is_some() {}
        let relink = async || self.engine.connect(&self.spec.thread).await;
        eventually("the engine to notice", async || matches!(relink().await, Ok(None))).await;
        self.engine.cause_of_death(&self.spec.thread).await
    }

    /// Runs a script as the agent would, and returns all that it printed.
    pub async fn sh(&self, script: &str) -> String {
        self.backend.sh(script).await
    }
}

pub fn installation_id() -> String {
    format!("test{:x}", RandomState::new().hash_one(()))
}

pub fn base_image() -> String {
    env::var("ONGOING_SANDBOX_BASE_IMAGE").unwrap_or(image::DEFAULT_BASE.into())
}

pub fn runner() -> Arc<image::Runner> {
    let runner = env::current_exe().unwrap().with_file_name("../assets/runner");
    image::Runner::new(fs::read(runner).expect("`scripts/dev-assets runner` has been run")).into()
}

/// The runner's next message, or `None` when the link has ended.
pub async fn next(link: &mut Link) -> Option<FromRunner> {
    let message = tokio::time::timeout(Duration::from_secs(120), link.from_runner.recv());
    message.await.expect("the runner says something").map(Result::unwrap)
}

pub async fn greet(mut link: Link) -> (Link, String) {
    match next(&mut link).await {
        Some(FromRunner::Hello { boot }) => (link, boot),
        other => panic!("the runner began with {other:?}"),
    }
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
