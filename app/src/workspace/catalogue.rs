//! Each provider's models, asked for once and kept while the page is open.

use leptos::{prelude::*, task::spawn_local};
use ongoing_types::{Agent, ApiError, Model, ModelQuery, ProviderId};

use crate::api;

#[derive(Clone, Copy, Default)]
pub struct Catalogue(RwSignal<Vec<(Source, Option<Models>)>>);

type Source = (Agent, ProviderId);
type Models = Result<Vec<Model>, ApiError>;

impl Catalogue {
    /// None until `load` has an answer.
    pub fn models(self, source: &Source) -> Option<Models> {
        self.0.read().iter().find(|(known, _)| known == source)?.1.clone()
    }

    /// Asks unless the models are known or on their way. Which is the default is learnt only when
    /// the agent first runs, so a list without one is shown while it is asked for again.
    pub fn load(self, source: Source) {
        let entry = self.0.read_untracked().iter().find(|(known, _)| *known == source).cloned();
        match entry.map(|(_, models)| models) {
            Some(Some(Ok(models))) if models.iter().all(|model| !model.is_default) => {}
            Some(Some(Ok(_)) | None) => return,
            Some(Some(Err(_))) | None => self.set(source.clone(), None),
        }
        self.reload(source);
    }

    /// What is known stays until the answer comes.
    pub fn reload(self, source: Source) {
        spawn_local(async move {
            let query = ModelQuery { agent: source.0, provider_id: Some(source.1.clone()) };
            self.set(source, Some(api::list_models(query).await.map(|page| page.items)));
        });
    }

    pub fn forget(self) {
        self.0.set(Vec::new());
    }

    fn set(self, source: Source, models: Option<Models>) {
        self.0.try_update(|all| {
            all.retain(|(known, _)| *known != source);
            all.push((source, models));
        });
    }
}
