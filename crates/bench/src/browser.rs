//! Loads pages in Chromium, through end2end/bench/pages.js.

use ongoing_testkit::harness::Installation;
use serde_json::Value;

/// For each path: `readyMs` until it is interactive, and `bytes` of WASM, JS and CSS as they were
/// sent. With a message, that is then sent from the last page, whose `longestFrameMs` is added.
pub async fn load(installation: &Installation, paths: &[&str], message: Option<&str>) -> Value {
    let user = installation.add_user("admin@bench.example", "bench", &[]);
    let mut node = tokio::process::Command::new("node");
    node.arg("end2end/bench/pages.js").arg(user["signInUrl"].as_str().expect("a link")).args(paths);
    let output =
        node.envs(message.map(|message| ("OG_MESSAGE", message))).output().await.expect("Node.js");
    serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().expect("a number")
}
