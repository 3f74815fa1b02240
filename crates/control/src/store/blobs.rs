//! The blob store: a folder or an S3 bucket. A mark in it names its installation, so that no server
//! starts on another store than the others use.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use axum::body::Bytes;
use futures::{Stream, TryStreamExt, stream::BoxStream};
use object_store::{
    Certificate, ClientOptions, GetOptions, ObjectStore, ObjectStoreExt, RetryConfig,
    aws::AmazonS3Builder, buffered::BufWriter, local::LocalFileSystem, prefix::PrefixStore,
};
use serde::Deserialize;
use tokio::io::AsyncWriteExt;

use super::Store;
use crate::tokens;

const DEFAULT_FOLDER: &str = "blobs";
/// The file that holds the installation's id.
pub(super) const MARK: &str = "installation";
/// In the database, once a store has been picked.
pub(super) const IS_MARKED: &str = "blob_store_marked";
/// The least that an object store takes as one part.
const PART_BYTES: usize = 5 * 1024 * 1024;
const SILENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub folder: Option<PathBuf>,
    pub bucket: Option<String>,
    pub prefix: Option<String>,
    pub endpoint: Option<String>,
    pub region: Option<String>,
    pub access_key_id: Option<String>,
    pub secret_access_key: Option<String>,
    /// Takes credentials as AWS's own tools do, in place of the keys.
    pub use_role: bool,
}

#[derive(Clone)]
pub struct Blobs {
    objects: Arc<dyn ObjectStore>,
    /// `None` for a bucket.
    folder: Option<PathBuf>,
    /// For messages.
    place: String,
}

pub type Parts = BoxStream<'static, object_store::Result<Bytes>>;

impl Settings {
    pub fn check(&self) -> Result<()> {
        let keys = [&self.access_key_id, &self.secret_access_key];
        let has_keys = keys.map(Option::is_some);
        if self.bucket.is_none() {
            let mut of_s3 = [&self.prefix, &self.endpoint, &self.region].into_iter().chain(keys);
            ensure!(of_s3.all(Option::is_none) && !self.use_role, "S3 needs `blobs.bucket`");
            return Ok(());
        }
        ensure!(self.folder.is_none(), "set either `blobs.folder` or `blobs.bucket`, not both");
        ensure!(
            has_keys == [!self.use_role; 2],
            "S3 needs either `blobs.access_key_id` and `blobs.secret_access_key`, or `blobs.use_role`"
        );
        let is_http = |url: url::Url| matches!(url.scheme(), "http" | "https");
        ensure!(
            self.endpoint.as_ref().is_none_or(|url| url.parse().is_ok_and(is_http)),
            "`blobs.endpoint` must be an address, like https://s3.example.com"
        );
        // The client would panic at what does not fit in a header or an address.
        let mut sent = [&self.bucket, &self.region, &self.access_key_id].into_iter().flatten();
        let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_.+=@".contains(it);
        ensure!(
            sent.all(|text| !text.is_empty() && text.chars().all(is_plain)),
            "`blobs.bucket`, `blobs.region` and `blobs.access_key_id` must each be a plain name, \
             with no slash or space"
        );
        Ok(())
    }
}

impl Blobs {
    /// `certificates` is PEM, and is trusted besides the system's.
    pub fn open(settings: &Settings, data_dir: &Path, certificates: &str) -> Result<Self> {
        settings.check()?;
        let Some(bucket) = &settings.bucket else {
            let folder = settings.folder.clone().unwrap_or_else(|| data_dir.join(DEFAULT_FOLDER));
            let place = folder.display().to_string();
            fs::create_dir_all(&folder)
                .with_context(|| format!("cannot create {place}; check `blobs.folder`"))?;
            let objects = LocalFileSystem::new_with_prefix(&folder)?.with_fsync(true);
            return Ok(Self { objects: Arc::new(objects), folder: Some(folder), place });
        };
        let prefix = settings.prefix.as_deref().unwrap_or_default();
        let objects =
            PrefixStore::new(s3(settings, certificates)?.with_bucket_name(bucket).build()?, prefix);
        Ok(Self {
            objects: Arc::new(objects),
            folder: None,
            place: format!("s3://{bucket}/{prefix}"),
        })
    }

    /// Refuses a store that is not the installation's. The first that is used becomes that.
    pub async fn require_own(&self, store: &Store) -> Result<()> {
        let id = &store.installation_id;
        let bid = |name: &str| format!("first-{name}");
        // Of several first starts, the database picks one, whose file then shows which store it has.
        if store.get(IS_MARKED).await?.is_none() {
            self.require_marked(id, false).await?;
            let own = tokens::random_text::<10>();
            self.put(&bid(&own), id).await?;
            let pick = "INSERT INTO installation VALUES ($1, $2) ON CONFLICT DO NOTHING";
            if store.execute(sql!(pick, IS_MARKED, own)).await? == 0 {
                self.delete(&bid(&own)).await.map_err(|error| self.unusable(&error))?;
            }
        }
        let picked = bid(&store.get(IS_MARKED).await?.unwrap_or_default());
        if self.text(&picked).await?.as_ref() == Some(id) {
            self.mark(id).await?;
            self.delete(&picked).await.map_err(|error| self.unusable(&error))?;
        }
        self.require_marked(id, true).await
    }

