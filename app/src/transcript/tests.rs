//! Folding, and the window under any order of paging and streaming.

use ongoing_types::Event;
use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{
    fold::{Kind, Row, ToolStatus, fold},
    window::{CAPACITY, Direction, Logged, Window},
};

/// Makes a log from steps such as `run a`, `result a` and `say a`, where `a` is a call's id.
fn log(steps: &[&str]) -> Vec<Event> {
    let event = |(index, step): (usize, &&str)| {
        let (verb, id) = step.split_once(' ').unwrap_or((step, ""));
        let (kind, payload) = body(verb, id);
        serde_json::from_value(json!({
            "seq": index + 1, "ts": "2030-01-01T00:00:00Z", "threadId": "thr_1",
            "actor": { "type": "agent" }, "kind": kind, "payload": payload,
        }))
        .unwrap()
    };
    steps.iter().enumerate().map(event).collect()
}

fn body(verb: &str, id: &str) -> (&'static str, Value) {
    let call = |action| json!({ "callId": id, "tool": "T", "input": {}, "action": action });
    let request = format!("prm_{id}");
    match verb {
        "run" => ("tool.call", call(json!({ "type": "command", "command": "ls" }))),
        "read" => ("tool.call", call(json!({ "type": "read", "path": "a" }))),
        "result" | "error" => {
            ("tool.result", json!({ "callId": id, "output": "", "isError": verb == "error" }))
        }
        "ask" => (
            "permission_request",
            json!({
                "requestId": request, "callId": id, "tool": "T", "input": {},
                "action": { "type": "other" }, "expiresAt": "2030-01-01T00:05:00Z",
            }),
        ),
        "allow" | "deny" => {
            ("permission_response", json!({ "requestId": request, "behavior": verb }))
        }
        "say" => (
            "assistant.text",
            json!({ "text": "Hello", "parentId": (!id.is_empty()).then_some(id) }),
        ),
        "plan" => ("plan", json!({ "steps": [] })),
        "state" => ("thread.state", json!({ "state": id })),
        status => (
            "turn.completed",
            json!({
                "turnId": "trn_1", "status": status,
                "usage": { "inputTokens": 0, "cachedInputTokens": 0, "outputTokens": 0 },
            }),
        ),
    }
}

fn rows(steps: &[&str]) -> Vec<Row> {
    fold(Window::new(log(steps)).events())
}

fn statuses(steps: &[&str]) -> Vec<ToolStatus> {
    rows(steps).iter().map(|row| row.status).collect()
}

#[test]
fn a_call_is_one_row_with_its_permission_and_result() {
    assert_eq!(statuses(&["run a", "ask a"]), [ToolStatus::Asking]);
    assert_eq!(statuses(&["run a", "ask a", "allow a"]), [ToolStatus::Running]);
    assert_eq!(statuses(&["ask a", "allow a", "run a", "result a"]), [ToolStatus::Done]);
    assert_eq!(statuses(&["run a", "ask a", "deny a", "error a"]), [ToolStatus::Denied]);
    assert_eq!(statuses(&["run a", "completed"]), [ToolStatus::Stopped, ToolStatus::Done]);
    assert_eq!(statuses(&["run a", "error a", "run a"]), [ToolStatus::Failed, ToolStatus::Running]);
}

#[test]
fn consecutive_reads_fold_and_keep_the_worst_status() {
    let rows = rows(&["read a", "error a", "read b", "result b", "say", "read c"]);
    assert_eq!(
        rows.iter().map(|row| row.kind).collect::<Vec<_>>(),
        [Kind::Lookups, Kind::Plain, Kind::Tool]
    );
    assert_eq!((rows[0].status, rows[0].steps.len()), (ToolStatus::Failed, 2));
}

