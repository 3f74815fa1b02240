//! An operation's failure. An internal cause is logged here, and never returned.

use std::fmt;

use ongoing_types::{ApiError, ErrorCode};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub struct Error(pub ApiError);

impl Error {
    pub(crate) fn internal(cause: impl fmt::Display) -> Self {
        tracing::error!("{cause}");
        Self(ErrorCode::Internal.because("The server failed. Try again; its log has the cause."))
    }

    pub(crate) fn database_away() -> Self {
        Self(ErrorCode::Unavailable.because(
            "The server cannot reach its database. Try again in a moment: it reconnects by itself.",
        ))
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        const SQLITE_FULL: &str = "13";
        const POSTGRES_DISK_FULL: &str = "53100";
        let code = error.as_database_error().and_then(|error| error.code());
        if matches!(code.as_deref(), Some(SQLITE_FULL | POSTGRES_DISK_FULL)) {
            tracing::error!("the database's disk is full");
            return Self(ErrorCode::StorageFull.because(
                "The server's disk is full, so this was not stored. Free some space, then try again.",
            ));
        }
        // Broken connections, too many of them, a shutdown, and a transaction that idled too long.
        const POSTGRES_AWAY: [&str; 4] = ["08", "53300", "57P0", "25P03"];
        let is_away = |code: &str| POSTGRES_AWAY.iter().any(|start| code.starts_with(start));
        if code.as_deref().is_some_and(|code| code.len() == 5 && is_away(code))
            || matches!(error, sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::PoolTimedOut)
        {
            tracing::warn!("The database is out of reach: {error}");
            return Self::database_away();
        }
        Self::internal(format_args!("database: {error}"))
    }
}

impl From<tower_sessions::session::Error> for Error {
    fn from(error: tower_sessions::session::Error) -> Self {
        // A store of sessions can pass on nothing but the words.
        let away = Self::database_away();
        if error.to_string().contains(&away.0.message) {
            return away;
        }
        Self::internal(format_args!("session: {error}"))
    }
}

impl From<ApiError> for Error {
    fn from(error: ApiError) -> Self {
        Self(error)
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        error.0
    }
}

impl From<Error> for ongoing_gateway::Failure {
    fn from(error: Error) -> Self {
        error.0.into()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Error {}
