//! Commands that call an app, for a POSIX shell. An agent wrote the manifest, so whatever comes from
//! it is quoted.

use ongoing_types::{AppEndpoint, TriggerType};
use serde_json::{Value, json};

const JSON: &str = "-H 'Content-Type: application/json'";

/// Turns the first step's answer into curl's options for the second.
const GRANT_AS_OPTIONS: &str = r#""url \(.url | @json)", (.fields | to_entries[] | "form-string \(.key + "=" + .value | @json)")"#;

pub fn fire(endpoint: &AppEndpoint, token: Option<&str>) -> String {
    let token = token.unwrap_or("YOUR_TOKEN");
    match endpoint.kind {
        TriggerType::Upload => upload(&endpoint.url, token),
        _ => hook(&endpoint.url, token, endpoint.schema.as_deref()),
    }
}

pub fn by_hand(url: &str) -> String {
    format!("curl -X POST {} \\\n  -H 'Authorization: Bearer YOUR_API_KEY'", quote(url))
}

fn hook(url: &str, token: &str, schema: Option<&str>) -> String {
    let schema = schema.and_then(|schema| serde_json::from_str(schema).ok());
    let payload = schema.as_ref().map_or(json!({}), example).to_string();
    let [url, header, payload] =
        [url, &format!("X-Outgate-Hook-Token: {token}"), &payload].map(quote);
    format!("curl {url} \\\n  -H {header} \\\n  {JSON} \\\n  -d {payload}")
}

fn upload(url: &str, token: &str) -> String {
    let url = quote(&format!("{url}?api_key={token}"));
    [
        "FILE=data.csv",
        &format!("GRANT=$(curl -fsS {url} \\\n  {JSON} \\"),
        r#"  -d "$(jq -n --arg name "${FILE##*/}" '{filename: $name}')") &&"#,
        &format!(r#"printf %s "$GRANT" | jq -r {} |"#, quote(GRANT_AS_OPTIONS)),
        r#"  curl -sS -K - -F "file=@\"$FILE\"""#,
    ]
    .join("\n")
}

/// A payload with what the schema requires. It is a start, and may miss finer rules.
fn example(schema: &Value) -> Value {
    let given = [&schema["const"], &schema["examples"][0], &schema["default"], &schema["enum"][0]];
    if let Some(value) = given.into_iter().find(|value| !value.is_null()) {
        return value.clone();
    }
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let member = |name: &str| match &schema["properties"][name] {
        Value::Null => json!("text"),
        schema => example(schema),
    };
    match schema["type"].as_str().or(schema["type"][0].as_str()) {
        Some("string") => json!("text"),
        Some("number" | "integer") => schema.get("minimum").cloned().unwrap_or(json!(1)),
        Some("boolean") => json!(true),
        Some("array") => json!([example(&schema["items"])]),
        Some("null") => Value::Null,
        _ => required.map(|name| (name, member(name))).collect(),
    }
}

fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_shell_hands_curl_exactly_what_the_manifest_said() {
        let name = "it's \"$(echo no)\" `echo no` \\ !! \n;";
        let schema = json!({ "required": [name] }).to_string();
        let command = hook("http://example.com/a?b&c", "oghk_1", Some(&schema));
        let script = format!("curl() {{ printf '%s\\n' \"$@\"; }}\n{command}");
        let printed = Command::new("sh").args(["-c", &script]).output().unwrap().stdout;
        let words: Vec<_> = str::from_utf8(&printed).unwrap().lines().collect();
        assert_eq!(words[..3], ["http://example.com/a?b&c", "-H", "X-Outgate-Hook-Token: oghk_1"]);
        assert_eq!(words[5..], ["-d", &json!({ name: "text" }).to_string()]);
    }

    #[test]
    fn an_example_has_what_the_schema_requires() {
        let schema = json!({
            "required": ["id", "size", "tags", "note"],
            "properties": {
                "id": { "type": ["integer", "null"], "minimum": 10 },
                "size": { "enum": ["small", "large"] },
                "tags": { "type": "array", "items": { "type": "boolean" } },
                "optional": { "type": "string" },
            },
        });
        let expected = json!({ "id": 10, "size": "small", "tags": [true], "note": "text" });
        assert_eq!(example(&schema), expected);
    }
}
