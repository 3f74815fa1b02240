//! Builds the site and the runner into a release. A debug build embeds nothing, so that it need not
//! be compiled again when they change.

use std::{env, fs, path::PathBuf, process::Command};

/// What the site and the runner are made from, relative to the workspace.
const SOURCES: [&str; 10] = [
    "Cargo.lock",
    "Cargo.toml",
    "app",
    "crates/assets",
    "crates/link",
    "crates/runner",
    "crates/types",
    "frontend",
    "public",
    "style",
];

fn main() {
    let variable = |name| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
    let out = PathBuf::from(variable("OUT_DIR"));
    println!("cargo::rerun-if-changed=build.rs");
    if variable("PROFILE") != "release" {
        return fs::write(out.join("embedded.rs"), "None").expect("OUT_DIR is writable");
    }
    for source in SOURCES {
        println!("cargo::rerun-if-changed=../{source}");
    }

    // The outer build holds the lock on its own folder, and `OUT_DIR` moves whenever a dependency
    // changes, so the inner builds get a lasting folder beside it.
    let targets =
        out.ancestors().nth(3).expect("OUT_DIR is in the profile's folder").join("embedded");
    // The outer build's other flags are meant for the server alone. This one changes the markup, so
    // the WASM can hydrate a page only if it agrees with the server.
    let shared_flags = match env::var_os("CARGO_CFG_ERASE_COMPONENTS") {
        Some(_) => "--cfg\x1ferase_components",
        None => "",
    };
    let status = Command::new(variable("CARGO"))
        .args([
            "run",
            "--locked",
            "--package",
            "ongoing-assets",
            "--profile",
            "tool",
            "--",
            "embed",
        ])
        .arg(&out)
        .arg(variable("CARGO_CFG_TARGET_ARCH"))
        .current_dir("..")
        .env("CARGO_TARGET_DIR", &targets)
        .env("CARGO_BUILD_BUILD_DIR", &targets)
        .env("CARGO_ENCODED_RUSTFLAGS", shared_flags)
        .env_remove("CARGO_BUILD_TARGET")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("cargo can be run");
    if !status.success() {
        eprintln!("The site or the runner could not be built; the lines above say why.");
        std::process::exit(1);
    }
}
