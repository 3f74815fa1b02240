//! How pages name a region and its health. With only one, they do not mention it.

use std::time::Duration;

use leptos::{prelude::*, task::spawn_local};
use ongoing_types::{Region, RegionHealth};

use super::{Workspace, replace};
use crate::{api, browser, ui::Tone};

/// Nothing announces a change of health.
const POLL_EVERY: Duration = Duration::from_secs(3);

pub fn region_health(region: &Region) -> (Tone, &'static str) {
    match region.health {
        RegionHealth::Checking => (Tone::Neutral, "Checking"),
        RegionHealth::Healthy if region.queued > 0 => (Tone::Warning, "Full"),
        RegionHealth::Healthy => (Tone::Good, "Healthy"),
        RegionHealth::Preparing => (Tone::Warning, "Preparing"),
        RegionHealth::Unreachable => (Tone::Danger, "Unreachable"),
        RegionHealth::NotReady => (Tone::Warning, "Not ready"),
    }
}

impl Workspace {
    pub fn has_several_regions(self) -> bool {
        self.regions.read_untracked().len() > 1
    }

    /// The region's name, if there are others to tell it from.
    pub fn region_name(self, id: &str) -> Option<String> {
        let regions = self.regions.read_untracked();
        let name = regions.iter().find(|it| it.id == id).map_or(id, |it| &it.name);
        (regions.len() > 1).then(|| name.to_owned())
    }

    /// Refreshes the regions as the view appears, and then while `is_wanted`. On failure the last
    /// ones stay.
    pub fn follow_regions(self, is_wanted: fn(&[Region]) -> bool) {
        let fetch = move || {
            spawn_local(async move {
                if let Ok(page) = api::list_regions().await {
                    self.regions.try_maybe_update(|known| (replace(known, page.items), ()));
                }
            })
        };
        browser::on_mount(move || {
            fetch();
            browser::every(POLL_EVERY, move || {
                if is_wanted(&self.regions.read_untracked()) && !document().hidden() {
                    fetch();
                }
            });
        });
    }
}
