//! The product through its public API, with a region on a real one-node cluster.
//! `scripts/test --cluster` runs these; to run them alone, `eval "$(scripts/env --cluster)"`.

#[macro_use]
#[path = "../api/support.rs"]
#[expect(dead_code, reason = "it serves the tests in `api` too")]
mod support;

mod region;
mod servers;
mod threads;
