//! Builds the parts of Ongoing that are not native code: the site and the runner.
//!
//! `scripts/dev-assets` runs `site` and `runner` to fill the folder that a debug server reads, and
//! `server/build.rs` runs `embed` for a release. It is a program rather than a build dependency so
//! that it can be optimized, and so that a debug build of the server never waits for it.

mod compile;
mod embed;
mod shrink;
mod site;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{self, ExitCode},
};

use anyhow::{Context, Result, bail};
use compile::Profile;

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    match arguments[..] {
        ["site", folder] => {
            let site = site::build(Profile::Dev)?;
            for (path, contents) in site.files("pkg") {
                write(&Path::new(folder).join("site").join(path), &contents)?;
            }
            Ok(())
        }
        ["runner", folder] => {
            let runner = compile::runner(Profile::Dev, env::consts::ARCH)?;
            write(&Path::new(folder).join("runner"), &runner)
        }
        ["embed", folder, architecture] => embed::generate(Path::new(folder), architecture),
        _ => bail!("usage: ongoing-assets site FOLDER | runner FOLDER | embed FOLDER ARCHITECTURE"),
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Replaces a file in one step, since a server may be reading it.
fn write(path: &Path, contents: &[u8]) -> Result<()> {
    let partial = PathBuf::from(format!("{}.{}", path.display(), process::id()));
    let folder = path.parent().context("a file needs a folder")?;
    fs::create_dir_all(folder)
        .and_then(|()| fs::write(&partial, contents))
        .and_then(|()| fs::rename(&partial, path))
        .with_context(|| format!("cannot write {}", path.display()))
}
