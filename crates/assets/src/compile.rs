//! Runs cargo for the two targets besides the server's. The workspace is the current folder.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

#[derive(Clone, Copy, PartialEq)]
pub enum Profile {
    Dev,
    Small,
    Runner,
}

const WASM_TARGET: &str = "wasm32-unknown-unknown";

/// Returns the path of the WASM module, before its bindings are generated.
pub fn frontend(profile: Profile) -> Result<PathBuf> {
    // Splitting it needs its symbols and relocations.
    let flags: &[_] =
        if profile == Profile::Small { &["-Cstrip=none", "-Clink-arg=--emit-relocs"] } else { &[] };
    let folder = build("ongoing-frontend", WASM_TARGET, profile, flags)?;
    Ok(folder.join("ongoing_frontend.wasm"))
}

pub fn runner(profile: Profile, architecture: &str) -> Result<Vec<u8>> {
    let target = runner_target(architecture);
    // Rust's own linker needs no C toolchain for the target, so macOS can link for Linux.
    let folder = build("ongoing-runner", &target, profile, &["-Clinker=rust-lld"])?;
    crate::read(&folder.join("ongoing-runner"))
}

/// Names every missing target at once, before minutes are spent on one that is there.
pub fn require_all_targets(architecture: &str) -> Result<()> {
    require(&[WASM_TARGET, &runner_target(architecture)])
}

fn runner_target(architecture: &str) -> String {
    format!("{architecture}-unknown-linux-musl")
}

fn require(targets: &[&str]) -> Result<()> {
    let rustc = env::var_os("RUSTC").unwrap_or("rustc".into());
    let sysroot =
        Command::new(rustc).arg("--print=sysroot").output().context("cannot run rustc")?;
    let installed = Path::new(str::from_utf8(&sysroot.stdout)?.trim()).join("lib/rustlib");
    let mut missing = targets.to_vec();
    missing.retain(|target| !installed.join(target).exists());
    ensure!(
        missing.is_empty(),
        "a Rust target is missing; run `rustup target add {}` and try again",
        missing.join(" ")
    );
    Ok(())
}

/// Returns the folder that holds the result.
fn build(package: &str, target: &str, profile: Profile, flags: &[&str]) -> Result<PathBuf> {
    require(&[target])?;
    let (profile, folder) = match profile {
        Profile::Dev => ("dev", "debug"),
        Profile::Small => ("small", "small"),
        Profile::Runner => ("runner", "runner"),
    };
    let targets = PathBuf::from(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()));
    let status = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()))
        .args(["rustc", "--package", package, "--target", target, "--profile", profile])
        .arg("--target-dir")
        .arg(&targets)
        .arg("--")
        .args(flags)
        .status()
        .context("cannot run cargo")?;
    ensure!(status.success(), "{package} did not compile");
    Ok(targets.join(target).join(folder))
}
