//! Stand-ins for parts of Leptos that are compiled anew for each closure. These box the closure, so
//! that the WASM holds them once. Prefer them to the originals.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    sync::Arc,
};

use leptos::prelude::*;

/// `Effect::new`, for an effect that keeps nothing between its runs.
pub fn effect(run: impl FnMut() + 'static) {
    Effect::new(Box::new(run) as Box<dyn FnMut()>);
}

/// A closure as a part of a view, which is shown again when a signal changes that it read.
pub fn dynamic<V: IntoAny>(view: impl Fn() -> V + Send + 'static) -> AnyView {
    (Box::new(move || view().into_any()) as Box<dyn Fn() -> AnyView + Send>).into_any()
}

/// `<For>`: a row is made when its key appears, and kept for as long as the key stays.
pub fn each<T, I, K, V>(
    items: impl Fn() -> I + Send + 'static,
    key: impl Fn(&T) -> K + Send + 'static,
    view: impl Fn(T) -> V + Send + Sync + 'static,
) -> AnyView
where
    T: Send + 'static,
    I: IntoIterator<Item = T>,
    K: Hash,
    V: IntoAny,
{
    let view = Arc::new(view);
    rows(Box::new(move || {
        let row = |item| {
            let (key, view) = (Hasher::new().hash_one(key(&item)), view.clone());
            Row { key, view: Box::new(move || view(item).into_any()) }
        };
        items().into_iter().map(row).collect()
    }))
}

type Hasher = BuildHasherDefault<DefaultHasher>;

struct Row {
    key: u64,
    view: Box<dyn FnOnce() -> AnyView + Send>,
}

fn rows(rows: Box<dyn Fn() -> Vec<Row> + Send>) -> AnyView {
    view! { <For each=rows key=|row| row.key children=|row| (row.view)() /> }.into_any()
}
