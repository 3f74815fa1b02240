//! Which hosts a sandbox may reach.

mod allowlist;

pub(crate) use allowlist::check;
