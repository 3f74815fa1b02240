//! Finds the endpoints and the pages, so that a new one is timed as soon as it exists.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use serde_json::Value;

use super::{Fixture, Timing};

const ROUNDS: usize = 15;
/// A slow read gets fewer rounds, but at least three.
const TIME_FOR_EACH: Duration = Duration::from_millis(200);

/// Each GET that ends: as it is, and then with each of its filters in turn.
pub async fn endpoints(timing: &mut Timing, fixture: &Fixture) {
    let document = timing.client.get("openapi.json").await;
    for (template, methods) in document["paths"].as_object().expect("paths") {
        let Some(parameters) = parameters_of(&methods["get"]) else { continue };
        let value_of = |parameter: &Value| {
            let name = parameter["name"].as_str()?;
            let value = fixture.value(template, name).or_else(|| choice(&document, parameter))?;
            Some((name.to_owned(), value))
        };
        let (required, optional): (Vec<_>, Vec<_>) =
            parameters.iter().partition(|it| it["required"] == true);
        let what = template.trim_start_matches("/api/v1/");
        let Some(required) = required.into_iter().map(value_of).collect::<Option<Vec<_>>>() else {
            timing.left_out.insert(format!("`{what}`"));
            continue;
        };

        let mut path = format!("{template}?");
        for (name, value) in required {
            path = match path.replace(&format!("{{{name}}}"), &value) {
                filled if filled != path => filled,
                _ => format!("{path}{name}={value}&"),
            };
        }
        repeat(timing, &format!("`{what}`"), &path).await;
        for (name, value) in optional.into_iter().filter_map(value_of) {
            repeat(timing, &format!("`{what}?{name}=`"), &format!("{path}{name}={value}")).await;
        }
    }
}

/// Follows the links of the pages as the server renders them, except those to copies.
pub async fn pages(timing: &mut Timing, fixture: &Fixture) {
    let thread = format!("/threads/{}", fixture.chat.id);
    let mut waiting = vec!["/".to_owned(), "/settings".to_owned(), "/usage".to_owned(), thread];
    let mut seen = HashSet::<String>::from_iter(waiting.clone());
    while let Some(path) = waiting.pop() {
        let what = fixture.with_names(&path);
        if what.contains(['_', '.', '?']) || what.starts_with("/api/") {
            continue;
        }
        let page = repeat(timing, &format!("The page `{what}`"), &path).await.unwrap_or_default();
        let links = page.split("href=\"").skip(1).filter_map(|it| it.split(['"', '#']).next());
        let links = links.filter(|link| link.starts_with('/')).map(str::to_owned);
        waiting.extend(links.filter(|link| seen.insert(link.clone())));
    }
}

async fn repeat(timing: &mut Timing, what: &str, path: &str) -> Option<String> {
    let start = Instant::now();
    for round in 1..ROUNDS {
        if round > 2 && start.elapsed() > TIME_FOR_EACH {
            break;
        }
        timing.call(what, "GET", path, &Value::Null).await?;
    }
    timing.call(what, "GET", path, &Value::Null).await
}

/// `None` if there is no such operation, or it is a stream, which other sections measure.
fn parameters_of(operation: &Value) -> Option<Vec<Value>> {
    let content = operation["responses"]["200"]["content"].as_object()?;
    let parameters = operation["parameters"].as_array().cloned().unwrap_or_default();
    (!content.contains_key("text/event-stream")).then_some(parameters)
}

/// The last of the words that a parameter takes. Few rows have it, which makes the most work.
fn choice(document: &Value, parameter: &Value) -> Option<String> {
    fn last<'a>(document: &'a Value, schema: &'a Value) -> Option<&'a str> {
        if let Some(pointer) = schema["$ref"].as_str() {
            return last(document, document.pointer(&pointer[1..])?);
        }
        let lists = ["enum", "anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array());
        let within = lists.flatten().rev().find_map(|it| last(document, it));
        within.or(schema["const"].as_str()).or(schema.as_str())
    }
    match parameter["schema"]["type"].to_string().contains("boolean") {
        true => Some("true".to_owned()),
        false => last(document, &parameter["schema"]).map(str::to_owned),
    }
}
