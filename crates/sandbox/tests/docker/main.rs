//! Sandboxes on a real Docker engine, with the real runner. `scripts/test` provides both; to run
//! these alone, `eval "$(scripts/env)"` and `scripts/dev-assets runner` first.

mod backend;
mod particulars;
#[path = "../suite/mod.rs"]
mod suite;
