//! The public JSON API. Each function here is one operation: the browser calls it over HTTP, server
//! rendering calls it directly, and other clients reach it at the same path. The functions only
//! delegate; the rules are in `ongoing_control`.

#[macro_use]
pub mod rest;

mod accounts;
mod apps;
mod checkpoints;
mod decisions;
mod files;
mod git;
mod github;
mod guardrails;
mod logins;
mod mail;
mod network;
mod projects;
mod providers;
mod push;
mod search;
mod team;
mod terminals;
mod threads;
mod usage;
mod webhooks;

pub use accounts::*;
pub use apps::*;
pub use checkpoints::*;
pub use decisions::*;
pub use files::*;
pub use git::*;
pub use github::*;
pub use guardrails::*;
pub use logins::*;
pub use mail::*;
pub use network::*;
pub use projects::*;
pub use providers::*;
pub use push::*;
pub use search::*;
pub use team::*;
pub use terminals::*;
pub use threads::*;
pub use usage::*;
pub use webhooks::*;
