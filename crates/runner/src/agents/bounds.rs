//! Keeps whatever a CLI prints within what the link carries.

use ongoing_link::protocol::{MAX_MESSAGE_BYTES, Report};
use serde_json::Value;

/// A block of text. It fits a message even if every character has to be escaped.
pub const TEXT_BYTES: usize = MAX_MESSAGE_BYTES / 8;

/// Leaves room for the frame, and for what the server adds to make an event.
const REPORT_BYTES: usize = MAX_MESSAGE_BYTES / 8 * 7;

/// Shortens a report's longest strings and lists until it fits. It keeps its kind wherever that is
/// possible, since the server may be waiting for it, as for the end of a turn.
pub fn fit(report: Report) -> Report {
    if serde_json::to_vec(&report).is_ok_and(|json| json.len() <= REPORT_BYTES) {
        return report;
    }
    let mut value = serde_json::to_value(&report).unwrap_or_default();
    let mut limit = TEXT_BYTES;
    while value.to_string().len() > REPORT_BYTES && limit >= 256 {
        shrink(&mut value, limit);
        limit /= 4;
    }
    let fitted =
        (value.to_string().len() <= REPORT_BYTES).then(|| serde_json::from_value(value).ok());
    fitted.flatten().unwrap_or_else(|| Report::Notice("A step was too large to show.".into()))
}

/// Keeps both ends of a text that is longer than `limit`, which must leave room for the gap's note.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.into();
    }
    let each = (limit - gap(text.len()).len()) / 2;
    let (head, tail) = (head(text, each), tail(text, each));
    format!("{head}{}{tail}", gap(text.len() - head.len() - tail.len()))
}

pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

pub fn gap(bytes: usize) -> String {
    format!("\n… {bytes} bytes left out …\n")
}

fn shrink(value: &mut Value, limit: usize) {
    match value {
        Value::String(text) => *text = shorten(text, limit),
        Value::Array(items) => {
            items.truncate(limit);
            items.iter_mut().for_each(|item| shrink(item, limit));
        }
        Value::Object(fields) => fields.values_mut().for_each(|field| shrink(field, limit)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use ongoing_types::{Action, ToolCall};
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn shortening_keeps_both_ends_within_the_limit(text in "\\PC{0,200}", limit in 64..300_usize) {
            let short = shorten(&text, limit);
            prop_assert!(short.len() <= limit);
            prop_assert!(short.starts_with(head(&text, 8)) && short.ends_with(tail(&text, 8)));
            prop_assert_eq!(short == text, text.len() <= limit);
        }
    }

    #[test]
    fn a_huge_call_is_still_that_call() {
        let huge = "\u{1}".repeat(MAX_MESSAGE_BYTES / 6);
        let report = fit(Report::ToolCall(ToolCall {
            call_id: "call".into(),
            tool: "Bash".into(),
            input: json!({ "command": huge }),
            action: Action::Command { command: huge },
            parent_id: None,
        }));
        assert!(serde_json::to_vec(&report).unwrap().len() <= REPORT_BYTES);
        assert!(matches!(report, Report::ToolCall(call) if call.call_id == "call"));
    }
}
