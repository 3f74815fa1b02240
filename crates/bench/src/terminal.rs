//! Terminals and previews, each at a usual size and at ten times that.

use std::time::Instant;

use futures::{StreamExt, stream};
use ongoing_testkit::harness::{Client, Preview, Terminal};
use serde_json::json;

use crate::measure::{Samples, figure, heading, millis};

const PORT: u16 = 5173;

pub async fn run(admin: &Client) {
    heading("Terminal and preview");
    let mut chat = admin.new_thread(json!({})).await;
    chat.turn("say: Hello.").await;

    let start = Instant::now();
    let mut terminal = Terminal::open(&chat).await;
    terminal.until("$ ").await;
    figure("Open a terminal → its prompt", "ms", millis(start.elapsed()));
    echo(&mut terminal).await;
    for lines in [100_000, 1_000_000] {
        let start = Instant::now();
        let bytes = terminal.run(&format!("seq {lines}")).await.len();
        figure(&format!("{lines} lines of output"), "MB/s", rate(bytes, start));
    }

    Preview::serve(&chat, &mut terminal, PORT, "").await;
    let preview = Preview::enter(&chat, PORT).await;
    let fetch = async |bytes: usize| {
        let request = preview.request("GET", &format!("/bytes?count={bytes}"));
        let mut response = request.send().await.expect("a preview");
        let mut received = 0;
        while let Some(part) = response.chunk().await.expect("a whole body") {
            received += part.len();
        }
        assert_eq!(received, bytes);
    };
    let samples = Samples::of(300, async |_| fetch(1_000).await).await;
    figure("A preview's request for 1 kB, p50", "ms", samples.median());
    for modules in [100, 1_000] {
        let start = Instant::now();
        stream::iter(0..modules).map(|_| fetch(10_000)).buffer_unordered(6).count().await;
        figure(&format!("A page of {modules} modules of 10 kB"), "ms", millis(start.elapsed()));
    }
    for megabytes in [20, 200] {
        let start = Instant::now();
        fetch(megabytes * 1_000_000).await;
        let what = format!("A preview's download of {megabytes} MB");
        figure(&what, "MB/s", rate(megabytes * 1_000_000, start));
    }
}

async fn echo(terminal: &mut Terminal) {
    let press = async |_| {
        terminal.press("x").await;
        terminal.until("x").await
    };
    let samples = Samples::of(500, press).await;
    terminal.press("\x15").await;
    figure("Keystroke → its echo, p50", "ms", samples.median());
    figure("The same, p99", "ms", samples.percentile(99));
}

fn rate(bytes: usize, start: Instant) -> f64 {
    bytes as f64 / 1e6 / start.elapsed().as_secs_f64()
}
