//! The web app's pages, and the server functions that are the public JSON API.

pub mod api;

mod accounts;
mod approvals;
mod apps;
mod browser;
mod checkpoints;
mod commands;
mod composer;
mod console;
mod deferred;
mod files;
mod git;
mod json;
mod logins;
mod root;
mod settings;
mod shell;
mod text;
mod thread;
mod transcript;
mod ui;
mod usage;
mod workspace;

pub use deferred::prepare_to_hydrate;
pub use root::App;
pub use shell::shell;
pub use text::reveal_hidden;
pub use ui::prose;
