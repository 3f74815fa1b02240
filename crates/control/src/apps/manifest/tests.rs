use ongoing_fuzz::fuzz;
use ongoing_types::Timestamp;
use serde_json::json;

use super::*;
use crate::{Result, apps::limits::Limits};

const WHOLE: &str = r#"version = 1
name = "watch"
instruction = """
Fetch the lists.
Publish the café's page.
"""

[[triggers]]
type = "cron"
cron = "30 6 * * 1-5"
timezone = "europe/berlin"

[[triggers]]
type = "webhook"
name = "changed"
schema = '{"type":"object","required":["supplier"]}'

[[triggers]]
type = "upload"
name = "lists"
mode = "ingest"
max_bytes = 5000

[assets]
base_dir = "apps/prices"
main = "index.html"
files = ["index.html", "./data/prices.json"]

[kv]
feeds = ["https://Feeds.Example.com/a.csv", "plain words"]
since = 2030-01-01

[secrets]
keys = ["TOKEN"]

[email]
purpose = "Price moves"

[network]
hosts = ["example.com"]
"#;

fn parse(bytes: impl AsRef<[u8]>) -> Result<Manifest> {
    read("app.toml", bytes.as_ref(), &Limits::default(), Timestamp(1_893_456_000_000))
}

#[test]
fn defaults_are_filled_in() {
    let manifest = parse(WHOLE).unwrap();
    assert_eq!(manifest.schedules[0].timezone, "Europe/Berlin");
    assert_eq!(manifest.hosts, ["example.com", "feeds.example.com"]);
    assert_eq!(manifest.kv["since"], "2030-01-01");
    assert_eq!(manifest.assets.as_ref().unwrap().files, ["index.html", "data/prices.json"]);
    let [hook, upload] = &manifest.endpoints[..] else { panic!("two endpoints") };
    assert_eq!((hook.mode, hook.dir.as_str()), (TriggerMode::Run, "ingest/changed"));
    assert_eq!(upload.dir.as_str(), "uploads/lists");
}

#[test]
fn a_file_reads_alike_however_it_was_saved() {
    let (text, clean) = (WHOLE, parse(WHOLE).unwrap());
    let windows = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
    let utf16 = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
    let indented = text.replace("\nname", "\n\tname").replace("]\n", "]  # A note\n");
    for saved in [windows.into_bytes(), utf16, indented.into(), text.trim_end().into()] {
        assert_eq!(parse(saved).unwrap(), clean);
    }
    let latin1 = Vec::from_iter(text.chars().map(|c| c as u8));
    assert!(parse(latin1).unwrap_err().0.message.contains("line 5: This is not UTF-8"));
}

#[test]
fn a_mistake_gets_its_line_key_and_remedy() {
    for (right, wrong, line, key, remedy) in [
        ("version = 1", "version = 2", 1, "`version`", "version = 1"),
        ("name = \"watch\"", "", 1, "`name`", "Add a line like"),
        ("\"watch\"", "\"../watch\"", 2, "`name`", "letters, digits"),
        ("\"watch\"", "watch", 2, "name = watch", "key = \"value\""),
        ("type = \"cron\"", "type = \"timer\"", 9, "`triggers[0].type`", "`cron`"),
        ("30 6 * * 1-5", "0 30 6 * * *", 10, "`triggers[0].cron`", "five fields"),
        ("30 6 * * 1-5", "*/5 * * * *", 10, "`triggers[0].cron`", "15 minutes"),
        ("30 6 * * 1-5", "0 0 30 2 *", 10, "`triggers[0].cron`", "never fires"),
        ("europe/berlin", "Berlin", 11, "`triggers[0].timezone`", "Europe/Berlin"),
        ("timezone", "time_zone", 11, "`triggers[0].time_zone`", "`timezone`"),
        ("name = \"changed\"", "", 13, "`triggers[1].name`", "Add a line like"),
        ("\"type\":\"object\"", "\"type\":\"thing\"", 16, "`triggers[1].schema`", "Mend it"),
        ("\"type\":\"object\"", "\"$ref\":\"#\"", 16, "`triggers[1].schema`", "itself"),
        ("\"type\":\"object\"", "\"$ref\":\"other.json\"", 16, "`triggers[1].schema`", "pointer"),
        ("\"lists\"", "\"changed\"", 20, "`triggers[2].name`", "its own"),
        ("mode = \"ingest\"", "dir = \"../up\"", 21, "`triggers[2].dir`", "without `..`"),
        ("mode = \"ingest\"", "cron = \"0 0 * * *\"", 21, "`triggers[2].cron`", "Remove it"),
        ("5000", "\"5 MB\"", 22, "`triggers[2].max_bytes`", "expected"),
        ("main = \"index.html\"", "main = \"home.html\"", 26, "`assets.main`", "Add it"),
        ("./data/prices.json", "../../secret", 27, "`assets.files[1]`", "without `..`"),
        ("purpose = \"Price moves\"", "", 36, "`email.purpose`", "Add a line like"),
        ("[\"example.com\"]", "[\"https://example.com\"]", 40, "`network.hosts`", "like example"),
    ] {
        let message = parse(WHOLE.replacen(right, wrong, 1)).unwrap_err().0.message;
        for part in [&format!("app.toml, line {line}:"), key, remedy] {
            assert!(message.contains(part), "{part} is not in: {message}");
        }
    }
}

#[test]
fn a_mismatch_names_the_place_in_the_payload() {
    let schema = r##"{"properties":{"items":{"items":{"$ref":"#/$defs/n"}}},"$defs":{"n":{"type":"number"}}}"##;
    assert_eq!(payload_schema::Schema::new(schema).mismatch(&json!({ "items": [1] })), None);
    let mismatch =
        payload_schema::Schema::new(schema).mismatch(&json!({ "items": [1, "2"] })).unwrap();
    assert!(mismatch.starts_with("payload/items/1: "), "{mismatch}");
}

#[test]
fn a_damaged_manifest_is_refused_with_a_line_or_safe_to_keep() {
    let dateless = WHOLE.replace("2030-01-01", "1");
    let fields: Value = toml::from_str(&dateless).unwrap();
    let mut accepted = 0;
    fuzz(500, |fuzzer| {
        // TOML has no null, nor every number.
        let saved = toml::to_string(&fuzzer.json(&fields)).ok().filter(|_| !fuzzer.one_in(3));
        match parse(saved.map_or_else(|| fuzzer.bytes(WHOLE.as_bytes()), String::into_bytes)) {
            Ok(manifest) => {
                accepted += 1;
                let stored = serde_json::to_string(&manifest).unwrap();
                assert_eq!(
                    serde_json::from_str::<Manifest>(&stored).unwrap().terms(),
                    manifest.terms()
                );
                let files = manifest.assets.iter().flat_map(|it| &it.files).map(String::as_str);
                for path in files.chain(manifest.endpoints.iter().map(|it| it.dir.as_str())) {
                    assert!(
                        !path.starts_with('/') && path.split('/').all(|part| part != ".."),
                        "{path}"
                    );
                }
            }
            Err(error) => assert!(error.0.message.starts_with("app.toml, line "), "{error}"),
        }
    });
    assert!(accepted > 25, "the cases hardly get past the first check");
}
