//! The regions with their health and use, and the choice of one for a new project.

use leptos::prelude::*;
use ongoing_types::*;

use super::{Section, entry, layout};
use crate::{
    ui::*,
    workspace::{Workspace, page, region_health},
};

pub const SECTION: Section = Section {
    path: "/settings/regions",
    title: "Regions",
    icon: Icon::PLACE,
    lead: "Where sandboxes run. A project lives in one region, and its threads follow it.",
};

#[component]
pub fn RegionsPage() -> AnyView {
    page(|| {
        let workspace = Workspace::get();
        workspace.follow_regions(|_| true);
        let entries = move || Vec::from_iter(workspace.regions.read().iter().map(region_entry));
        let content = view! {
            <ul class="list regions">{dynamic(entries)}</ul>
            <p class="footnote">
                "The operator lists regions as " <code>"[[regions]]"</code> " in the server’s settings file."
            </p>
        };
        layout(&SECTION, None, content.into_any())
    })
}

/// Nothing, unless there is a choice. The form's value is `regionId`.
pub fn field(workspace: Workspace) -> Option<AnyView> {
    let regions = workspace.regions.get_untracked();
    let hints =
        Vec::from_iter(regions.iter().map(|it| [region_health(it).1, &usage(it)].join(" · ")));
    let choices = Vec::from_iter(regions.iter().zip(&hints).map(|(region, hint)| Choice {
        value: &region.id,
        label: &region.name,
        hint,
        recommended: false,
    }));
    let default = regions.iter().find(|it| it.is_default).map(|it| it.id.as_str());
    let legend = "Region, which cannot be changed later";
    (regions.len() > 1).then(|| choice_group(legend, "radio", "regionId", &choices, default))
}

fn region_entry(region: &Region) -> AnyView {
    let (tone, health) = region_health(region);
    let badges = (badge(tone, health), region.is_default.then(|| badge(Tone::Neutral, "Default")));
    let runtime = region.runtime.as_ref().map(|runtime| format!(" with {runtime}"));
    let detail = view! {
        <code>{region.id.clone()}</code>
        {format!(" · {}{} · {}", region.kind.name(), runtime.unwrap_or_default(), usage(region))}
        {region.problem.clone().map(|problem| view! { <span class="region-problem">{problem}</span> })}
    };
    entry(&region.name, badges.into_any(), detail.into_any(), ().into_any())
}

fn usage(&Region { used, capacity, queued, .. }: &Region) -> String {
    let queue = if queued > 0 { format!(", {queued} queued") } else { String::new() };
    format!("{used} of {capacity} sandboxes in use{queue}")
}
