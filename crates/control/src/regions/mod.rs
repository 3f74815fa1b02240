//! The container engines that the operator configured, each with room for so many sandboxes.

pub(crate) mod slots;

mod health;
mod images;
mod tending;

use std::sync::Arc;

use futures::future::join_all;
use ongoing_sandbox::{Engine, EngineError};
use ongoing_types::{ApiError, Page, RegionHealth, RegionKind};
use tokio::sync::watch;

pub(crate) use slots::Slot;
pub(crate) use tending::start;

use crate::{Caller, Control, Result};

pub struct Region {
    pub(crate) id: String,
    pub(crate) profile: Profile,
    /// Requests go through `ask`, so that one to an engine that hangs comes to an end.
    pub(crate) engine: Arc<dyn Engine>,
    /// The ticket that was last let in, which tells those who queue when to look.
    pub(crate) admitted: watch::Sender<i64>,
    health: health::Health,
    images: images::Images,
}

/// What the settings say of a region.
pub struct Profile {
    pub name: String,
    pub kind: RegionKind,
    pub capacity: u32,
    pub runtime: Option<String>,
    /// Its engine has an address in the operator's network, which members are not told.
    pub is_remote: bool,
}

pub async fn list(control: &Control, caller: &Caller) -> Result<Page<ongoing_types::Region>> {
    Ok(describe(control, caller.me.is_owner).await?.into_iter().collect())
}

/// Answers from the last probes, so an engine that hangs does not hold it up.
pub(crate) async fn describe(
    control: &Control,
    is_for_operator: bool,
) -> Result<Vec<ongoing_types::Region>> {
    let regions = &control.options.regions;
    join_all(regions.iter().map(Region::allow_first_probe)).await;
    let (mut db, mut described) = (control.store.read().await?, Vec::new());
    for region in regions {
        let (used, queued) = slots::count(&mut db, region).await?;
        let Profile { name, kind, capacity, runtime, .. } = &region.profile;
        let (health, problem) = region.condition(is_for_operator);
        described.push(ongoing_types::Region {
            id: region.id.clone(),
            name: name.clone(),
            kind: *kind,
            is_default: region.id == regions[0].id,
            health,
            problem,
            runtime: runtime.clone(),
            capacity: *capacity,
            used,
            queued,
        });
    }
    Ok(described)
}

impl Region {
    pub fn new(id: String, profile: Profile, engine: Arc<dyn Engine>) -> Self {
        Self {
            id,
            profile,
            engine,
            admitted: Default::default(),
            health: Default::default(),
            images: Default::default(),
        }
    }

    /// Its health, and why sandboxes cannot start.
    fn condition(&self, is_for_operator: bool) -> (RegionHealth, Option<String>) {
        match (self.last_probe(), self.image_step()) {
            (None, _) => (RegionHealth::Checking, None),
            (Some(Ok(())), _) => (RegionHealth::Healthy, None),
            (Some(Err(EngineError::Unreachable(cause))), _) => {
                let cause = if is_for_operator { cause } else { self.for_members(cause) };
                (RegionHealth::Unreachable, Some(cause))
            }
            (Some(Err(_)), Some(step)) => {
                let news =
                    format!("The sandbox image is being prepared, which happens once. {step}.");
                (RegionHealth::Preparing, Some(news))
            }
            (Some(Err(error)), None) => (RegionHealth::NotReady, Some(error.to_string())),
        }
    }

    /// Why the engine is out of reach, in words that anyone may read.
    fn for_members(&self, cause: String) -> String {
        let Profile { name, kind, is_remote, .. } = &self.profile;
        if !is_remote {
            return cause;
        }
        format!(
            "{} does not answer in the region “{name}”. The operator finds the cause in Settings → Regions.",
            kind.name()
        )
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
