//! A repository on a test's git host, read and written behind the host's back.

use std::{path::PathBuf, process::Command};

pub struct Bare(pub PathBuf);

impl Bare {
    /// Runs git in it, with none of the developer's settings, and gives its output.
    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let output = command()
            .arg("--git-dir")
            .arg(&self.0)
            .args(["-c", "user.name=Owner", "-c", "user.email=owner@example.com"])
            .args(arguments)
            .output()
            .expect("the `git` command");
        assert!(output.status.success(), "git {arguments:?}: {output:?}");
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }
}

pub(crate) fn command() -> Command {
    let mut command = Command::new("git");
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.env("GIT_CONFIG_NOSYSTEM", "1");
    command
}