    /// Refuses another installation's mark, and a missing one if the installation has made one.
    pub async fn require_marked(&self, id: &str, has_made_one: bool) -> Result<()> {
        let place = &self.place;
        match self.text(MARK).await? {
            Some(owner) if owner != id => bail!(
                "the blob store {place} is another installation's; correct the `blobs` settings, \
                 or empty it if that installation is gone"
            ),
            None if has_made_one => bail!(
                "{place} is not this installation's blob store; give every server the same `blobs` \
                 settings. To move the store, copy all of its files. If they are lost, put a file \
                 named `{MARK}` there, with the text {id}"
            ),
            _ => Ok(()),
        }
    }

    /// Writes, reads and deletes a blob.
    pub async fn probe(&self) -> Result<()> {
        let name = format!("probe-{}", tokens::random_text::<5>());
        self.put(&name, "probe").await?;
        self.text(&name).await?;
        self.delete(&name).await.map_err(|error| self.unusable(&error))
    }

    /// For a restore, which fills it.
    pub async fn require_empty(&self) -> Result<()> {
        let first = self.objects.list(None).try_next().await;
        ensure!(
            first.map_err(|error| self.unusable(&error))?.is_none(),
            "the blob store {} is not empty; choose another folder, bucket or `blobs.prefix`",
            self.place
        );
        Ok(())
    }

    pub async fn mark(&self, installation_id: &str) -> Result<()> {
        self.put(MARK, installation_id).await
    }

    /// Removes every blob, and the mark.
    pub async fn clear(&self) -> Result<()> {
        for name in self.names().await?.iter().map(String::as_str).chain([MARK]) {
            self.delete(name).await?;
        }
        Ok(())
    }

    pub async fn names(&self) -> Result<Vec<String>> {
        let names = self.objects.list(None).map_ok(|object| object.location.to_string());
        let names: Vec<_> = names.try_collect().await.map_err(|error| self.unusable(&error))?;
        Ok(names.into_iter().filter(|name| name != MARK).collect())
    }

    /// `None` if there is no such blob.
    pub async fn read(
        &self,
        name: &str,
        range: Option<std::ops::Range<u64>>,
    ) -> object_store::Result<Option<Parts>> {
        let options = GetOptions { range: range.map(Into::into), ..GetOptions::default() };
        match self.objects.get_opts(&name.into(), options).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            found => found.map(|found| Some(found.into_stream())),
        }
    }

    /// The inner error is that of `parts`. Nothing is kept of a blob that is not whole.
    pub async fn write<E>(
        &self,
        name: &str,
        parts: impl Stream<Item = Result<Bytes, E>>,
    ) -> std::io::Result<Result<(), E>> {
        let mut writer = BufWriter::with_capacity(self.objects.clone(), name.into(), PART_BYTES);
        let mut parts = std::pin::pin!(parts);
        let failure = loop {
            match parts.try_next().await {
                Ok(None) => return writer.shutdown().await.map(Ok),
                Ok(Some(part)) => {
                    if let Err(error) = writer.put(part).await {
                        break Err(error.into());
                    }
                }
                Err(error) => break Ok(Err(error)),
            }
        };
        writer.abort().await.ok();
        failure
    }

    pub(crate) async fn delete(&self, name: &str) -> object_store::Result<()> {
        // Where the library keeps a blob until it is whole, and where a crash leaves it.
        if let Some(folder) = &self.folder {
            tokio::fs::remove_file(folder.join(format!("{name}#1"))).await.ok();
        }
        match self.objects.delete(&name.into()).await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            outcome => outcome,
        }
    }

    async fn put(&self, name: &str, text: &str) -> Result<()> {
        let written = self.objects.put(&name.into(), text.to_owned().into()).await;
        written.map(drop).map_err(|error| self.unusable(&error))
    }

    pub(super) async fn text(&self, name: &str) -> Result<Option<String>> {
        match async { self.objects.get(&name.into()).await?.bytes().await }.await {
            Ok(text) => Ok(Some(String::from_utf8_lossy(&text).trim().to_owned())),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(self.unusable(&error)),
        }
    }

    fn unusable(&self, error: &object_store::Error) -> anyhow::Error {
        anyhow::anyhow!(
            "cannot use the blob store {} ({error}); check the `blobs` settings, and that it exists \
             and may be written to",
            self.place
        )
    }
}

fn s3(settings: &Settings, certificates: &str) -> Result<AmazonS3Builder> {
    // A download lasts as long as its reader takes, so only silence has a limit.
    let mut client = ClientOptions::new().with_timeout_disabled().with_read_timeout(SILENCE);
    for certificate in Certificate::from_pem_bundle(certificates.as_bytes())? {
        client = client.with_root_certificate(certificate);
    }
    let mut builder = match (&settings.access_key_id, &settings.secret_access_key) {
        (Some(id), Some(key)) => {
            AmazonS3Builder::new().with_access_key_id(id).with_secret_access_key(key.trim())
        }
        _ => AmazonS3Builder::from_env(),
    };
    if let Some(endpoint) = &settings.endpoint {
        builder = builder.with_endpoint(endpoint);
        client = client.with_allow_http(endpoint.starts_with("http:"));
    }
    if let Some(region) = &settings.region {
        builder = builder.with_region(region);
    }
    // Somebody waits for the answer. Not every S3 server deletes in bulk.
    let retry = RetryConfig { max_retries: 3, ..RetryConfig::default() };
    Ok(builder.with_client_options(client).with_retry(retry).with_disable_bulk_delete(true))
}
