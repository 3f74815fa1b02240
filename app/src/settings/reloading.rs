//! A page's data, which is fetched again after each change that the page makes.

use futures::future::LocalBoxFuture;
use leptos::prelude::*;
use ongoing_types::ApiError;

use crate::ui::{Confirmation, Ui};

type Load<T> = fn() -> LocalBoxFuture<'static, Result<T, ApiError>>;

pub struct Reloading<T> {
    data: RwSignal<T>,
    load: Load<T>,
    ui: Ui,
}

impl<T: Clone + Send + Sync + 'static> Reloading<T> {
    pub fn new(first: T, load: Load<T>) -> Self {
        Self { data: RwSignal::new(first), load, ui: Ui::get() }
    }

    pub fn get(self) -> T {
        self.data.get()
    }

    pub fn reload(self) {
        self.ui
            .toasts
            .attempt(async move { (self.load)().await.map(|data| _ = self.data.try_set(data)) });
    }

    /// Asks before it makes the change.
    pub fn confirm<F, A>(
        self,
        question: Confirmation,
        change: impl Fn() -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Result<A, ApiError>> + 'static,
    {
        self.ui.dialogs.confirm(question, move || {
            let change = change();
            async move { change.await.map(|_| self.reload()) }
        });
    }
}

impl<T> Clone for Reloading<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Reloading<T> {}