#[test]
fn a_sub_agents_steps_fold_into_its_call() {
    let rows = rows(&["run a", "say a", "say", "say a", "say unseen"]);
    assert_eq!(rows.iter().map(|row| row.key).collect::<Vec<_>>(), [1, 3, 5]);
    assert_eq!(rows[0].steps.iter().map(|row| row.key).collect::<Vec<_>>(), [2, 4]);
}

#[test]
fn a_turn_has_one_plan() {
    let rows = rows(&["plan", "plan", "completed", "plan"]);
    assert_eq!(
        rows.iter().map(|row| (row.key, row.event.seq())).collect::<Vec<_>>(),
        [(1, 2), (3, 3), (4, 4)]
    );
}

#[test]
fn only_failures_interrupt_the_quiet() {
    assert!(rows(&["state starting", "state live", "result a", "state idle"]).is_empty());
    assert_eq!(
        rows(&["failed", "state spawn_failed", "state starting", "state spawn_failed"]).len(),
        2
    );
}

#[test]
fn a_full_window_stays_with_a_reader_who_does_not_follow() {
    let mut window = Window::new(Vec::new());
    log(&["say"; CAPACITY + 5]).into_iter().for_each(|event| window.receive(event, false));
    assert!(!window.has_more(Direction::Older) && window.has_more(Direction::Newer));
}

#[test]
fn a_window_that_moved_back_knows_where_the_log_ends() {
    let log = log(&["say"; 200]);
    let mut window = Window::new(log[150..199].to_vec());
    window.move_to(Vec::new());
    assert!(window.holds(199));

    window.move_to(log[9..30].to_vec());
    window.receive(log[199].clone(), true);
    assert_eq!([9, 10, 30, 31].map(|seq| window.holds(seq)), [false, true, true, false]);
    assert_eq!((window.latest(), window.has_more(Direction::Newer)), (200, true));
}

/// What the server answers for the window's next page, cut to `size`.
fn page(log: &[Event], window: &Window, direction: Direction, size: usize) -> Vec<Event> {
    let query = window.next_page(direction);
    match query.before {
        Some(before) => log[..(before as usize).saturating_sub(1)].rchunks(size).next(),
        None => log[query.since.unwrap() as usize..].chunks(size).next(),
    }
    .unwrap_or_default()
    .to_vec()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn folding_is_the_same_under_any_paging(
        steps in prop::collection::vec(select(vec![
            "run a", "read a", "read b", "result a", "error b", "ask a", "allow a", "deny a", "say",
            "say a", "plan", "completed", "failed", "state spawn_failed",
        ]), 1..120),
        start: prop::sample::Index,
        size in 1..30_usize,
    ) {
        let log = log(&steps);
        let start = start.index(log.len());
        let mut window = Window::new(log[start..=start].to_vec());
        for event in log[start..].iter().flat_map(|event| [event, event]) {
            window.receive(event.clone(), true);
        }
        while window.has_more(Direction::Older) {
            window.add_page(Direction::Older, page(&log, &window, Direction::Older, size));
        }
        let whole: Vec<_> = log.into_iter().map(Logged::from).collect();
        assert_eq!(fold(window.events()), fold(whole.iter()));
    }

    #[test]
    fn the_window_stays_bounded_and_gapless(moves in prop::collection::vec((0..4, 1..150_usize), 0..30)) {
        let log = log(&["say"; 1_500]);
        let mut window = Window::new(log[700..760].to_vec());
        for (choice, size) in moves {
            let direction = if choice == 0 { Direction::Older } else { Direction::Newer };
            let fetched = page(&log, &window, direction, size);
            // The stream moves the window while the page is on its way.
            for event in log.iter().skip(window.latest() as usize).take(size / 2) {
                window.receive(event.clone(), choice == 2);
            }
            window.add_page(direction, fetched);
            let seqs: Vec<_> = window.events().map(Logged::seq).collect();
            assert!(seqs.len() <= CAPACITY && seqs.windows(2).all(|pair| pair[0] + 1 == pair[1]));
        }
    }
}
