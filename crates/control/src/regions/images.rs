//! The sandbox images that a region's engine has, and the making of those that it lacks.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use ongoing_sandbox::EngineError;
use parking_lot::Mutex;

use super::Region;

/// A base image, or `None` for the installation's.
type Base = Option<String>;

#[derive(Default)]
pub struct Images {
    /// Those that the engine is known to have, which saves asking it before every start.
    prepared: Mutex<HashSet<Base>>,
    /// A lock for each, so that it is made once however many threads wait for it.
    preparing: Mutex<HashMap<Base, Arc<tokio::sync::Mutex<()>>>>,
    /// What is being done for those that are being made.
    steps: Mutex<HashMap<Base, String>>,
}

/// Forgets an image's step, also if its making is called off.
struct Making<'a>(&'a Images, &'a Base);

impl Region {
    pub(crate) async fn ensure_image(&self, base: &Base) -> Result<(), EngineError> {
        let images = &self.images;
        if images.prepared.lock().contains(base) {
            return Ok(());
        }
        let lock = images.preparing.lock().entry(base.clone()).or_default().clone();
        let _alone = lock.lock().await;
        self.require_reach().await?;
        let _making = Making(images, base);
        let progress = |step: &str| {
            tracing::info!(region = self.id, "{step}");
            images.steps.lock().insert(base.clone(), step.to_owned());
        };
        // Making an image may itself be what keeps the engine from answering probes.
        let given_up = async {
            loop {
                let outage = self.next_outage().await;
                if !images.steps.lock().contains_key(base) {
                    return outage;
                }
            }
        };
        tokio::select! {
            outcome = self.engine.prepare(base.as_deref(), &progress) => self.judge(outcome).await?,
            outage = given_up => return Err(outage),
        }
        images.prepared.lock().insert(base.clone());
        if !matches!(self.last_probe(), Some(Ok(()))) {
            self.probe().await;
        }
        Ok(())
    }

    /// After a failed start, which may be because someone pruned an image.
    pub(crate) fn doubt_image(&self) {
        self.images.prepared.lock().clear();
    }

    /// What is being done for the installation's own image.
    pub(super) fn image_step(&self) -> Option<String> {
        self.images.steps.lock().get(&None).cloned()
    }
}

impl Drop for Making<'_> {
    fn drop(&mut self) {
        self.0.steps.lock().remove(self.1);
    }
}
