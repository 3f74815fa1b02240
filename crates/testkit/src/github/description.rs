//! GitHub's published OpenAPI description, against which every request and answer is checked.

use std::{collections::HashMap, fs, sync::LazyLock};

use serde_json::{Map, Value, json};

static DOCUMENT: LazyLock<Value> = LazyLock::new(|| {
    let path =
        std::env::var("OG_GITHUB_OPENAPI").expect("OG_GITHUB_OPENAPI, which `scripts/env` sets");
    serde_json::from_slice(&fs::read(path).expect("GitHub's description")).expect("JSON")
});

pub struct Operation {
    /// Such as `pulls/create`.
    pub id: &'static str,
    /// The values of the path's parameters, in order.
    pub params: Vec<String>,
    description: &'static Value,
}

/// Reads the description now, so that no request has to wait for that.
pub fn load() {
    LazyLock::force(&DOCUMENT);
}

impl Operation {
    pub fn find(method: &str, path: &str) -> Result<Self, String> {
        let fit = |(template, methods): (&String, &'static Value)| {
            let description = methods.get(method.to_lowercase())?;
            let pairs = || template.split('/').zip(path.split('/'));
            let fits = template.split('/').count() == path.split('/').count()
                && pairs().all(|(wanted, given)| wanted.starts_with('{') || wanted == given);
            let params = pairs().filter(|(wanted, _)| wanted.starts_with('{'));
            let params = params.map(|(_, given)| given.to_owned()).collect();
            fits.then_some(Self { id: description["operationId"].as_str()?, params, description })
        };
        let paths = DOCUMENT["paths"].as_object().into_iter().flatten();
        paths.filter_map(fit).min_by_key(|it| it.params.len()).ok_or("no such operation".to_owned())
    }

    pub fn check_request(
        &self,
        query: &HashMap<String, String>,
        body: &Value,
    ) -> Result<(), String> {
        let parameters =
            self.description["parameters"].as_array().into_iter().flatten().map(resolve);
        let parameters = parameters.filter(|it| it["in"] == "query");
        let properties = parameters.map(|it| (text(&it["name"]), it["schema"].clone()));
        let typed =
            |value: &String| value.parse::<u64>().map_or_else(|_| json!(value), Value::from);
        let query = query.iter().map(|(name, value)| (name.clone(), typed(value)));
        check(&strict(&json!({ "properties": Map::from_iter(properties) })), &query.collect())?;

        let wanted = &self.description["requestBody"];
        match (schema_of(wanted), body) {
            (_, Value::Null) if wanted["required"] != true => Ok(()),
            (Some(schema), body) => check(&schema, body),
            (None, _) => Err("it takes no body".to_owned()),
        }
    }

    /// Adds the required fields that `answer` leaves out, and checks the whole.
    pub fn complete(&self, status: u16, answer: Value) -> Result<Value, String> {
        let described = self.description["responses"].get(status.to_string());
        // The description leaves most refusals of credentials unsaid.
        let basic = matches!(status, 401 | 403 | 404)
            .then(|| &DOCUMENT["components"]["responses"]["not_found"]);
        let schema =
            described.or(basic).and_then(schema_of).ok_or(format!("it never answers {status}"))?;
        let answer = fill(&schema, Some(answer));
        check(&schema, &answer).map(|()| answer)
    }
}

fn check(schema: &Value, value: &Value) -> Result<(), String> {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:schema", schema.clone()).map_err(|error| error.to_string())?;
    let index =
        compiler.compile("urn:schema", &mut schemas).map_err(|error| format!("{error:#}"))?;
    schemas.validate(value, index).map_err(|error| format!("{error:#}"))
}

fn schema_of(message: &Value) -> Option<Value> {
    resolve(message)["content"]["application/json"].get("schema").map(strict)
}

fn resolve(node: &Value) -> &Value {
    let target = node["$ref"].as_str().and_then(|pointer| DOCUMENT.pointer(&pointer[1..]));
    target.map_or(node, resolve)
}

/// An OpenAPI schema as a self-contained JSON Schema that also refuses fields it does not name.
fn strict(schema: &Value) -> Value {
    let schema = resolve(schema);
    let parts = Vec::from_iter(schema["allOf"].as_array().into_iter().flatten().map(strict));
    let (mut properties, mut required, mut result) = (Map::new(), Vec::new(), json!({}));
    // A part that may be null is still an object when it is merged.
    for part in parts.iter().map(|part| part["anyOf"].get(0).unwrap_or(part)).chain([schema]) {
        for key in ["type", "enum"] {
            if let Some(value) = part.get(key) {
                result[key] = value.clone();
            }
        }
        required.extend(part["required"].as_array().into_iter().flatten().map(text));
        properties.extend(part["properties"].as_object().cloned().unwrap_or_default());
    }
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        properties[name] = strict(property);
    }
    if schema.get("properties").is_some() || !properties.is_empty() {
        required.sort();
        required.dedup();
        result["additionalProperties"] = schema.get("additionalProperties").is_some().into();
        (result["properties"], result["required"]) = (properties.into(), required.into());
    }
    if let Some(items) = schema.get("items") {
        result["items"] = strict(items);
    }
    if let Some(choices) = schema["oneOf"].as_array().or(schema["anyOf"].as_array()) {
        result["anyOf"] = choices.iter().map(strict).collect();
    }
    match schema["nullable"] == true {
        true => json!({ "anyOf": [result, { "type": "null" }] }),
        false => result,
    }
}

fn fill(schema: &Value, given: Option<Value>) -> Value {
    if let Some(first) = schema["anyOf"].get(0) {
        return fill(first, given);
    }
    let value = given.or(schema["enum"].get(0).cloned());
    match value.unwrap_or_else(|| blank(schema)) {
        Value::Array(items) => {
            items.into_iter().map(|it| fill(&schema["items"], Some(it))).collect()
        }
        Value::Object(mut fields) => {
            let is_required = |name: &String| {
                schema["required"].as_array().is_some_and(|all| all.contains(&json!(name)))
            };
            for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                let given = fields.remove(name);
                if given.is_some() || is_required(name) {
                    fields.insert(name.clone(), fill(property, given));
                }
            }
            fields.into()
        }
        plain => plain,
    }
}

fn blank(schema: &Value) -> Value {
    match schema["type"].as_str() {
        Some("string") => json!(""),
        Some("integer" | "number") => json!(0),
        Some("boolean") => json!(false),
        Some("array") => json!([]),
        _ => json!({}),
    }
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_github_would_not_take_or_say_is_refused() {
        let create = Operation::find("POST", "/repos/acme/shop/pulls").unwrap();
        let request = |body| create.check_request(&HashMap::new(), &body);
        assert_eq!(request(json!({ "head": "a", "base": "b" })), Ok(()));
        assert!(request(json!({ "head": "a" })).is_err());
        assert!(request(json!({ "head": "a", "base": "b", "colour": "red" })).is_err());
        create.complete(201, json!({ "number": 1 })).unwrap();
        assert!(create.complete(201, json!({ "number": "one" })).is_err());
        assert!(create.complete(201, json!({ "link": "" })).is_err());
        assert!(Operation::find("GET", "/repos/acme/shop/nothing").is_err());
    }
}
