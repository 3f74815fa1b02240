//! What the tests, the benchmarks and the demo share. It is never linked into `ongoing`.

pub mod git;
pub mod gitea;
pub mod github;
pub mod harness;
pub mod model;
pub mod push;
pub mod vendors;

pub use model::{Recorded, ScriptedModel};
