//! What a transaction tells every server, its own included, once it has committed.
//!
//! A notice only says where to look. A server that was not listening never gets it, so whatever
//! one does must also follow from [`Audience::look_again`].

use std::sync::{Arc, Weak};

use ongoing_types::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Control, Shared, store::Audience};

#[derive(Debug, Serialize, Deserialize)]
pub enum Notice {
    /// Of a thread, a permission request, a decision or a digest.
    Deadline(Timestamp),
    MailDue(Timestamp),
    SlotDue(Timestamp),
    ParcelsDue(Timestamp),
    PushQueued,
    PermissionClosed,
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

impl Audience for Server {
    fn hear(&self, notice: Notice) {
        let Some(control) = self.0.upgrade().map(Control) else { return };
        match notice {
            Notice::Deadline(time) => control.alarm.set(time),
            Notice::MailDue(time) => control.mail_alarm.set(time),
            Notice::SlotDue(time) => control.apps.schedules.set(time),
            Notice::ParcelsDue(time) => control.apps.courier.alarm.set(time),
            Notice::PushQueued => control.push.courier.rouse(),
            Notice::PermissionClosed => control.closings.0.send_replace(()),
            // Those who queue also look again by themselves.
            Notice::Admitted { region, ticket } => {
                _ = control.region(Some(&region)).map(|it| it.admitted.send_replace(ticket))
            }
            Notice::RoomWanted { region, server, passed_over } => {
                if server == control.server_id() {
                    control.make_room(region, passed_over);
                }
            }
            Notice::NetworkChanged => control.network.changes.send_replace(()),
        }
    }

    fn look_again(&self) {
        let long_ago = Timestamp::default();
        for notice in [
            Notice::Deadline(long_ago),
            Notice::MailDue(long_ago),
            Notice::SlotDue(long_ago),
            Notice::ParcelsDue(long_ago),
            Notice::PushQueued,
            Notice::PermissionClosed,
            Notice::NetworkChanged,
        ] {
            self.hear(notice);
        }
    }
}
