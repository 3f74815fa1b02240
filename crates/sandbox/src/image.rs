//! What a sandbox's image is made of: a base, a large layer with the pinned CLIs, and a thin one
//! with the runner. An image is named after its contents, so a server never meets another
//! release's runner in a sandbox that it starts.

use std::{
    borrow::Cow,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    process::Stdio,
};

use ongoing_link::dial::fingerprint;
use sha2::{Digest, Sha256, Sha512};

use crate::EngineError;

/// Debian with git, a C toolchain, Python and Node.js.
pub const DEFAULT_BASE: &str = "node:22-bookworm";

/// Takes the place of `DEFAULT_BASE` on an engine that has it and lacks the default. The scripts
/// make it with debootstrap where no image can be pulled.
pub const LOCAL_BASE: &str = "ongoing-base:local";

/// The runner's binary, hashed once for the names of all the images that hold it.
pub struct Runner {
    pub(crate) binary: Cow<'static, [u8]>,
    pub(crate) hash: String,
}

impl Runner {
    pub fn new(binary: impl Into<Cow<'static, [u8]>>) -> Self {
        let binary = binary.into();
        Self { hash: fingerprint(&binary), binary }
    }

    /// For a binary that was hashed when it was built in, and so stays on disk until it is needed.
    pub fn built_in(binary: &'static [u8], hash: &str) -> Self {
        Self { binary: binary.into(), hash: hash.to_owned() }
    }
}

/// The image that `Engine::prepare` makes from this base and runner.
pub fn name(base: &str, runner: &Runner) -> String {
    format!("{REPOSITORY}:{}", tag([agents_name(base).as_bytes(), runner.hash.as_bytes()]))
}

/// Where a cluster finds an image. A repository without a tag gets the image's own, so that each
/// release asks for the image that it makes.
pub fn published(repository: &str, base: &str, runner: &Runner) -> String {
    match is_tagged(repository) {
        true => repository.to_owned(),
        false => name(base, runner).replacen(REPOSITORY, repository, 1),
    }
}

/// Whether it names a version, by tag or by digest.
pub(crate) fn is_tagged(image: &str) -> bool {
    image.rsplit('/').next().is_some_and(|name| name.contains(':'))
}

const REPOSITORY: &str = "ongoing-sandbox";

pub(crate) const USER: &str = "1000:1000";
pub(crate) const USER_ID: u64 = 1000;
pub(crate) const HOME: &str = "/home/agent";
pub(crate) const WORKSPACE: &str = "/workspace";
pub(crate) const RUNNER: &str = "/opt/ongoing/runner";

/// Runs as root in the base, once the packages are unpacked over each other in `/opt/package`.
pub(crate) const INSTALL_SCRIPT: &str = include_str!("install.sh");

/// The image that has everything but the runner.
pub(crate) fn agents_name(base: &str) -> String {
    let checksums = X64.iter().chain(&ARM64).map(|package| package.sha512);
    let parts = [base, INSTALL_SCRIPT].into_iter().chain(checksums);
    format!("ongoing-agents:{}", tag(parts.map(str::as_bytes)))
}

/// An npm package that holds one CLI, at the version that its adapter was tested against.
pub(crate) struct Package {
    pub spec: &'static str,
    sha512: &'static str,
}

const X64: [Package; 2] = [
    Package {
        spec: "@anthropic-ai/claude-code-linux-x64@2.1.358",
        sha512: "849ceaecafa85b02d901ee95969080be4d961376502b26f34af7811376bef550\
                 f920240792873e279c2ed5a89a6c9b9369f308987112f62f4241823a2df17528",
    },
    Package {
        spec: "@openai/codex@0.177.4-linux-x64",
        sha512: "0d1bc20aa46de24ac3013cb17046151c79e20ac846912943380c995e9d003ded\
                 72f45dd91650e734a6529c656d41550f86347f879b7819e4fc8c2a7f9149df17",
    },
];

const ARM64: [Package; 2] = [
    Package {
        spec: "@anthropic-ai/claude-code-linux-arm64@2.1.358",
        sha512: "620a7a730050aee0e000124c1ae36a53dbf30647b4e936365e74ba4d6afeecb8\
                 107e2292070aabad3166282202755411648c35f99f0e4e8c4032abd4abe71a12",
    },
    Package {
        spec: "@openai/codex@0.177.4-linux-arm64",
        sha512: "be39e4a4f7b466c4118094a29f782343ba719305f08cd2a5e890959dad5a013b\
                 ab7a5cfbe9ece4b511af8e191963e4fc18afdb1ac8c588181502d397b759ccd5",
    },
];

