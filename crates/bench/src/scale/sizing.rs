//! Works out what 10,000 live sandboxes need. It prints the two tables of docs/deployment.md.

use std::collections::HashMap;

/// The load, which that page gives reasons for. Rates are for a second.
const SANDBOXES: f64 = 10_000.0;
const TURNS: f64 = SANDBOXES / 600.0;
const STARTS: f64 = SANDBOXES / 3600.0;
const CHUNKS: f64 = TURNS * 1000.0;
/// To a database on another machine nearby.
const TRIP_MS: f64 = 0.2;

/// The measured figures that the sizing is made from, by name.
pub struct Inputs(HashMap<&'static str, f64>);

impl Inputs {
    pub fn begin() -> Self {
        println!("\n### Scale, on PostgreSQL\n\n| input | what | measured |\n|---|---|---:|");
        Self(HashMap::new())
    }

    pub fn add(&mut self, name: &'static str, what: &str, unit: &str, value: f64) {
        println!("| `{name}` | {what} | {} |", shown(value, unit));
        self.0.insert(name, value);
    }

    pub fn work_out(&self) {
        let of = |name: &str| self.0[name];
        let row = |what: &str, formula: &str, unit: &str, value: f64| {
            println!("| {what} | {formula} | {} |", shown(value, unit));
        };
        let each_second = |per_minute| SANDBOXES * of(per_minute) / 60.0;
        println!("\n| what | from | for 10,000 |\n|---|---|---:|");

        let lock_ms =
            TURNS * of("turn_lock") + STARTS * of("start_lock") + each_second("idle_lock");
        let formula = "turns × `turn_lock` + starts × `start_lock` + sandboxes × `idle_lock`";
        row("Write lock in use, with PostgreSQL on the same machine", formula, "%", lock_ms / 10.0);
        let far_ms = lock_ms * (1.0 + TRIP_MS * of("turn_trips") / of("turn_lock"));
        let formula = format!("that × (1 + {TRIP_MS} ms × `turn_trips` / `turn_lock`)");
        row(&format!("The same, {TRIP_MS} ms away"), &formula, "%", far_ms / 10.0);
        for (place, ms) in [("on the same machine", lock_ms), ("at that distance", far_ms)] {
            let what = format!("Sandboxes that fill the lock, {place}");
            row(&what, "sandboxes / its share", "", SANDBOXES * 1000.0 / ms);
        }
        row("Events", "turns × `turn_events`", "/s", TURNS * of("turn_events"));
        row(
            "Commits, if none were batched",
            "turns × `turn_commits`",
            "/s",
            TURNS * of("turn_commits"),
        );
        let gigabytes = TURNS * of("turn_bytes") * 86_400.0 / 1e6;
        row("The database's growth", "turns × `turn_bytes`", "GB a day", gigabytes);

        let cpu_ms = TURNS * of("turn_cpu") + CHUNKS * of("chunk_cpu") + each_second("idle_cpu");
        let formula = "turns × `turn_cpu` + chunks × `chunk_cpu` + sandboxes × `idle_cpu`";
        row("The servers' CPU", formula, "cores", cpu_ms / 1000.0);
        let gibibytes = |name| SANDBOXES * of(name) / 1024.0;
        row("The servers' memory", "sandboxes × `link_memory`", "GiB", gibibytes("link_memory"));
        row(
            "The servers' descriptors",
            "sandboxes × `link_files`",
            "",
            SANDBOXES * of("link_files"),
        );
        let formula = "sandboxes × `sandbox_memory`";
        row("The sandboxes' memory, while they idle", formula, "GiB", gibibytes("sandbox_memory"));
    }
}

/// A figure that stands among the inputs, and is not one.
pub fn aside(what: &str, unit: &str, value: f64) {
    println!("| | {what} | {} |", shown(value, unit));
}

/// With two significant digits, since no more would hold from one run to the next.
fn shown(value: f64, unit: &str) -> String {
    let exponent = if value > 0.0 { value.log10().floor() as i32 - 1 } else { 0 };
    let (step, decimals) = (10f64.powi(exponent), exponent.min(0).unsigned_abs() as usize);
    format!("{:.decimals$} {unit}", (value / step).round() * step).trim_end().to_owned()
}
