//! Runs git once: without a terminal, the network or hooks, and within limits of time and output.

use std::{env, ffi::OsStr, io, path::Path, process::Stdio, time::Duration};

use ongoing_link::git::Author;
use ongoing_types::{ApiError, ErrorCode};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::Command,
    time::timeout,
};

use super::Result;
use crate::agents::HOME;

const LOCAL_PATIENCE: Duration = Duration::from_mins(5);
const TRANSFER_PATIENCE: Duration = Duration::from_mins(60);
const OUTPUT_BYTES: u64 = 32 * 1024 * 1024;
const ERROR_BYTES: u64 = 64 * 1024;
const QUOTED_CHARS: usize = 1_500;

/// Each of these could otherwise start a program that the repository names, or outlast the command.
const SETTINGS: [&str; 7] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.askPass=",
    "credential.helper=",
    "submodule.recurse=false",
    "maintenance.auto=false",
    "gc.auto=0",
];

pub struct Git {
    command: Command,
    input: Vec<u8>,
    patience: Duration,
    settings: usize,
}

pub struct Output {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
    /// There was more than `stdout` holds.
    pub is_cut: bool,
}

impl Git {
    pub fn at(folder: &Path) -> Self {
        let mut command = Command::new("git");
        command
            .env_clear()
            .envs(env::var_os("PATH").map(|path| ("PATH", path)))
            .envs([("HOME", HOME), ("LC_ALL", "C"), ("GIT_EDITOR", "true")])
            .envs([("GIT_TERMINAL_PROMPT", "0"), ("GIT_ALLOW_PROTOCOL", "")])
            .envs([("GIT_LITERAL_PATHSPECS", "1"), ("GIT_LFS_SKIP_SMUDGE", "1")])
            // A look must not take a lock that the agent's own git then fails on.
            .env("GIT_OPTIONAL_LOCKS", "0")
            .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
            .current_dir(folder)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        Self { command, input: Vec::new(), patience: LOCAL_PATIENCE, settings: 0 }
    }

    /// Overrides a setting, ahead of the subcommand. Unlike `-c`, this takes a key with `=` in it.
    pub fn set(mut self, key: &str, value: &str) -> Self {
        self.settings += 1;
        let variable = format!("GIT_SETTING_{}", self.settings);
        self.command.arg(format!("--config-env={key}={variable}")).env(variable, value);
        self
    }

    /// Makes git reach `url` at `tunnel`, where the server adds the credentials.
    pub fn through(mut self, url: &str, tunnel: &str) -> Self {
        self.patience = TRANSFER_PATIENCE;
        self.command.envs([("GIT_ALLOW_PROTOCOL", "http"), ("no_proxy", "*")]);
        self.set(&format!("url.{tunnel}.insteadOf"), url)
            .set(&format!("url.{tunnel}.pushInsteadOf"), url)
    }

    pub fn by(mut self, Author { name, email }: &Author) -> Self {
        self.command.envs([("GIT_AUTHOR_NAME", name), ("GIT_AUTHOR_EMAIL", email)]);
        self.command.envs([("GIT_COMMITTER_NAME", name), ("GIT_COMMITTER_EMAIL", email)]);
        self
    }

    pub fn index(mut self, file: &Path) -> Self {
        self.command.env("GIT_INDEX_FILE", file);
        self.set("core.splitIndex", "false")
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        arguments.into_iter().for_each(|argument| _ = self.command.arg(argument.as_ref()));
        self
    }

    /// Ends the options, so that nothing in `paths` is taken for one.
    pub fn paths(self, paths: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args(["--"]).args(paths)
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    /// Its output, if it succeeds.
    pub async fn run(self) -> Result<String> {
        Ok(self.attempt().await?.checked()?.stdout)
    }

    /// Its one line, or `None` if it fails.
    pub async fn line(self) -> Result<Option<String>> {
        let output = self.attempt().await?;
        Ok(output.succeeded.then(|| output.stdout.trim_end().to_owned()))
    }

    pub async fn attempt(self) -> Result<Output> {
        let patience = self.patience;
        let outcome = timeout(patience, self.finish()).await.map_err(|_| {
            let minutes = patience.as_secs() / 60;
            failed(format!(
                "Git was stopped after {minutes} minutes. Ask the agent to find out why."
            ))
        })?;
        outcome.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => {
                failed("The sandbox has no git. Choose a base image with git 2.32 or later.")
            }
            _ => failed(format!("Git could not be run: {error}.")),
        })
    }

    async fn finish(mut self) -> io::Result<Output> {
        let mut child = self.command.spawn()?;
        let mut group = Group(child.id());
        let (Some(mut stdin), Some(stdout), Some(mut stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let feed = async move { stdin.write_all(&self.input).await.ok() };
        let complaints = async {
            let start = read(&mut stderr, ERROR_BYTES).await;
            tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await.and(start)
        };
        // Closing the pipe ends a git that has more to say.
        let (_, stdout, stderr) = tokio::join!(feed, read(stdout, OUTPUT_BYTES), complaints);
        let ((stdout, is_cut), (stderr, _)) = (stdout?, stderr?);
        let succeeded = child.wait().await?.success() || is_cut;
        group.0 = None;
        Ok(Output { succeeded, stdout, stderr, is_cut })
    }
}

impl Output {
    pub fn checked(self) -> Result<Self> {
        if self.succeeded { Ok(self) } else { Err(self.error()) }
    }

    pub fn error(&self) -> ApiError {
        let says = |words| self.stderr.contains(words);
        let (code, summary) = if says("not a git repository") {
            (ErrorCode::NotARepository, "The repository's `.git` is damaged. Clone it again.")
        } else if says("would be overwritten") || says("would be removed") {
            (
                ErrorCode::LocalChanges,
                "Changes that are not committed are in the way. Commit them first.",
            )
        } else if says("No space left on device") {
            (
                ErrorCode::StorageFull,
                "The workspace's disk is full. Delete something, then try again.",
            )
        } else {
            (ErrorCode::GitFailed, "Git failed.")
        };
        code.because(format!("{summary}{}", self.quoted()))
    }

    /// Git's own words, ready to follow a sentence.
    pub fn quoted(&self) -> String {
        let lines =
            self.stderr.lines().map(str::trim_end).filter(|line| !line.starts_with("hint:"));
        match Vec::from_iter(lines).join("\n").trim() {
            "" => String::new(),
            words => format!(" It says:\n{}", String::from_iter(words.chars().take(QUOTED_CHARS))),
        }
    }
}

pub fn failed(message: impl Into<String>) -> ApiError {
    ErrorCode::GitFailed.because(message)
}

/// Ends a git that is given up on, by a signal that lets it remove its locks.
struct Group(Option<u32>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            // SAFETY: The call takes only numbers.
            unsafe { libc::killpg(leader as libc::pid_t, libc::SIGTERM) };
        }
    }
}

async fn read(pipe: impl AsyncRead + Unpin, limit: u64) -> io::Result<(String, bool)> {
    let mut bytes = Vec::new();
    let length = pipe.take(limit).read_to_end(&mut bytes).await?;
    let text = String::from_utf8(bytes)
        .unwrap_or_else(|other| String::from_utf8_lossy(other.as_bytes()).into_owned());
    Ok((text, length as u64 == limit))
}
