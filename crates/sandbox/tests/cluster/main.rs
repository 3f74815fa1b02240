//! Sandboxes on a real one-node cluster, with the real runner and only the manifests' Role.
//! `scripts/test --cluster` provides these; to run them alone, `eval "$(scripts/env --cluster)"`.

mod backend;
mod network;
mod pods;
#[path = "../suite/mod.rs"]
mod suite;
mod waiting;
