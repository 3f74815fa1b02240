//! The container engines that the operator configured, each with room for so many sandboxes.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use futures::future::{BoxFuture, join_all};
use ongoing_sandbox::{Engine, EngineError};
use ongoing_types::{ApiError, Page};
use tokio::sync::{Mutex, Semaphore, watch};

use crate::{Control, Result};

pub struct Region {
    pub(crate) id: String,
    pub(crate) engine: Arc<dyn Engine>,
    /// A permit for each sandbox that may run.
    pub(crate) slots: Arc<Semaphore>,
    prepare: Mutex<PrepareImage>,
    prepared: AtomicBool,
    step: watch::Sender<Option<String>>,
}

/// Makes the sandbox image unless the engine has it, telling each step.
pub type PrepareImage = Box<dyn Fn(Progress) -> BoxFuture<'static, Result<(), EngineError>> + Send>;
pub type Progress = Box<dyn Fn(&str) + Send + Sync>;

pub async fn list(control: &Control) -> Result<Page<ongoing_types::Region>> {
    let regions = control.options.regions.iter().map(async |region| ongoing_types::Region {
        id: region.id.clone(),
        problem: region.problem().await,
    });
    Ok(join_all(regions).await.into_iter().collect())
}

impl Region {
    pub fn new(
        id: String,
        capacity: usize,
        engine: Arc<dyn Engine>,
        prepare: PrepareImage,
    ) -> Self {
        Self {
            id,
            engine,
            slots: Arc::new(Semaphore::new(capacity)),
            prepare: Mutex::new(prepare),
            prepared: AtomicBool::new(false),
            step: watch::Sender::default(),
        }
    }

    pub(crate) async fn ensure_image(&self) -> Result<(), EngineError> {
        if self.prepared.load(Ordering::Relaxed) {
            return Ok(());
        }
        let prepare = self.prepare.lock().await;
        let step = self.step.clone();
        let preparing = prepare(Box::new(move |text| {
            tracing::info!("{text}");
            step.send_replace(Some(text.to_owned()));
        }));
        let outcome = preparing.await;
        self.step.send_replace(None);
        self.prepared.store(outcome.is_ok(), Ordering::Relaxed);
        outcome
    }

    /// After a failed start, which may be because someone pruned the image.
    pub(crate) fn doubt_image(&self) {
        self.prepared.store(false, Ordering::Relaxed);
    }

    async fn problem(&self) -> Option<String> {
        let step = self.step.borrow().clone();
        match step {
            Some(step) => {
                Some(format!("The sandbox image is being prepared, which happens once. {step}"))
            }
            None => self.engine.check().await.err().map(|error| error.to_string()),
        }
    }
}

impl Control {
    /// The region with this id, or the default one.
    pub(crate) fn region(&self, id: Option<&str>) -> Result<&Region> {
        let regions = &self.options.regions;
        let region = regions.iter().find(|region| id.is_none_or(|id| region.id == id));
        region.ok_or_else(|| {
            let known: Vec<_> = regions.iter().map(|region| region.id.as_str()).collect();
            let problem = format!("names no configured region. There are: {}.", known.join(", "));
            ApiError::invalid("regionId", problem).into()
        })
    }
}
