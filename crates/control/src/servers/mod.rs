//! What lets several servers share one database.

pub(crate) mod calls;
pub(crate) mod claims;
pub(crate) mod notices;

mod caches;
mod heart;
mod leases;
mod membership;
mod term;
mod tls;

pub(crate) use caches::Cache;
pub use calls::{CALL_PATH, answer};
pub use leases::Lease;
pub use membership::Member;
pub(crate) use membership::Membership;
pub(crate) use notices::Notice;
pub(crate) use term::Term;
pub(crate) use tls::Tls;

use crate::{Control, Result, driver::placement};

/// On SQLite there is nothing to join.
pub(crate) async fn join(control: &Control) -> Result<()> {
    if control.store.is_shared() {
        heart::join(control).await?;
        control.spawn(placement::keep_taking_over(control.clone()));
        control.spawn(calls::greet_newcomers(control.clone()));
    }
    Ok(())
}
