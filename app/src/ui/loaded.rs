//! Parts of a page that load after it is shown, because their data may have to wait for a sandbox.

use std::{cell::RefCell, rc::Rc, sync::Arc};

use futures::{FutureExt, future::LocalBoxFuture};
use leptos::{prelude::*, task::spawn_local_scoped_with_cancellation};
use leptos_router::hooks::use_location;
use ongoing_types::ApiError;

use super::{each, effect, failure, loading};
use crate::browser;

/// Loads again when a signal changes that `load` read before its first `await`. What is shown stays
/// meanwhile, and is left alone if the answer is the same.
pub fn loaded<T, F>(
    load: impl Fn() -> F + 'static,
    show: impl Fn(T) -> AnyView + Send + Sync + 'static,
) -> AnyView
where
    T: Clone + PartialEq + Send + Sync + 'static,
    F: Future<Output = Result<T, ApiError>> + 'static,
{
    let (show, last) = (Arc::new(show), Rc::new(RefCell::new(None)));
    follow(Box::new(move || {
        let (show, last) = (show.clone(), last.clone());
        let if_changed = move |value: T| {
            let changed = last.replace(Some(value.clone())).as_ref() != Some(&value);
            changed.then(|| Arc::new(move || show(value.clone())) as Content)
        };
        load().map(|answer| answer.map(if_changed)).boxed_local()
    }))
}

/// Builds `view` afresh whenever `key` changes, and reuses none of its elements.
pub fn keyed(
    key: Signal<String>,
    view: impl Fn(String) -> AnyView + Send + Sync + 'static,
) -> AnyView {
    keyed_by(key, Arc::new(view))
}

/// A value in the query of the pages whose path ends with `page`. It is empty until hydration, and
/// stays as it was on other pages. The router's own map decodes twice, which breaks a name with `%`.
pub fn query_value(page: &'static str, name: &'static str) -> Memo<String> {
    let (location, value) = (use_location(), RwSignal::new(String::new()));
    effect(move || {
        let query = web_sys::UrlSearchParams::new_with_str(&location.search.read());
        if let (Ok(query), true) = (query, location.pathname.read().ends_with(page)) {
            value.set(query.get(name).unwrap_or_default());
        }
    });
    Memo::new(move |_| value.get())
}

type Content = Arc<dyn Fn() -> AnyView + Send + Sync>;
type Load = Box<dyn Fn() -> LocalBoxFuture<'static, Result<Option<Content>, ApiError>>>;

fn follow(load: Load) -> AnyView {
    let content = StoredValue::new(None::<Content>);
    let (shown, problem) = (RwSignal::new(0_u32), RwSignal::new(None));
    let again = Trigger::new();
    effect(move || {
        again.track();
        let answer = load();
        problem.set(None);
        spawn_local_scoped_with_cancellation(async move {
            match answer.await {
                Ok(None) => {}
                Ok(changed) => {
                    content.set_value(changed);
                    *shown.write() += 1;
                }
                Err(error) => {
                    browser::sign_in_if_needed(&error);
                    problem.set(Some(error));
                }
            }
        });
    });
    let state = move || match problem.get() {
        Some(error) => Some(failure(error, move || again.notify())),
        None => (shown.get() == 0).then(loading),
    };
    let key = Signal::derive(move || shown.get().to_string());
    (state, keyed(key, move |_| content.get_value().map(|content| content()).into_any())).into_any()
}

fn keyed_by(key: Signal<String>, view: Arc<dyn Fn(String) -> AnyView + Send + Sync>) -> AnyView {
    let children = move |key| untrack(|| view(key));
    view! { <div class="contents">{each(move || [key.get()], String::clone, children)}</div> }
        .into_any()
}
