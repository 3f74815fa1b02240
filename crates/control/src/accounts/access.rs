//! Makes the loss of access hold at once. Whatever revokes a key, ends a session or changes a role
//! moves one counter on, and whatever holds a `Caller` for longer than a request looks at that.

use std::{pin::pin, time::Duration};

use ongoing_types::Timestamp;
use tokio::sync::watch;

use super::{Caller, caller::Proof, sign_in};
use crate::{
    Control, Error, Result,
    servers::{Cache, Notice},
    store::Tx,
};

/// The counter does not hear of what `ongoing user add` does in another process.
const TRUSTED_FOR: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct Changes(watch::Sender<u64>);

impl Changes {
    pub fn watch(&self) -> watch::Receiver<u64> {
        self.0.subscribe()
    }
}

/// How long what was read of a caller may be relied on.
#[derive(Clone, Copy)]
pub(super) struct Validity {
    changes: u64,
    pub until: Timestamp,
}

impl Caller {
    /// Whether nothing can have changed about them since they were looked up. A cache of callers
    /// asks this on each hit, which costs no query, and looks the key up again if not.
    pub fn is_fresh(&self, control: &Control) -> bool {
        *control.access.0.borrow() == self.validity.changes && control.now() < self.validity.until
    }

    /// Runs `work` unless they lose access first. It is held while there is doubt, so nothing that
    /// happens after a revocation reaches it.
    pub async fn while_allowed<T>(
        &mut self,
        control: &Control,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let mut work = pin!(work);
        loop {
            let mut changes = control.access.0.subscribe();
            if !self.is_fresh(control) {
                // In a task of its own, since a stalled response is not polled.
                let again = tokio::spawn(self.clone().look_up_again(control.clone())).await;
                let Self { me, validity, .. } = again.map_err(Error::internal).ok()?.ok()??;
                (self.me, self.validity) = (me, validity);
                continue;
            }
            tokio::select! {
                biased;
                _ = changes.changed() => {}
                () = control.options.clock.sleep_until(self.validity.until) => {}
                outcome = &mut work => return Some(outcome),
            }
        }
    }

    async fn look_up_again(self, control: Control) -> Result<Option<Self>> {
        match &self.proof {
            Proof::ApiKey { .. } | Proof::SessionHash(_) => {
                self.credential().holder(&control).await
            }
            Proof::Session(session) => {
                let validity = Validity::from_now(&control);
                session.load().await?;
                let caller = sign_in::authenticate(&control, session).await?;
                Ok(caller.map(|caller| Self { validity, ..caller }))
            }
        }
    }
}

impl Validity {
    /// Taken before the caller is read, so that a change during the read is not missed.
    pub fn from_now(control: &Control) -> Self {
        Self { changes: *control.access.0.borrow(), until: control.now() + TRUSTED_FOR }
    }
}

/// For a transaction that takes access away from someone, or changes what they may do.
pub(crate) fn changed(tx: &mut Tx) {
    // The notice reaches a stream before the events of any later commit do.
    tx.notify(Notice::AccessChanged);
    tx.outdate(Cache::Access);
}

pub(crate) fn doubt_everyone(control: &Control) {
    control.access.0.send_modify(|changes| *changes += 1);
}

/// For a browser that ends its own session. It needs a moment to take its new cookie or to leave
/// the page, or else it would meet the loss of its connection first.
pub(super) fn changed_by_browser(control: &Control) {
    let later = control.clone();
    control.spawn(async move {
        tokio::time::sleep(Duration::from_secs(1)).await;
        // Without the database, callers are still looked up again within `TRUSTED_FOR`.
        if let Ok(mut tx) = later.store.write().await {
            changed(&mut tx);
            _ = tx.commit().await;
        }
    });
}
