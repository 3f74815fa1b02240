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
        Self::internal(format_args!("database: {error}"))
    }
}

impl From<tower_sessions::session::Error> for Error {
    fn from(error: tower_sessions::session::Error) -> Self {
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
