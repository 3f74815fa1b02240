//! What lets several servers share one database.

pub(crate) mod notices;

pub(crate) use notices::Notice;
