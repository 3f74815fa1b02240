//! An organization's GitHub App, through which git and pull requests need nobody's own token.

pub mod app;
pub mod grants;
pub mod installations;
pub mod manifest;
pub mod pull_requests;
pub mod repositories;

pub(crate) mod credentials;

mod access;
mod api;

pub(crate) use access::{Covered, Purpose, Repository, TOKEN_USERNAME, Tokens};
pub(crate) use api::{PUBLIC_URL, api_url};
pub(crate) use app::base_url;

use crate::{
    Caller, Control, Result,
    round_trip::{self, Step},
};

/// The pages that a browser passes on its way to and from GitHub.
pub const CREATE_PATH: &str = "/github/create";
pub const CREATED_PATH: &str = "/github/created";
pub const INSTALLED_PATH: &str = "/github/installed";
pub const AUTHORIZED_PATH: &str = "/github/authorized";
/// Where each of those ways ends.
pub const SETTINGS_PATH: &str = "/settings/github";

/// What GitHub adds to the address when it sends a browser back.
#[derive(serde::Deserialize)]
pub struct Callback {
    state: Option<String>,
    code: Option<String>,
    installation_id: Option<u64>,
}

impl Callback {
    fn step<S: Step>(&self, control: &Control, caller: &Caller) -> Result<S> {
        caller.require_admin(app::MANAGE)?;
        round_trip::open(control, caller, self.state.as_deref(), "GitHub")
    }
}
