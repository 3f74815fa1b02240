//! Kills the server, links, CLIs and containers at random while all kinds of work go on, and then
//! holds the installation to its promises.
//!
//! `OG_CRASH_KILLS` and `OG_CRASH_SEED` choose a run. A seed fixes the work, the kills and the pauses
//! between them, but not how the machine interleaves them, so a failure prints all that happened.

mod checks;
#[cfg(target_os = "linux")]
mod full_disk;
mod kills;
mod links;
mod stage;
mod stopped_run;
mod work;

use std::time::Duration;

use futures::future::join_all;
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::support::*;
use links::Links;
use stage::Stage;

/// Each installation takes only so many, which keeps its conversations and a failure's trace short.
const KILLS_IN_A_BOUT: usize = 20;

scenarios! {
    async fn random_kills_lose_nothing_and_repeat_nothing(setup) {
        let (kills, seed) = (variable("OG_CRASH_KILLS", 12) as usize, variable("OG_CRASH_SEED", 1));
        for (seed, done) in (seed..).zip((0..kills).step_by(KILLS_IN_A_BOUT)) {
            Bout { seed, kills: KILLS_IN_A_BOUT.min(kills - done) }.run(setup).await;
        }
    }
}

struct Bout {
    seed: u64,
    kills: usize,
}

impl Bout {
    async fn run(self, setup: Setup) {
        let links = Links::start();
        let (mut installation, (_reserved, port)) = (setup.prepare().await, reserve_port());
        installation.settings += &(links.setting() + stage::LIMITS);
        installation.address = format!("127.0.0.1:{port}");
        installation.start().await;
        let stage = Stage::set(setup, installation.admin("first").await).await;
        // Each actor draws from its own sequence, so that timing does not change what it does.
        let mut seeds = StdRng::seed_from_u64(self.seed);
        let mut dice = || StdRng::from_rng(&mut seeds);

        let people = join_all(stage.threads.iter().map(|it| work::answer(&stage, it, dice())));
        let chats = join_all(stage.threads.iter().map(|it| work::chat(&stage, it, dice())));
        let (files, runs) = (work::send_files(&stage, dice()), work::start_runs(&stage, dice()));
        let play = async {
            let kills = async {
                kills::strike(&stage, &mut installation, &links, self.kills, dice()).await;
                stage.is_over.set(true);
            };
            tokio::join!(kills, chats, files, runs);
            checks::all(&stage, &installation).await;
        };
        tokio::select! {
            () = play => {}
            _ = people => unreachable!("people answer for ever"),
        }
        checks::nothing_is_left(&stage, &installation).await;
    }
}

impl Drop for Bout {
    fn drop(&mut self) {
        let outcome = if std::thread::panicking() { "Failed" } else { "Passed" };
        eprintln!("{outcome} with OG_CRASH_SEED={} OG_CRASH_KILLS={}", self.seed, self.kills);
    }
}

fn variable(name: &str, default: u64) -> u64 {
    let parse = |value: String| value.parse().unwrap_or_else(|_| panic!("{name} is not a number"));
    std::env::var(name).map_or(default, parse)
}

/// For up to so many milliseconds.
async fn pause(dice: &mut StdRng, longest: u64) {
    tokio::time::sleep(Duration::from_millis(dice.random_range(0..=longest))).await;
}
