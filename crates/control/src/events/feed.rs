//! Brings a thread's deltas from the server that drives it to another that has readers. Events do
//! not come this way: readers take those from the log, so a feed that breaks loses none.

use std::{io, sync::Arc, time::Duration};

use ongoing_types::ThreadId;
use tokio::io::AsyncReadExt;
use tokio_util::task::AbortOnDropHandle;

use super::{Channel, hub::Update};
use crate::{
    Control,
    servers::calls::{self, Call, Purpose},
};

const RETRY_AFTER: Duration = Duration::from_millis(500);

pub type Feed = AbortOnDropHandle<()>;

/// The channel's readers share one, which lasts for as long as any of them keeps it.
pub(super) fn keep(control: &Control, channel: &Arc<Channel>) -> Option<Arc<Feed>> {
    let mut feed = control.store.is_shared().then(|| channel.feed.lock())?;
    let kept = feed.upgrade().unwrap_or_else(|| {
        Arc::new(Feed::new(tokio::spawn(follow_driver(control.clone(), channel.clone()))))
    });
    *feed = Arc::downgrade(&kept);
    Some(kept)
}

/// The driving server's end. It hangs up on a caller that falls behind, which then starts afresh.
pub async fn serve(control: &Control, id: &ThreadId, mut call: Call) -> io::Result<()> {
    let channel = control.hub.channel(id);
    let (mut update, mut updates) = channel.export();
    loop {
        calls::send(&mut call, &*update).await?;
        update = tokio::select! {
            next = updates.recv() => next.map_err(io::Error::other)?,
            _ = call.read_u8() => return Ok(()),
        };
    }
}

async fn follow_driver(control: Control, channel: Arc<Channel>) {
    while !control.stopping.is_cancelled() {
        let fed = async {
            _ = take_updates(&control, &channel).await;
            tokio::time::sleep(RETRY_AFTER).await;
        };
        tokio::select! {
            () = fed => {}
            () = channel.driver_changed.notified() => {}
        }
        channel.forget_imported();
    }
}

/// Returns only if something fails.
async fn take_updates(control: &Control, channel: &Channel) -> Option<()> {
    let name = channel.id.to_string();
    let driving = control.other_holder(&mut *control.store.read().await.ok()?, &name).await.ok()?;
    let Some(driving) = driving else { return std::future::pending().await };
    let mut call = control.call(&driving, Purpose::Deltas(channel.id.clone())).await.ok()??;
    while let Ok(update) = calls::receive::<Update>(&mut call).await {
        channel.import(update);
    }
    None
}
