//! One shell on a pseudo-terminal. It has one viewer at a time, who sets its size and its pace.

use std::{
    cell::Cell, fs, future::pending, io, os::unix::process::ExitStatusExt, path::Path, rc::Rc,
    time::Duration,
};

use bytes::Bytes;
use futures::{FutureExt, SinkExt, TryStreamExt};
use ongoing_link::{
    Stream,
    tunnel::{self, FRAME_BYTES, Frame, NewTerminal, Reader, Writer},
};
use ongoing_types::{TerminalMessage, TerminalRequest, WORKSPACE};
use pty_process::{Command, Pty, ReadPty, Size};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Child,
    sync::mpsc,
    time::timeout,
};

use super::{busy, history::History};
use crate::{agents, pause, workspace::git::helper};

const STARTUP_FILE: &str = "/tmp/.ongoing-bashrc";
/// A viewer that takes no output for this long is dropped, so that the shell can go on.
const VIEWER_PATIENCE: Duration = Duration::from_secs(60);
const FAREWELL_PATIENCE: Duration = Duration::from_secs(2);
/// What is read after the shell's exit, when a job that it left behind may keep the terminal open.
const LAST_READS: u8 = 32;
const LAST_READ_PATIENCE: Duration = Duration::from_millis(50);

pub struct Shell {
    pty: Pty,
    output: Output,
}

struct Output {
    child: Child,
    exit_code: Rc<Cell<Option<i32>>>,
    last_reads: u8,
    buffer: Vec<u8>,
    history: History,
}

struct Viewer(Reader<TerminalRequest>, Writer<TerminalMessage>);

impl Shell {
    pub fn start(new: &NewTerminal, exit_code: Rc<Cell<Option<i32>>>) -> io::Result<Self> {
        let (pty, far_end) = pty_process::open().map_err(io::Error::other)?;
        pty.resize(Size::new(24, 80)).map_err(io::Error::other)?;
        // On a full disk, a shell without these files can still make room.
        _ = fs::write(STARTUP_FILE, include_str!("bashrc"));
        let git = helper::write_defaults(&new.git).ok();
        let command = match Path::new("/bin/bash").exists() {
            true => Command::new("/bin/bash").args(["--rcfile", STARTUP_FILE]),
            false => Command::new("/bin/sh"),
        };
        let child = (command.env_clear())
            .envs([("LANG", "C.UTF-8")])
            .envs(git)
            .envs(agents::variables(&new.environment))
            .envs([("TERM", "xterm-256color"), ("COLORTERM", "truecolor")])
            .current_dir(WORKSPACE)
            .kill_on_drop(true)
            .spawn(far_end)
            .map_err(io::Error::other)?;
        if let Some(pid) = child.id() {
            tokio::task::spawn_local(busy::follow(pid.cast_signed()));
        }
        let (buffer, history) = (vec![0; FRAME_BYTES], History::default());
        let output = Output { child, exit_code, last_reads: LAST_READS, buffer, history };
        Ok(Self { pty, output })
    }

    /// Runs until `arriving` closes, and then hangs up.
    pub async fn run(mut self, mut arriving: mpsc::Receiver<Stream>) {
        let mut viewer: Option<Viewer> = None;
        loop {
            let next = tokio::select! {
                next = arriving.recv() => next,
                _ = self.serve(viewer.as_mut()) => {
                    viewer = None;
                    continue;
                }
            };
            let why =
                if next.is_some() { TerminalMessage::Displaced } else { TerminalMessage::Closed };
            if let Some(Viewer(_, mut writer)) = viewer.take() {
                let farewell = async move { writer.send(Frame::Message(why)).await };
                tokio::task::spawn_local(timeout(FAREWELL_PATIENCE, farewell));
            }
            let Some((reader, writer)) = next.map(tunnel::frames) else { break };
            viewer = Some(Viewer(reader, writer));
        }
        // Hanging up would wake the shell. Afterwards it needs a moment to tell its jobs.
        _ = pause::watch().wait_for(|is_on| !is_on).await;
        drop(self.pty);
        _ = timeout(FAREWELL_PATIENCE, self.output.child.wait()).await;
    }

    /// Returns when the viewer has gone, or has seen the shell exit.
    async fn serve(&mut self, viewer: Option<&mut Viewer>) -> io::Result<()> {
        let (mut from_shell, mut to_shell) = self.pty.split();
        let output = &mut self.output;
        let Some(Viewer(reader, writer)) = viewer else {
            while output.next(&mut from_shell).await.is_ok() {}
            return pending().await;
        };
        let typing = async {
            while let Some(frame) = reader.try_next().await? {
                match frame {
                    Frame::Bytes(keys) if !pause::is_on() => _ = to_shell.write_all(&keys).await,
                    Frame::Message(TerminalRequest::Resize { columns, rows }) => {
                        _ = to_shell.resize(Size::new(rows.get(), columns.get()));
                    }
                    _ => {}
                }
            }
            Ok(())
        };
        tokio::select! {
            ended = typing => ended,
            ended = output.show(&mut from_shell, writer) => ended,
        }
    }
}

impl Output {
    async fn show(
        &mut self,
        pty: &mut ReadPty<'_>,
        writer: &mut Writer<TerminalMessage>,
    ) -> io::Result<()> {
        let mut send = async |frame| timeout(VIEWER_PATIENCE, writer.send(frame)).await?;
        for part in self.history.replay().chunks(FRAME_BYTES) {
            send(Frame::Bytes(Bytes::copy_from_slice(part))).await?;
        }
        let mut pause = pause::watch();
        pause.mark_changed();
        loop {
            let frame = tokio::select! {
                biased;
                _ = pause.changed() => Frame::Message(match pause::is_on() {
                    true => TerminalMessage::Paused,
                    false => TerminalMessage::Ready,
                }),
                next = self.next(pty) => match next {
                    Ok(bytes) => Frame::Bytes(Bytes::copy_from_slice(bytes)),
                    Err(exit_code) => {
                        return send(Frame::Message(TerminalMessage::Exited { exit_code })).await;
                    }
                },
            };
            send(frame).await?;
        }
    }

    /// More output, or else the exit code. It is safe to cancel.
    async fn next(&mut self, pty: &mut ReadPty<'_>) -> Result<&[u8], i32> {
        let mut length = loop {
            if let Some(exit_code) = self.exit_code.get() {
                self.last_reads = self.last_reads.checked_sub(1).ok_or(exit_code)?;
                match timeout(LAST_READ_PATIENCE, pty.read(&mut self.buffer)).await {
                    Ok(Ok(length @ 1..)) => break length,
                    _ => self.last_reads = 0,
                }
                continue;
            }
            tokio::select! {
                Ok(length @ 1..) = pty.read(&mut self.buffer) => break length,
                status = self.child.wait() => {
                    let code = status.ok().and_then(|it| it.code().or(it.signal().map(|it| 128 + it)));
                    self.exit_code.set(code.or(Some(-1)));
                }
            }
        };
        // The kernel gives it in small pieces, which would each be a message all the way.
        while length < FRAME_BYTES
            && let Some(Ok(more @ 1..)) = pty.read(&mut self.buffer[length..]).now_or_never()
        {
            length += more;
        }
        self.history.record(&self.buffer[..length]);
        Ok(&self.buffer[..length])
    }
}
