//! What the browser, the server and the runner share: ids, events, and the API's requests and
//! answers. Nothing here does I/O.

#[macro_use]
mod macros;

mod account;
mod app;
mod audit;
mod checkpoint;
mod decision;
mod error;
mod event;
mod files;
mod git;
mod github;
mod guardrail;
mod id;
mod login;
mod mail;
mod network;
mod oauth;
mod page;
mod permission;
mod project;
mod provider;
mod push;
mod region;
mod routing;
mod search;
mod stream;
mod team;
mod terminal;
mod thread;
mod timestamp;
mod tool;
mod usage;
mod webhook;

pub mod limits;

pub use account::*;
pub use app::*;
pub use audit::*;
pub use checkpoint::*;
pub use decision::*;
pub use error::*;
pub use event::*;
pub use files::*;
pub use git::*;
pub use github::*;
pub use guardrail::*;
pub use id::*;
pub use login::*;
pub use mail::*;
pub use network::*;
pub use oauth::*;
pub use page::*;
pub use permission::*;
pub use project::*;
pub use provider::*;
pub use push::*;
pub use region::*;
pub use routing::*;
pub use search::*;
pub use stream::*;
pub use team::*;
pub use terminal::*;
pub use thread::*;
pub use timestamp::*;
pub use tool::*;
pub use usage::*;
pub use webhook::*;
