//! A CLI as a child process that speaks JSON lines, and the cause of its end.

use std::{
    env,
    ffi::OsString,
    fs, io,
    os::unix::process::ExitStatusExt,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use serde_json::Value;
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    sync::{mpsc, watch},
    task::JoinSet,
    time::timeout,
};

use super::{HOME, WORKSPACE, bounds::tail};
use crate::processes;

/// A longer line is skipped. The longest that matter hold an image, or a megabyte of output.
const LINE_BYTES: usize = 32 * 1024 * 1024;
const STDERR_BYTES: usize = 1_500;
const STOP_PATIENCE: Duration = Duration::from_millis(1_500);
/// How long the pipes of a dead CLI are read, which a surviving command may hold open.
const DRAIN_PATIENCE: Duration = Duration::from_millis(100);

/// The runner's own variables, and any that would reconfigure a CLI, are not passed on.
const PRIVATE_PREFIXES: [&str; 5] = ["ONGOING_", "ANTHROPIC_", "CLAUDE", "OPENAI_", "CODEX_"];
/// Inherited by all that a CLI starts. Commands get sessions of their own, so no group holds them.
const MARK: (&str, &str) = ("STARTED_BY_AGENT", "1");

pub struct Process {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    stderr: watch::Receiver<String>,
    pipes: JoinSet<()>,
    memory_kills_before: u64,
}

pub enum Event {
    Line(Value),
    /// The rest of a sentence that starts with the CLI's name.
    Exited(String),
}

/// Writes to the CLI without waiting, so that one which has stopped reading blocks nobody.
pub struct Input(mpsc::UnboundedSender<String>);

impl Input {
    pub fn send(&self, line: Value) {
        _ = self.0.send(format!("{line}\n"));
    }

    #[cfg(test)]
    pub fn unread() -> Self {
        Self(mpsc::unbounded_channel().0)
    }
}

/// A command that runs in the workspace, with the image's environment and the thread's.
pub fn command(program: &str, environment: &[(String, String)]) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(variables(environment)).envs([MARK]).current_dir(WORKSPACE);
    command
}

/// The image's variables, the thread's and the proxy's. Of two with one name, the later counts.
pub fn variables(environment: &[(String, String)]) -> impl Iterator<Item = (OsString, OsString)> {
    let is_private = |name: &str| PRIVATE_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    let fixed = crate::relay::proxy_environment().into_iter().chain([("HOME", HOME.to_owned())]);
    env::vars_os()
        .filter(move |(name, _)| !is_private(&name.to_string_lossy()))
        .chain(environment.iter().map(|(name, value)| (name.into(), value.into())))
        .chain(fixed.map(|(name, value)| (name.into(), value.into())))
}

