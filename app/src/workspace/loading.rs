//! Holds a page back until its data and the workspace are there.
//!
//! Resources are matched between server and browser by the order of their creation. So a page makes
//! its resource first, and nothing inside the view that it passes here may make another.

use leptos::{prelude::*, reactive::owner::WeakOwner};
use ongoing_types::*;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Workspace, page_header};
use crate::{
    api, browser, json,
    ui::{Icon, button, each, empty_state, loading, set_title},
};

/// A page that needs only the workspace.
pub fn page(view: fn() -> AnyView) -> AnyView {
    let loader = expect_context::<Loader>();
    boundary(Box::new(move || {
        Some(loader.poll()?.map(|()| Content { key: String::new(), view: Box::new(view) }))
    }))
}

/// A page with data of its own, which is loaded again, and shown afresh, when `key` changes.
pub fn page_with<T, F>(
    key: Signal<String>,
    load: fn(String) -> F,
    view: fn(T) -> AnyView,
) -> AnyView
where
    T: Clone + Serialize + DeserializeOwned + Send + Sync + 'static,
    F: Future<Output = Result<T, ApiError>> + Send + 'static,
{
    let loader = expect_context::<Loader>();
    let resource =
        resource(move || key.get(), move |key| async move { (key.clone(), load(key).await) });
    boundary(Box::new(move || {
        let (workspace, data) = (loader.poll(), resource.get());
        let (key, data) = data?;
        Some(workspace?.and(data).map(|data| Content { key, view: Box::new(move || view(data)) }))
    }))
}

/// A part of the frame. If the workspace fails to load, the page beside it says so.
pub(super) fn part(view: fn() -> AnyView) -> AnyView {
    let loader = expect_context::<Loader>();
    boundary(Box::new(move || {
        loader.poll()?.ok().map(|()| Ok(Content { key: String::new(), view: Box::new(view) }))
    }))
}

pub(super) fn start() {
    let snapshot = resource(|| (), |()| Snapshot::load());
    let frame = StoredValue::new(Owner::current().expect("a route has an owner").downgrade());
    provide_context(Loader { snapshot, frame });
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Snapshot {
    pub me: Me,
    pub projects: Vec<Project>,
    pub providers: Vec<Provider>,
    pub logins: Vec<LoginSummary>,
    pub regions: Vec<Region>,
    pub threads: Page<Thread>,
    pub badges: Badges,
}

impl Snapshot {
    async fn load() -> Result<Self, ApiError> {
        let (me, projects, providers, logins, regions, threads, badges) = futures::try_join!(
            api::get_me(),
            api::list_projects(ProjectQuery { usable: Some(true) }),
            api::list_providers(),
            api::list_logins(),
            api::list_regions(),
            api::list_threads(ThreadQuery { mine: Some(true), ..Default::default() }),
            api::get_badges(),
        )?;
        Ok(Self {
            me,
            projects: projects.items,
            providers: providers.items,
            logins: logins.items,
            regions: regions.items,
            threads,
            badges,
        })
    }
}

#[derive(Clone, Copy)]
struct Loader {
    snapshot: Resource<Result<Snapshot, ApiError>, json::Codec>,
    frame: StoredValue<WeakOwner>,
}

impl Loader {
    /// Whichever view first finds the snapshot loaded makes the workspace, for the whole frame.
    fn poll(self) -> Option<Result<(), ApiError>> {
        let frame = self.frame.read_value().upgrade()?;
        let snapshot = self.snapshot.read();
        let snapshot = snapshot.as_ref()?.as_ref().map_err(Clone::clone);
        Some(snapshot.map(|snapshot| {
            if use_context::<Workspace>().is_none() {
                frame.with(|| untrack(|| provide_context(Workspace::new(snapshot.clone()))));
            }
        }))
    }
}

fn resource<K, T, F>(
    key: impl Fn() -> K + Send + Sync + 'static,
    load: impl Fn(K) -> F + Send + Sync + 'static,
) -> Resource<T, json::Codec>
where
    K: Clone + PartialEq + Send + Sync + 'static,
    T: Serialize + DeserializeOwned + Send + Sync + 'static,
    F: Future<Output = T> + Send + 'static,
{
    Resource::new_with_options(key, load, false)
}

struct Content {
    key: String,
    view: Box<dyn FnOnce() -> AnyView + Send>,
}

type Outcome = Result<Content, ApiError>;

/// Keyed, so that one page's elements are never reused for the next, and its signals live for as
/// long as it is shown.
fn boundary(poll: Box<dyn Fn() -> Option<Outcome> + Send + Sync>) -> AnyView {
    let key = |outcome: &Outcome| match outcome {
        Ok(content) => content.key.clone(),
        Err(error) => error.message.clone(),
    };
    let show =
        |outcome: Outcome| untrack(|| outcome.map_or_else(failure, |content| (content.view)()));
    view! {
        <Transition fallback=loading>
            // A list cannot be updated while the fallback has taken it out of its parent.
            <div class="contents">{each(poll, key, show)}</div>
        </Transition>
    }
    .into_any()
}

fn failure(error: ApiError) -> AnyView {
    crate::root::set_status(error.code.status());
    let home = || view! { <a class="button" href="/">"Start a new thread"</a> }.into_any();
    let (title, action) = match error.code.status() {
        404 => ("Not found", home()),
        403 => ("This page is not open to you", home()),
        _ => (
            "This page could not be loaded",
            button("", "Try again", || _ = window().location().reload()),
        ),
    };
    set_title(title);
    let state = empty_state(Icon::ALERT, title, &error.message, Some(action));
    browser::on_mount(move || browser::sign_in_if_needed(&error));
    (page_header(view! { <h1 class="visually-hidden">{title}</h1> }.into_any()), state).into_any()
}
