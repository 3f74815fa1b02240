//! Sandboxes on a real engine, with the real runner. `scripts/test` provides both; to run these
//! alone, `eval "$(scripts/env)"` and `scripts/dev-assets runner` first.

mod confinement;
mod harness;
mod lifecycle;
mod runner;
