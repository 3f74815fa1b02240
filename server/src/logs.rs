//! The log, which goes to standard error as text or as one JSON object a line.

use std::io::{IsTerminal, stderr};

use serde::Deserialize;
use tracing_subscriber::EnvFilter;

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Error,
    Warn,
    #[default]
    Info,
    /// Adds a line for each request.
    Debug,
}

/// `RUST_LOG` wins over `level`, and reaches the libraries too.
pub fn start(format: Format, level: Level) {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| match level {
        Level::Error => "error".into(),
        _ => format!("warn,ongoing={level:?}").into(),
    });
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(stderr);
    match format {
        Format::Text => log.with_ansi(stderr().is_terminal()).init(),
        Format::Json => log.json().flatten_event(true).with_span_list(false).init(),
    }
}
