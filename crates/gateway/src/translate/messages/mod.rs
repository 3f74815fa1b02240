//! Anthropic's Messages API, which Claude Code speaks.

mod reply;
mod request;

pub use reply::Message;
pub use request::to_chat;
