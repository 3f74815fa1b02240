//! Which parts of a request may change.

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::*;

#[test]
fn what_is_signed_encrypted_or_an_image_is_never_altered() {
    let token = github_token();
    let (thought, blob) = (format!("It is {token}"), format!("AAAA/{token}/AAAA"));
    let sealed = json!([
        { "type": "thinking", "thinking": thought, "signature": "c2ln" },
        { "signature": blob, "thinking": thought, "type": "thinking" },
        { "type": "redacted_thinking", "data": blob },
        { "type": "image", "source": { "type": "base64", "data": blob } },
        { "type": "reasoning", "summary": [{ "text": thought }], "encrypted_content": blob },
        { "type": "compaction", "encrypted_content": blob },
        { "type": "input_image", "image_url": format!("data:image/png;base64,{blob}") },
        { "image_url": { "url": format!("data:image/png;base64,{blob}") } },
    ]);
    let request =
        |input| json!({ "messages": [thought, { "content": sealed }, { "input": input }] });
    let sent = sent(Guardrails::default(), &request(sealed.clone()));
    assert_eq!(sent["messages"][1]["content"], sealed);
    // The same shapes in a tool's arguments are only data.
    assert!(!sent["messages"][2].to_string().contains(&token));
}

#[test]
fn a_greedy_pattern_breaks_neither_the_request_nor_its_arguments() {
    let arguments = json!({ "cmd": "echo \"a\\b\"\nls", "n": 1 }).to_string();
    let call =
        json!({ "type": "function_call", "call_id": "c1", "name": "sh", "arguments": arguments });
    let request = json!({ "model": "m", "input": [call], "tools": [{ "required": ["cmd"] }] });
    let screened = screen(with_pattern("(?s).+", GuardrailAction::Mask), &request.to_string());
    let mut sent: Value = serde_json::from_slice(&screened.body).unwrap();
    let masked = std::mem::replace(&mut sent["input"][0]["arguments"], arguments.clone().into());
    assert_eq!(sent, request);
    let masked = masked.as_str().unwrap();
    assert!(serde_json::from_str::<Value>(masked).is_ok() && !masked.contains("echo"));
    assert_eq!(screened.restorer.in_text(masked, true), Some(arguments));
}

#[test]
fn no_spelling_of_json_hides_a_value() {
    let token = github_token();
    for spelt in [
        token.replace('g', "\\u0067"),
        format!("\\ud83d {token}"),
        escape(SECRET).replace('/', "\\/"),
        escape(SECRET).replace('ä', "\\u00e4"),
        escape(&escape(SECRET)),
    ] {
        let screened = screen(Guardrails::default(), &format!(r#"{{"system": "{spelt}"}}"#));
        let sent = serde_json::from_slice::<Value>(&screened.body).unwrap().to_string();
        assert!(!sent.contains(&token[4..]) && !sent.contains("0192837465"), "{sent}");
    }
}

#[test]
fn a_masked_value_is_followed_but_only_from_there_on() {
    let turns = ["pw hunter2", "postgres://app:hunter2@db", "PGPASSWORD=hunter2 psql"];
    let sent = sent(Guardrails::default(), &json!({ "messages": turns, "system": turns[0] }));
    let placeholder = &sent["messages"][1].as_str().unwrap()["postgres://app:".len()..];
    let placeholder = placeholder.trim_end_matches("@db");
    assert_eq!(sent["messages"][2], turns[2].replace("hunter2", placeholder));
    assert_eq!([&sent["messages"][0], &sent["system"]], [turns[0]; 2]);
}

#[test]
fn the_strictest_action_wins_and_a_blocked_value_never_returns() {
    let request = json!([github_token()]).to_string();
    let screened = screen(with_pattern(&RUN[4..12], GuardrailAction::Block), &request);
    let sent = str::from_utf8(&screened.body).unwrap();
    assert!(sent.starts_with("[\"BLOCKED_TEXT_") && !sent.contains(&RUN[20..30]), "{sent}");
    assert_eq!(screened.restorer.in_text(sent, true), None);

    let logged = Guardrails { credentials: GuardrailAction::Log, ..Guardrails::default() };
    let screened = screen(logged, &request);
    assert_eq!((&*screened.body, screened.sightings.len()), (request.as_bytes(), 1));
}

fn turn() -> impl Strategy<Value = String> {
    let words = vec![
        github_token(),
        private_key(),
        key_lines()[0].clone(),
        SECRET.to_owned(),
        "hunter2".to_owned(),
        "hunter22".to_owned(),
        "a://u:hunter2@h".to_owned(),
        "a://u:hunter22@h".to_owned(),
    ];
    vec(prop_oneof!["[a\"\\\\\n é]{0,4}", proptest::sample::select(words)], 0..4)
        .prop_map(|words| words.join(" "))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_request_without_a_finding_passes_byte_for_byte(
        strings in vec(r#"([a-z :/{}é😀]|sk-|ghp_|://|\\[nt"\\/]|\\u00e9|\\ud83d){0,12}"#, 0..6),
        space in "[ \n]{0,2}",
    ) {
        let items = strings.iter().map(|it| format!(r#"{{"z"{space}:{space}"{it}", "a": 1.50}}"#));
        let request = format!(r#"{{"messages":[{}]{space}}}"#, Vec::from_iter(items).join(","));
        prop_assert_eq!(screen(with_personal_data(), &request).body, request);
    }

    #[test]
    fn a_later_turn_changes_no_byte_of_the_earlier_ones(turns in vec(turn(), 1..6)) {
        let sent = |turns| screen(Guardrails::default(), &json!({ "input": turns }).to_string()).body;
        let (before, after) = (sent(&turns[..turns.len() - 1]), sent(&turns[..]));
        let open = before.strip_suffix(b"]}").unwrap();
        prop_assert!(after.starts_with(open));
    }

    #[test]
    fn the_quick_look_misses_nothing(text in turn()) {
        let request = json!({ "input": [text, { "arguments": json!({ "a": text }).to_string() }] });
        let thorough = sent(with_pattern("never", GuardrailAction::Log), &request);
        prop_assert_eq!(sent(Guardrails::default(), &request), thorough);
    }

    #[test]
    fn broken_json_is_passed_on_without_a_fault(body in r#"([\[\]{}":,\\ ]|"arguments":"\{|"type"|\\u|a){0,30}"#) {
        prop_assert_eq!(screen(with_personal_data(), &body).body, body);
    }
}
