//! Container engines behind one small trait. Only this crate talks to an engine.

mod engine;

pub use engine::*;