/// The packages for an engine, which must also be able to execute the runner.
pub(crate) fn packages(architecture: &str) -> Result<&'static [Package], EngineError> {
    let (packages, architecture) = match architecture {
        "x86_64" | "amd64" => (&X64, "x86_64"),
        "aarch64" | "arm64" => (&ARM64, "aarch64"),
        other => {
            return Err(EngineError::Failed(format!(
                "The agents are not published for {other} processors. Use a Docker engine on \
                 x86-64 or arm64."
            )));
        }
    };
    if architecture != std::env::consts::ARCH {
        return Err(EngineError::Failed(format!(
            "Docker runs on {architecture}, but this binary and its runner were built for {}. Use \
             a build of Ongoing for {architecture}.",
            std::env::consts::ARCH
        )));
    }
    Ok(packages)
}

impl Package {
    /// Downloads the package's archive into a folder, and verifies it. Going through npm honours
    /// the machine's registry and proxy settings.
    pub(crate) async fn fetch(&self, folder: &Path) -> Result<PathBuf, EngineError> {
        let spec = self.spec;
        let output = tokio::process::Command::new("npm")
            .args(["pack", "--ignore-scripts", "--loglevel=error", spec])
            .current_dir(folder)
            .stdin(Stdio::null())
            .kill_on_drop(true)
            .output()
            .await
            .map_err(|error| {
                EngineError::Failed(format!(
                    "npm, which downloads the agents, could not be run: {error}. Install Node.js \
                     with npm, then run `ongoing image`."
                ))
            })?;
        if !output.status.success() {
            return Err(EngineError::Failed(format!(
                "npm could not download {spec}. Check the network and npm's registry setting, \
                 then run `ongoing image`. npm said: {}",
                String::from_utf8_lossy(&output.stderr).trim()
            )));
        }
        let archive = folder.join(String::from_utf8_lossy(&output.stdout).trim());
        self.verify(&archive).await?;
        Ok(archive)
    }

    async fn verify(&self, archive: &Path) -> Result<(), EngineError> {
        let (spec, archive) = (self.spec, archive.to_owned());
        let checksum = tokio::task::spawn_blocking(move || sha512(&archive)).await;
        match checksum.unwrap_or_else(|error| Err(error.into())) {
            Ok(checksum) if checksum == self.sha512 => Ok(()),
            Ok(_) => Err(EngineError::Failed(format!(
                "The download of {spec} does not match its pinned checksum, so it was not used. \
                 Check npm's registry setting, then run `ongoing image`."
            ))),
            Err(error) => Err(EngineError::Failed(format!(
                "The download of {spec} could not be read: {error}. Run `ongoing image` again."
            ))),
        }
    }
}

fn sha512(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    let mut hasher = Sha512::new();
    let mut buffer = vec![0; 1 << 20];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex(&hasher.finalize())),
            length => hasher.update(&buffer[..length]),
        }
    }
}

fn tag<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(part.len().to_be_bytes());
        hasher.update(part);
    }
    hex(&hasher.finalize())[..16].to_owned()
}

fn hex(digest: &[u8]) -> String {
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_follows_base_and_runner() {
        let name = |base, runner: &'static [u8]| name(base, &Runner::new(runner));
        assert_eq!(name("debian", b"one"), name("debian", b"one"));
        assert_ne!(name("debian", b"one"), name("debian", b"two"));
        assert_ne!(name("debian", b"one"), name("ubuntu", b"one"));
    }

    #[test]
    fn a_published_image_has_the_images_tag_unless_it_names_one() {
        let runner = Runner::new(b"one".as_slice());
        let published = |repository| published(repository, "debian", &runner);
        let own = name("debian", &runner);
        assert_eq!(
            published("example.com:5000/ongoing-sandbox"),
            format!("example.com:5000/{own}")
        );
        assert_eq!(published("example.com/sandbox:7"), "example.com/sandbox:7");
    }

    #[tokio::test]
    async fn an_altered_package_is_refused() {
        let archive = tempfile::NamedTempFile::new().unwrap();
        let error = X64[0].verify(archive.path()).await.unwrap_err();
        assert!(error.to_string().contains("does not match its pinned checksum"), "{error}");
    }
}
