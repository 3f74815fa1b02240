//! What lets several servers share one database.

pub(crate) mod claims;
pub(crate) mod notices;

mod caches;

mod leases;
mod membership;
mod term;

pub(crate) use caches::Cache;
pub use leases::Lease;
pub use membership::Member;
pub(crate) use membership::{Membership, join};
pub(crate) use notices::Notice;
pub(crate) use term::Term;
