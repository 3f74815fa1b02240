//! The container engines that the operator configured, each with room for so many sandboxes.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use futures::future::join_all;
use ongoing_sandbox::{Engine, EngineError};
use ongoing_types::{ApiError, Page};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::{Control, Result};

/// A base image, or `None` for the installation's.
type Base = Option<String>;

pub struct Region {
    pub(crate) id: String,
    pub(crate) engine: Arc<dyn Engine>,
    /// A permit for each sandbox that may run.
    pub(crate) slots: Arc<Semaphore>,
    /// The images that the engine is known to have, which saves asking it before every start.
    prepared: Mutex<HashSet<Base>>,
    /// A lock for each image, so that it is made once however many threads wait for it.
    preparing: Mutex<HashMap<Base, Arc<tokio::sync::Mutex<()>>>>,
    /// What is being done for the installation's own image.
    step: Mutex<Option<String>>,
}

pub async fn list(control: &Control) -> Result<Page<ongoing_types::Region>> {
    let regions = control.options.regions.iter().map(async |region| ongoing_types::Region {
        id: region.id.clone(),
        problem: region.problem().await,
    });
    Ok(join_all(regions).await.into_iter().collect())
}

impl Region {
    pub fn new(id: String, capacity: usize, engine: Arc<dyn Engine>) -> Self {
        let slots = Arc::new(Semaphore::new(capacity));
        Self {
            id,
            engine,
            slots,
            prepared: Mutex::default(),
            preparing: Mutex::default(),
            step: Mutex::default(),
        }
    }

    pub(crate) async fn ensure_image(&self, base: &Base) -> Result<(), EngineError> {
        if self.prepared.lock().contains(base) {
            return Ok(());
        }
        let lock = self.preparing.lock().entry(base.clone()).or_default().clone();
        let _alone = lock.lock().await;
        let show = |step: Option<&str>| {
            if base.is_none() {
                *self.step.lock() = step.map(str::to_owned);
            }
        };
        let progress = |step: &str| {
            tracing::info!("{step}");
            show(Some(step));
        };
        let outcome = self.engine.prepare(base.as_deref(), &progress).await;
        show(None);
        outcome.map(|()| _ = self.prepared.lock().insert(base.clone()))
    }

    /// After a failed start, which may be because someone pruned an image.
    pub(crate) fn doubt_image(&self) {
        self.prepared.lock().clear();
    }

    async fn problem(&self) -> Option<String> {
        let problem = self.engine.check().await.err()?;
        Some(match &*self.step.lock() {
            Some(step) => {
                format!("The sandbox image is being prepared, which happens once. {step}.")
            }
            None => problem.to_string(),
        })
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
