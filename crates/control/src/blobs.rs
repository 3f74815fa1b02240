//! Bytes that are too many for the database. A blob is listed there before it is written, and is
//! swept away once it belongs to nothing.

use std::{ops::Range, time::Duration};

use axum::body::{Body, Bytes};
use futures::Stream;
use ongoing_types::{ErrorCode, VersionId};

use crate::{Control, Error, Result, store::Tx, tokens};

/// How long a blob that is being written is left alone.
const SPARED_FOR: Duration = Duration::from_hours(2);

/// A blob that is durable, and belongs to nothing yet. It goes if it is dropped so.
pub struct Blob {
    control: Control,
    name: String,
    is_given: bool,
}

impl Control {
    pub(crate) async fn write_blob(
        &self,
        parts: impl Stream<Item = Result<Bytes>> + Send,
    ) -> Result<Blob> {
        let name = tokens::random_text::<15>();
        let listed = sql!(
            "INSERT INTO blobs (name, spared_until) VALUES ($1, $2)",
            name,
            self.now() + SPARED_FOR
        );
        self.store.execute(listed).await?;
        let blob = Blob { control: self.clone(), name, is_given: false };
        self.options.blobs.write(&blob.name, parts).await.map_err(failed)?.map(|()| blob)
    }

    pub(crate) async fn read_blob(&self, name: &str, range: Option<Range<u64>>) -> Result<Body> {
        let parts = self.options.blobs.read(name, range).await.map_err(failed)?;
        let gone = || ErrorCode::NotFound.because("The file is no longer there.");
        Ok(Body::from_stream(parts.ok_or_else(gone)?))
    }

    /// For a transaction that may leave a blob without an owner.
    pub(crate) fn sweep_blobs_after(&self, tx: &mut Tx) {
        let control = self.clone();
        tx.after_commit(move || {
            control.clone().spawn(async move { _ = control.sweep_blobs().await })
        });
    }

    async fn sweep_blobs(&self) -> Result<()> {
        let query = sql!(
            "SELECT name FROM blobs WHERE version_id IS NULL AND parcel_id IS NULL AND spared_until <= $1",
            self.now()
        );
        let strays: Vec<(String,)> = query.all(&mut *self.store.read().await?).await?;
        for (name,) in strays {
            self.delete_blob(&name).await?;
        }
        Ok(())
    }

    async fn delete_blob(&self, name: &str) -> Result<()> {
        self.options.blobs.delete(name).await.map_err(failed)?;
        self.store.execute(sql!("DELETE FROM blobs WHERE name = $1", name)).await.map(drop)
    }
}

impl Blob {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub async fn give_to_version(self, tx: &mut Tx, version: &VersionId) -> Result<()> {
        self.give(tx, Some(version), false).await
    }

    /// The parcel has the blob's name as its id.
    pub async fn give_to_parcel(self, tx: &mut Tx) -> Result<()> {
        self.give(tx, None, true).await
    }

    async fn give(
        mut self,
        tx: &mut Tx,
        version: Option<&VersionId>,
        to_parcel: bool,
    ) -> Result<()> {
        let statement = sql!(
            "UPDATE blobs SET version_id = $2, parcel_id = $3, spared_until = 0 WHERE name = $1",
            self.name,
            version,
            to_parcel.then_some(&self.name)
        );
        if statement.run(tx).await? == 0 {
            return Err(failed("a blob took so long to write that it was swept away"));
        }
        self.is_given = true;
        Ok(())
    }
}

impl Drop for Blob {
    fn drop(&mut self) {
        if !self.is_given {
            let (control, name) = (self.control.clone(), std::mem::take(&mut self.name));
            self.control.spawn(async move { _ = control.delete_blob(&name).await });
        }
    }
}

fn failed(cause: impl std::fmt::Display) -> Error {
    tracing::error!("blob store: {cause}");
    let message = "The server could not use its file store, whose disk may be full. Try again; its \
                   log has the cause.";
    ErrorCode::Unavailable.because(message).into()
}
