//! Takes a snapshot as each turn starts and ends.
//!
//! The first one runs beside the turn's request to the model. Only the answer waits for it, which
//! is enough to keep every tool from running before it is done.

use std::{sync::LazyLock, time::Duration};

use ongoing_link::{
    checkpoints::{Checkpoint, Tree},
    protocol::Report,
};
use ongoing_types::CheckpointDiff;
use tokio::{
    sync::{mpsc, watch},
    task::{self, JoinHandle},
    time::{Instant, timeout, timeout_at},
};

use super::{Result, changes, store::Store, with_store};
use crate::agents::Output;

/// For either end of a turn. It is less than the server allows for an interrupt.
const PATIENCE: Duration = Duration::from_secs(12);
/// A sandbox that is told to stop has only a few seconds.
const LAST_PATIENCE: Duration = Duration::from_secs(1);
const TOO_SLOW: &str = "The snapshot took too long. The next turn tries again.";

/// Each snapshot that answers wait for holds a receiver.
static UNDER_WAY: LazyLock<watch::Sender<()>> = LazyLock::new(watch::Sender::default);

/// Waits until the agent may act on the workspace.
pub async fn until_taken() {
    while !UNDER_WAY.is_closed() {
        UNDER_WAY.closed().await;
    }
}

/// Passes the agent's output on, with each turn's checkpoints inside that turn.
pub async fn add_checkpoints(from_agent: mpsc::Receiver<Output>, output: mpsc::Sender<Output>) {
    Turns { output, turn: None, last_tidied: Tree::empty() }.run(from_agent).await;
}

struct Turns {
    output: mpsc::Sender<Output>,
    turn: Option<Turn>,
    last_tidied: Tree,
}

enum Turn {
    Opening(JoinHandle<Result<Tree, String>>),
    Since(Tree),
}

impl Turns {
    async fn run(mut self, mut from_agent: mpsc::Receiver<Output>) {
        while let Some(next) = from_agent.recv().await {
            match &next {
                // The first snapshot reads every file, which can be done while the person types.
                Output::Report(Report::Ready) => _ = task::spawn_local(with_store(Store::snapshot)),
                Output::Report(Report::TurnStarted) => self.open(),
                // Not sooner, since the server would store it just as the answer begins to stream.
                Output::Report(Report::ToolCall(_)) => self.report_opening().await,
                Output::Report(Report::TurnCompleted { .. } | Report::Exited { .. }) => {
                    self.close().await;
                }
                _ => {}
            }
            if self.output.send(next).await.is_err() {
                return;
            }
        }
        _ = timeout(LAST_PATIENCE, self.close()).await;
    }

    fn open(&mut self) {
        let under_way = UNDER_WAY.subscribe();
        self.turn = Some(Turn::Opening(task::spawn_local(async move {
            let _held = under_way;
            let taken = timeout(PATIENCE, with_store(Store::snapshot)).await;
            taken.map_err(|_| TOO_SLOW)?.map_err(|error| error.message)
        })));
    }

    async fn report_opening(&mut self) {
        let Some(Turn::Opening(taking)) = &mut self.turn else { return };
        let taken = taking.await.unwrap_or_else(|error| Err(error.to_string()));
        self.turn = taken.clone().ok().map(Turn::Since);
        self.report(taken.map_or_else(Checkpoint::Failed, Checkpoint::Before)).await;
    }

    async fn close(&mut self) {
        let deadline = Instant::now() + PATIENCE;
        self.report_opening().await;
        let Some(Turn::Since(before)) = self.turn.take() else { return };
        let taking = async {
            // The CLI may have begun its next turn already.
            let _held = UNDER_WAY.subscribe();
            let tree = with_store(Store::snapshot).await?;
            let CheckpointDiff { total_files, unrecorded, .. } =
                changes(before, tree.clone(), None).await?;
            Result::<_>::Ok((tree, total_files + unrecorded.len() as u32))
        };
        let checkpoint = match timeout_at(deadline, taking).await {
            Ok(Ok((tree, changed_files))) => {
                if std::mem::replace(&mut self.last_tidied, tree.clone()) != tree {
                    task::spawn_local(with_store(Store::tidy));
                }
                Checkpoint::After { tree, changed_files }
            }
            Ok(Err(error)) => Checkpoint::Failed(error.message),
            Err(_) => Checkpoint::Failed(TOO_SLOW.to_owned()),
        };
        self.report(checkpoint).await;
    }

    async fn report(&self, checkpoint: Checkpoint) {
        _ = self.output.send(Output::Report(Report::Checkpoint(checkpoint))).await;
    }
}
