//! People, and how they prove who they are.

pub mod access;
pub mod api_keys;
pub mod invitations;
pub mod members;
pub mod organization;
pub mod organizations;
pub mod profile;
pub mod resets;
pub mod sessions;
pub mod setup;
pub mod sign_in;
pub mod single_sign_on;
pub mod users;

mod attempts;
mod caller;
mod links;
mod passwords;
mod transfers;

pub(crate) use caller::Credential;
pub use caller::{Caller, Visitor};
pub use transfers::Transfer;
