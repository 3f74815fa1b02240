//! Container engines behind one small trait. Only this crate talks to an engine.

pub mod image;

mod docker;
mod engine;

pub use docker::{Docker, DockerOptions};
pub use engine::*;
