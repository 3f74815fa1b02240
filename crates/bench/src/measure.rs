//! Samples, and the tables that report them.

use std::{
    fs,
    time::{Duration, Instant, UNIX_EPOCH},
};

/// Milliseconds, unless their owner says otherwise.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Samples(pub Vec<f64>);

impl Samples {
    /// Times `work` so many times, one after another.
    pub async fn of<T>(count: usize, mut work: impl AsyncFnMut(usize) -> T) -> Self {
        let mut samples = Self::default();
        for round in 0..count {
            let start = Instant::now();
            work(round).await;
            samples.0.push(millis(start.elapsed()));
        }
        samples
    }

    /// Adds the time between two readings of the wall clock, which containers share.
    pub fn between(&mut self, start_micros: u64, end_micros: u64) {
        self.0.push((end_micros as f64 - start_micros as f64) / 1000.0);
    }

    /// Adds the age of each `NUMBER@MICROS` chunk in a piece of the scripted model's text.
    pub fn chunks_in(&mut self, text: &str) {
        let now = now_micros();
        for sent in
            text.split_whitespace().filter_map(|chunk| chunk.split_once('@')?.1.parse().ok())
        {
            self.between(sent, now);
        }
    }

    pub fn median(&self) -> f64 {
        self.percentile(50)
    }

    pub fn percentile(&self, percent: usize) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[(sorted.len() * percent).div_ceil(100) - 1]
    }
}

pub fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1000.0
}

pub fn now_micros() -> u64 {
    UNIX_EPOCH.elapsed().expect("a sane clock").as_micros() as u64
}

/// Lets what the last step set off finish, so that it is not counted against the next.
pub async fn settle(millis: u64) {
    tokio::time::sleep(Duration::from_millis(millis)).await;
}

/// A process's resident memory in MiB: `VmRSS` now, or `VmHWM` at its peak.
pub fn resident(status: &str, field: &str) -> f64 {
    let line =
        status.lines().find_map(|line| line.strip_prefix(field)).expect("a process's status");
    line.split_whitespace().nth(1).and_then(|kib| kib.parse::<f64>().ok()).expect("a size") / 1024.0
}

pub fn status_of(process: u32) -> String {
    fs::read_to_string(format!("/proc/{process}/status")).expect("Linux's /proc")
}

/// What all of a process's threads have used so far, in the kernel too.
pub fn cpu_seconds(process: u32) -> f64 {
    const TICKS_PER_SECOND: f64 = 100.0;
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).expect("Linux's /proc");
    let fields = stat.rsplit_once(')').expect("a process's name").1.split_whitespace();
    let ticks = fields.skip(11).take(2).map(|ticks| ticks.parse::<f64>().expect("a count"));
    ticks.sum::<f64>() / TICKS_PER_SECOND
}

pub enum Target {
    AtMost(f64),
    AtLeast(f64),
}

pub fn heading(title: &str) {
    println!(
        "\n### {title}\n\n| what | Ongoing | floor | target | met |\n|---|---:|---:|---:|---|"
    );
}

pub fn row(what: &str, unit: &str, value: f64, floor: Option<f64>, target: Target) {
    let show = |value| shown(value, unit);
    let (target, met) = match target {
        Target::AtMost(limit) => (format!("≤ {}", show(limit)), value <= limit),
        Target::AtLeast(limit) => (format!("≥ {}", show(limit)), value >= limit),
    };
    let (floor, met) = (floor.map(show).unwrap_or_default(), if met { "yes" } else { "**no**" });
    println!("| {what} | {} | {floor} | {target} | {met} |", show(value));
}

/// A row that has no target.
pub fn figure(what: &str, unit: &str, value: f64) {
    println!("| {what} | {} | | | |", shown(value, unit));
}

/// A table with a column for each name. A row has a figure for those that have been measured.
pub fn comparison<const N: usize>(names: [&str; N], rows: &[(&str, &str, [Option<f64>; N])]) {
    println!("\n| what | {} |\n|---|{}", names.join(" | "), "---:|".repeat(N));
    for (what, unit, values) in rows {
        let cells = values.map(|value| value.map(|it| shown(it, unit)).unwrap_or_default());
        println!("| {what} | {} |", cells.join(" | "));
    }
}

fn shown(value: f64, unit: &str) -> String {
    format!("{value:.*} {unit}", usize::from(value.abs() < 20.0 && value.fract() != 0.0))
}
