//! Container engines behind one small trait. Only this crate talks to an engine.

pub mod image;

mod copying;
mod docker;
mod engine;
mod kubernetes;
mod names;
mod route;

pub use docker::{Docker, DockerOptions, DockerTls};
pub use engine::*;
pub use kubernetes::{Kubernetes, KubernetesOptions, LinkPort, Requests, Servers, Storage};
pub use route::own_address_towards;
