//! Signing a CLI in to a person's subscription, and out again. No token ever crosses the link here.

use ongoing_types::{Agent, Model, VendorAccount};
use serde::{Deserialize, Serialize};

/// Where the volume with the login is mounted.
pub const FOLDER: &str = "/login";

/// Where the relay takes Codex's questions about its account.
pub const ACCOUNT_PATH: &str = "/account";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum LoginTask {
    SignIn(Agent),
    /// What the person pasted, after a `Prompt` without a code.
    Code(String),
    /// Has the vendor revoke the login.
    SignOut(Agent),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum LoginReport {
    Prompt {
        url: String,
        user_code: Option<String>,
    },
    SignedIn {
        account: VendorAccount,
        models: Vec<Model>,
    },
    SignedOut,
    /// The task is over, for this cause.
    Failed(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum LoginTrouble {
    /// The refresh token was used up, perhaps by another sandbox that has stored its successor.
    Contested,
    /// There is none, or the vendor has refused it for good.
    Lost,
}
