//! What a transaction tells every server, its own included, once it has committed.
//!
//! A notice only says where to look. A server that was not listening never gets it, so whatever
//! one does must also follow from [`Audience::look_again`].

use std::sync::{Arc, Weak};

use async_trait::async_trait;
use ongoing_types::{OrgId, StreamMessage, ThreadId, Timestamp, WebhookId};
use serde::{Deserialize, Serialize};

use super::{Cache, caches};
use crate::{
    Control, Result, Shared,
    accounts::access,
    events::Position,
    store::{Audience, Connection},
};

#[derive(Debug, Serialize, Deserialize)]
pub enum Notice {
    /// The thread's driver has something new to do.
    Roused(ThreadId),
    Logged(ThreadId, Position),
    /// With the number of its last event.
    Linked(ThreadId, u64),
    Erased(ThreadId),
    Announced(OrgId, Box<StreamMessage>),
    Offered {
        server: String,
        thread: ThreadId,
    },
    ServerLeft,
    /// Of a thread, a permission request, a decision or a digest.
    Deadline(Timestamp),
    MailDue(Timestamp),
    SlotDue(Timestamp),
    ParcelsDue(Timestamp),
    PushQueued,
    DeliveriesDue(OrgId, WebhookId),
    CacheOutdated,
    AccessChanged,
    /// A permission request, or a decision that something waits for.
    RequestClosed,
    /// A sign-in has moved on, or a login was given up.
    LoginChanged,
    NetworkChanged,
    /// A slot was given up, and the sandbox with this ticket may run.
    Admitted {
        region: String,
        ticket: i64,
    },
    /// That server is to go on looking for a sandbox that can make room.
    RoomWanted {
        region: String,
        server: String,
        passed_over: usize,
    },
}

/// Has the server act on notices from now on.
pub fn listen(control: &Control) {
    control.store.set_audience(Arc::new(Server(Arc::downgrade(&control.0))));
    let store = control.store.clone();
    control.spawn(async move { store.listen().await });
}

/// Weak, because the server owns the store that holds this.
struct Server(Weak<Shared>);

#[async_trait]
impl Audience for Server {
    fn hear(&self, notice: Notice) {
        let Some(control) = self.0.upgrade().map(Control) else { return };
        match notice {
            Notice::Roused(id) => control.rouse_if_driving(&id),
            Notice::Logged(id, position) => control.hub.advance(&id, position),
            Notice::Linked(id, last_seq) => control.hub.linked(&id, last_seq),
            Notice::Erased(id) => control.hub.close(&id),
            Notice::Announced(org, message) => control.hub.announce(&org, &message),
            Notice::Offered { server, thread } if server == control.server_id() => {
                control.rouse(&thread)
            }
            Notice::Offered { .. } => {}
            Notice::ServerLeft => {
                control.membership.hurry.notify_one();
                // It may have come and gone between two heartbeats, which would show no change.
                control.membership.members.send_modify(|_| {});
            }
            Notice::Deadline(time) => control.alarm.set(time),
            Notice::MailDue(time) => control.mail_alarm.set(time),
            Notice::SlotDue(time) => control.apps.schedules.set(time),
            Notice::ParcelsDue(time) => control.apps.courier.alarm.set(time),
            Notice::PushQueued => control.push.courier.rouse(),
            // Those who queue also look again by themselves.
            Notice::Admitted { region, ticket } => {
                _ = control.region(Some(&region)).map(|it| it.admitted.send_replace(ticket))
            }
            Notice::RoomWanted { region, server, passed_over } => {
                if server == control.server_id() {
                    control.make_room(region, passed_over);
                }
            }
            Notice::DeliveriesDue(org, webhook) => control.couriers.rouse(&org, &webhook),
            Notice::CacheOutdated => {
                control.clone().spawn(async move { _ = control.catch_up().await })
            }
            Notice::AccessChanged => access::doubt_everyone(&control),
            Notice::RequestClosed => control.closings.0.send_replace(()),
            Notice::LoginChanged => control.logins.note_change(),
            Notice::NetworkChanged => control.network.changes.send_replace(()),
        }
    }

    fn look_again(&self) {
        let long_ago = Timestamp::default();
        for notice in [
            Notice::ServerLeft,
            Notice::Deadline(long_ago),
            Notice::MailDue(long_ago),
            Notice::SlotDue(long_ago),
            Notice::ParcelsDue(long_ago),
            Notice::PushQueued,
            Notice::CacheOutdated,
            Notice::AccessChanged,
            Notice::RequestClosed,
            Notice::LoginChanged,
            Notice::NetworkChanged,
        ] {
            self.hear(notice);
        }
        let Some(control) = self.0.upgrade().map(Control) else { return };
        control.couriers.rouse_all();
        control.drivers.rouse_all();
        control.hub.doubt();
    }

    async fn reload(&self, db: &mut Connection, cache: Cache) -> Result<()> {
        let Some(control) = self.0.upgrade().map(Control) else { return Ok(()) };
        caches::reload(&control, db, cache).await
    }
}