impl Process {
    pub fn spawn(command: &mut Command) -> io::Result<(Self, Input)> {
        let memory_kills_before = memory_kills();
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn()?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let (input, unwritten) = mpsc::unbounded_channel();
        let (stderr_tail, stderr_seen) = watch::channel(String::new());
        let mut pipes = JoinSet::new();
        pipes.spawn(write_lines(unwritten, stdin));
        pipes.spawn(keep_tail(stderr, stderr_tail));
        let lines = Lines::new(BufReader::new(stdout), LINE_BYTES);
        Ok((Self { child, lines, stderr: stderr_seen, pipes, memory_kills_before }, Input(input)))
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Event {
        let status = tokio::select! {
            biased;
            Some(line) = self.lines.next() => return Event::Line(line),
            status = self.child.wait() => status,
        };
        if let Ok(Some(line)) = timeout(DRAIN_PATIENCE, self.lines.next()).await {
            return Event::Line(line);
        }
        _ = timeout(DRAIN_PATIENCE, self.stderr.wait_for(|_| false)).await;
        let out_of_memory = memory_kills() > self.memory_kills_before;
        Event::Exited(format!("{}{}", describe(status.ok(), out_of_memory), self.last_words()))
    }

    /// The end of its error output, ready to follow a sentence.
    pub fn last_words(&self) -> String {
        match self.stderr.borrow().trim() {
            "" => String::new(),
            words => format!(" Its error output ends with:\n{words}"),
        }
    }

    pub fn kill(&mut self) {
        _ = self.child.start_kill();
    }

    /// Lets it save its state, then kills it and all that it started.
    pub async fn stop(mut self) {
        self.pipes.abort_all();
        if let Some(pid) = self.child.id() {
            processes::signal(pid.cast_signed(), libc::SIGTERM);
        }
        let exit = async {
            tokio::select! {
                () = async { while self.lines.next().await.is_some() {} } => {}
                _ = self.child.wait() => {}
            }
            self.child.wait().await
        };
        _ = timeout(STOP_PATIENCE, exit).await;
        self.kill();
        kill_marked();
    }
}

fn describe(status: Option<ExitStatus>, out_of_memory: bool) -> String {
    match status.map(|status| (status.code(), status.signal())) {
        Some((_, Some(libc::SIGKILL))) if out_of_memory => {
            "was killed because the sandbox ran out of memory.".into()
        }
        Some((_, Some(signal))) => format!("was killed by signal {signal}."),
        Some((Some(code), _)) => format!("exited with code {code}."),
        _ => "exited.".into(),
    }
}

/// How many of the sandbox's processes the kernel has killed for memory, under cgroup v2 or v1.
fn memory_kills() -> u64 {
    let count = |path| {
        let counters = fs::read_to_string(path).ok()?;
        counters.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
    };
    let paths = ["/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"];
    paths.into_iter().find_map(count).unwrap_or(0)
}

fn kill_marked() {
    let mark = format!("{}={}", MARK.0, MARK.1);
    for pid in processes::ids() {
        let variables = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        if variables.split(|byte| *byte == 0).any(|variable| variable == mark.as_bytes()) {
            processes::signal(pid, libc::SIGKILL);
        }
    }
}

async fn write_lines(mut lines: mpsc::UnboundedReceiver<String>, mut stdin: ChildStdin) {
    while let Some(line) = lines.recv().await
        && stdin.write_all(line.as_bytes()).await.is_ok()
    {}
}

async fn keep_tail(mut stderr: ChildStderr, kept: watch::Sender<String>) {
    let mut buffer = [0; 2048];
    while let Ok(length @ 1..) = stderr.read(&mut buffer).await {
        let more = String::from_utf8_lossy(&buffer[..length]);
        kept.send_modify(|kept| *kept = tail(&format!("{kept}{more}"), STDERR_BYTES).into());
    }
}

/// The JSON objects among a stream's lines. Garbage and overlong lines are skipped.
struct Lines<R> {
    reader: R,
    limit: usize,
    line: Vec<u8>,
    overlong: bool,
}

impl<R: AsyncBufRead + Unpin> Lines<R> {
    fn new(reader: R, limit: usize) -> Self {
        Self { reader, limit, line: Vec::new(), overlong: false }
    }

    /// Safe to cancel, because a partial line stays in `self`.
    async fn next(&mut self) -> Option<Value> {
        loop {
            let room = self.limit - self.line.len();
            let mut reader = (&mut self.reader).take(room as u64);
            let read = reader.read_until(b'\n', &mut self.line).await.ok()?;
            if read == 0 && room > 0 {
                return None;
            }
            let line = std::mem::take(&mut self.line);
            let follows_cut = std::mem::replace(&mut self.overlong, !line.ends_with(b"\n"));
            if !follows_cut && let Some(object) = parse(&line) {
                return Some(object);
            }
        }
    }
}

fn parse(line: &[u8]) -> Option<Value> {
    let parsed = serde_json::from_slice(line).or_else(|_| {
        serde_json::from_str(&without_lone_surrogates(&String::from_utf8_lossy(line)))
    });
    parsed.ok().filter(Value::is_object)
}

/// JavaScript escapes the half of a character that it has cut in two, which is not valid text. It
/// never escapes a whole character.
fn without_lone_surrogates(json: &str) -> String {
    let mend = |part: &str| {
        let mut pieces = part.split("\\ud");
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(first, |mended, piece| mended + "\u{fffd}" + piece.get(3..).unwrap_or_default())
    };
    json.split("\\\\").map(mend).collect::<Vec<_>>().join("\\\\")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn garbage_and_overlong_lines_are_skipped() {
        let overlong = format!("{}{{\"a\":0}}\n", " ".repeat(32));
        let cut = br#"{"a":"\ud83d\\ud83d"}"#;
        let stream =
            [b"noise\n\xff\n\n7\n{\"a\":1}\n", overlong.as_bytes(), cut, b"\n{\"a\":"].concat();
        let mut lines = Lines::new(stream.as_slice(), 32);
        assert_eq!(lines.next().await, Some(json!({ "a": 1 })));
        assert_eq!(lines.next().await, Some(json!({ "a": "\u{fffd}\\ud83d" })));
        assert_eq!(lines.next().await, None);
    }
}
