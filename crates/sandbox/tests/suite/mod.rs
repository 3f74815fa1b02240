//! What every engine must do. Each test target supplies its own `crate::backend`.

mod confinement;
mod copies;
pub mod harness;
mod lifecycle;
pub mod runner;
