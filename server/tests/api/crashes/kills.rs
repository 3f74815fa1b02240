//! The kills. They come in rounds, with one of each kind in a random order, so that one often meets
//! the recovery from another.

use ongoing_control::Clock;
use rand::{RngExt, rngs::StdRng, seq::SliceRandom};
use tokio::process::Command;

use super::{
    Links, pause,
    stage::{Stage, Thread},
};
use crate::support::*;

#[derive(Clone, Copy)]
enum Kill {
    Server,
    Links,
    Cli,
    Container,
}

pub async fn strike(
    stage: &Stage,
    installation: &mut Installation,
    links: &Links,
    kills: usize,
    mut dice: StdRng,
) {
    let mut round = [Kill::Server, Kill::Links, Kill::Cli, Kill::Container];
    let victims = Vec::from_iter(stage.threads.iter().filter(|thread| !thread.is_spared));
    for done in (0..kills).step_by(round.len()) {
        round.shuffle(&mut dice);
        for kill in round.into_iter().take(kills - done) {
            let victim = victims[dice.random_range(0..victims.len())];
            pause(&mut dice, 1_500).await;
            // A request takes too little time to be met by chance.
            if dice.random() {
                patiently("a request", stage.sending.notified()).await;
                pause(&mut dice, 10).await;
            }
            match kill {
                Kill::Server => crash_server(stage, installation, victim, &mut dice).await,
                Kill::Links => {
                    stage.note("KILL", "the links");
                    links.cut();
                }
                Kill::Cli | Kill::Container => {
                    victim
                        .until("have something to kill", async || hit(stage, kill, victim).await)
                        .await
                }
            }
        }
        recover(stage).await;
    }
}

async fn crash_server(
    stage: &Stage,
    installation: &mut Installation,
    victim: &Thread,
    dice: &mut StdRng,
) {
    stage.note("KILL", "the server");
    installation.kill();
    pause(dice, 1_000).await;
    match dice.random_range(0..4) {
        0 => _ = hit(stage, Kill::Cli, victim).await,
        1 => _ = hit(stage, Kill::Container, victim).await,
        _ => {}
    }

    // Real slots are a quarter of an hour apart. One that has no record yet is left where it is.
    let slot = Clock::default().now().0 + dice.random_range(-1_000..2_000);
    let bring_forward = sqlx::query("UPDATE apps SET next_run_at = $1 WHERE next_run_at > $2");
    let mut database = installation.scratch.connect().await;
    let changed = bring_forward.bind(slot).bind(slot + 60_000).execute(&mut database).await;
    if changed.unwrap().rows_affected() == 1 {
        stage.accepted.borrow_mut().slots.push(slot);
    }
    installation.start().await;
    stage.note("server", "is back");
}

/// Says whether there was anything to kill.
async fn hit(stage: &Stage, kill: Kill, victim: &Thread) -> bool {
    let (what, script) = match kill {
        Kill::Cli => ("CLI", "docker exec $container pkill -9 -ox 'claude|codex'"),
        _ => ("container", "docker kill $container"),
    };
    let script = format!("container=$(docker ps -qf label=ongoing.thread=$0); {script}");
    let output = Command::new("sh").args(["-c", &script, &victim.chat.id]).output().await;
    let has_hit = output.unwrap().status.success();
    if has_hit {
        stage.note("KILL", format_args!("the {what} of `{}`", victim.name));
    }
    has_hit
}

/// Waits until each thread has done some work. Kills that came without end would use up the attempts
/// that a CLI gives a request.
async fn recover(stage: &Stage) {
    for thread in &stage.threads {
        let since = stage.read(&thread.chat.path).await["lastSeq"].as_u64().unwrap() as usize;
        let is_proof = |event: &Value| match thread.is_spared {
            true => event["kind"] == "thread.settled",
            false => event["kind"] == "turn.completed" && event["payload"]["status"] == "completed",
        };
        let has_worked = async || thread.streamed.borrow().iter().skip(since).any(is_proof);
        thread.until("recover", has_worked).await;
    }
}
