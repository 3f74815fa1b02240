//! Opens what an installation keeps, where its settings say.

use std::path::Path;

use ongoing_control::store::{KeySource, Store, blobs::Blobs};

use crate::{Config, server};

impl Config {
    pub(crate) fn key(&self) -> KeySource {
        match (&self.secret_key, &self.secret_key_file) {
            (Some(text), _) => KeySource::Text(text.clone()),
            (_, Some(file)) => KeySource::File(file.clone()),
            _ => KeySource::in_folder(&self.data_dir),
        }
    }

    pub(crate) async fn open_store(&self) -> anyhow::Result<Store> {
        Store::open(&self.data_dir, self.database_url.as_deref(), &self.key()).await
    }

    /// They are below `data_dir` unless the settings name another place.
    pub(crate) fn open_blobs(&self, data_dir: &Path) -> anyhow::Result<Blobs> {
        Blobs::open(&self.blobs, data_dir, server::gateway(self)?.extra_certificates())
    }
}
