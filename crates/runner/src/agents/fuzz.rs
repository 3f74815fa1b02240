//! What an adapter must keep to, whatever its CLI prints.

use std::collections::HashSet;

use ongoing_fuzz::fuzz;
use ongoing_link::{Encoded, protocol::Report};
use ongoing_types::Behavior;
use serde_json::Value;

use super::{Output, adapter::Adapter, journal::Journal};

/// `session` is sound output with at least one whole turn and one tool call.
pub fn check<A: Adapter>(session: &[Value], new_adapter: impl Fn() -> A) {
    let sound = reports(new_adapter(), session.to_vec(), || false);
    assert!(sound.iter().any(|it| matches!(it, Report::ToolResult { is_error: false, .. })));
    assert!(sound.iter().any(|it| matches!(it, Report::TurnCompleted { .. })));

    fuzz(2_000, |fuzzer| {
        let (mut in_turn, mut calls, mut asks) = (false, HashSet::new(), HashSet::new());
        for report in reports(new_adapter(), fuzzer.messages(session), || fuzzer.one_in(12)) {
            let sent = Encoded::new(&super::bounds::fit(report.clone())).unwrap();
            serde_json::from_slice::<Report>(sent.as_bytes()).expect("the server reads it");
            match report {
                Report::TurnStarted => assert!(!std::mem::replace(&mut in_turn, true)),
                Report::TurnCompleted { .. } => assert!(std::mem::take(&mut in_turn)),
                Report::ToolCall(call) => assert!(calls.insert(call.call_id)),
                Report::ToolResult { call_id, .. } => assert!(calls.remove(&call_id)),
                Report::PermissionAsked { key, .. } | Report::Asked { key, .. } => {
                    assert!(asks.insert(key));
                }
                Report::PermissionWithdrawn { key } => assert!(asks.remove(&key)),
                _ => {}
            }
        }
        assert!(calls.is_empty(), "{calls:?} have no result");
    });
}

/// Up to the CLI's exit. Now and then a person steps in.
fn reports(
    mut adapter: impl Adapter,
    lines: Vec<Value>,
    mut steps_in: impl FnMut() -> bool,
) -> Vec<Report> {
    let mut journal = Journal::default();
    for line in lines {
        adapter.read(&line, &mut journal);
        if steps_in() {
            journal.take_ask("1").inspect(|it| adapter.answer(it, Behavior::Deny, Some("No.")));
            journal.take_ask("2").inspect(|it| adapter.reply(it, "Later."));
            adapter.interrupt();
        }
    }
    journal.cli_gone();
    let outputs = std::iter::from_fn(|| journal.backlog.pop());
    outputs
        .filter_map(|it| if let Output::Report(report) = it { Some(report) } else { None })
        .collect()
}
