//! OpenAI's Responses API, which Codex speaks.

mod reply;
mod request;

pub use reply::Response;
pub use request::to_chat;
