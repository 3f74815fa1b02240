//! A pass for a thread that another server drives. That server holds the real one for as long as the
//! call lasts, and joins each of the call's streams to one of the link's.

use std::{io, pin::pin, sync::Arc, time::Duration};

use futures::{FutureExt, future::FusedFuture};
use ongoing_link::{Mode, Mux, Stream};
use ongoing_types::{ApiError, ThreadId};
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy, split},
    sync::watch,
    task::JoinSet,
    time::timeout,
};

use super::door::{Door, Lane, Pass};
use crate::{
    Control, Result,
    servers::{
        Member,
        calls::{self, Call, Purpose},
    },
};

const GOODBYE_TIMEOUT: Duration = Duration::from_secs(5);

// What the holder of a pass tells the driving server, in one byte each.
const CHANGED: u8 = b'c';
const ACTIVE: u8 = b'a';
const UNCOUNTED: u8 = b'u';

#[derive(Serialize, Deserialize)]
enum Admission {
    Granted,
    Refused(Box<ApiError>),
    Moved,
}

/// `None` if that server no longer drives the thread.
pub async fn enter(control: &Control, driving: Member, id: &ThreadId) -> Result<Option<Pass>> {
    let call = control.call(&driving, Purpose::Pass(id.clone())).await;
    let Some(call) = call.map_err(|cause| calls::out_of_reach(&driving, &cause))? else {
        return Ok(None);
    };
    let mut mux = Mux::spawn(call, Mode::Client);
    let answer = async {
        let mut signals = mux.inbound.recv().await?;
        Some((calls::receive::<Admission>(&mut signals).await.ok()?, signals))
    };
    let signals = match control.while_member(&driving, answer).await.flatten() {
        Some((Admission::Granted, signals)) => signals,
        Some((Admission::Refused(error), _)) => return Err((*error).into()),
        Some((Admission::Moved, _)) | None => return Ok(None),
    };

    let (door, users) = (Door::default(), watch::Sender::new(()));
    let (pass, holder) = (door.forwarded(&mux.opener, users.subscribe()), control.clone());
    control.spawn(async move {
        let _kept = mux;
        holder.while_member(&driving, report(&door, &users, signals)).await;
    });
    Ok(Some(pass))
}

/// The driving server's end.
pub async fn serve(control: &Control, id: &ThreadId, call: Call) -> io::Result<()> {
    let mut mux = Mux::spawn(call, Mode::Server);
    let mut under_way = Some(control.drivers.forwarded.subscribe());
    let entered = tokio::select! {
        entered = control.enter_here(id) => entered,
        () = mux.opener.closed() => return Ok(()),
    };
    let (admission, pass) = match entered {
        Ok(Ok(pass)) => (Admission::Granted, Some(pass)),
        Ok(Err(_)) => (Admission::Moved, None),
        Err(error) => (Admission::Refused(error.0.into()), None),
    };
    let mut signals = mux.opener.open().await?;
    calls::send(&mut signals, &admission).await?;
    let Some(mut pass) = pass else { return signals.read_u8().await.map(drop) };

    let (shared, mut streams) = (Arc::new(pass.clone().uncounted()), JoinSet::new());
    loop {
        tokio::select! {
            Some(stream) = mux.inbound.recv() => drop(streams.spawn(join(shared.clone(), stream))),
            Some(_) = streams.join_next() => {}
            signal = signals.read_u8() => match signal? {
                CHANGED => pass.changed.notify_one(),
                ACTIVE => pass.activity.note(control),
                _ => {
                    pass = pass.uncounted();
                    under_way.take();
                }
            },
        }
    }
}

/// Passes on what is done to the stand-in `door`, until nobody uses the call any more.
async fn report(door: &Door, users: &watch::Sender<()>, mut signals: Stream) -> io::Result<()> {
    let (mut vacant, mut activity) = (pin!(door.vacant().fuse()), door.activity.watch());
    if activity.borrow().is_some() {
        activity.mark_changed();
    }
    loop {
        let signal = tokio::select! {
            biased;
            () = door.changed.notified() => CHANGED,
            _ = activity.changed() => ACTIVE,
            () = &mut vacant => UNCOUNTED,
            () = users.closed() => break,
        };
        signals.write_u8(signal).await?;
    }
    // The other end hangs up once it has read the last of them.
    signals.shutdown().await?;
    timeout(GOODBYE_TIMEOUT, signals.read_u8()).await?.map(drop)
}

async fn join(pass: Arc<Pass>, mut caller: Stream) -> io::Result<()> {
    let lane: Lane = calls::receive(&mut caller).await?;
    let (runner, _place) = pass.open_in(lane).await?;
    calls::send(&mut caller, &()).await?;

    let ((mut requests, mut to_caller), (mut answers, mut to_runner)) =
        (split(caller), split(runner));
    let answering = async {
        _ = copy(&mut answers, &mut to_caller).await;
        _ = to_caller.shutdown().await;
    };
    let mut answering = pin!(answering.fuse());
    let mut asking = pin!(copy(&mut requests, &mut to_runner));
    // When the caller is done both streams are dropped, which cancels the runner's work.
    let asked = loop {
        tokio::select! {
            asked = &mut asking => break asked,
            () = &mut answering => {}
        }
    };
    // A runner that takes no more may have said why.
    if asked.is_err() && !answering.is_terminated() {
        answering.await;
    }
    Ok(())
}
