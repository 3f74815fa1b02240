//! The OpenAPI document, derived from the same declarations and types that serve the requests.

use http::Method;
use ongoing_types::{ErrorBody, Event, StreamRequest, TerminalRequest, limits};
use schemars::{Schema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value, json};

use super::PREFIX;

const CONVENTIONS: &str = "Send an API key as `Authorization: Bearer ogk_…`. A list has `items`, \
    and a `nextCursor` to pass as `cursor`. An unknown field is an error, and another \
    organization's resource answers 404.";

pub struct Description {
    pub tag: &'static str,
    pub name: &'static str,
    pub doc: &'static str,
    pub method: Method,
    /// Below the API's prefix.
    pub path: &'static str,
    pub status: u16,
    /// Whether it may be called without signing in.
    pub public: bool,
    /// The query or the body, if it takes one. With two, they are the query and a body of raw bytes.
    pub input: &'static [SchemaOf],
    pub output: Output,
}

inventory::collect!(Description);

pub type SchemaOf = fn(&mut SchemaGenerator) -> Schema;

pub enum Output {
    Json(SchemaOf),
    /// A stream or a download, with its media type and the schema of its messages.
    Other(&'static str, SchemaOf),
}

/// Describes the server functions, and the `others` that the server mounts itself.
pub fn document(others: impl IntoIterator<Item = &'static Description>) -> Value {
    let mut schemas = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into())
        .into_generator();
    let mut paths = json!({});
    for operation in inventory::iter::<Description>.into_iter().chain(others) {
        let method = operation.method.as_str().to_lowercase();
        paths[format!("{PREFIX}/{}", operation.path)][method] = describe(operation, &mut schemas);
    }
    // OpenAPI has no place for what a client sends over a WebSocket.
    schemas.subschema_for::<StreamRequest>();
    schemas.subschema_for::<TerminalRequest>();
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Ongoing",
            "version": env!("CARGO_PKG_VERSION"),
            "description": CONVENTIONS,
        },
        "security": [{ "apiKey": [] }],
        "paths": paths,
        "webhooks": { "event": { "post": delivery(&mut schemas) } },
        "components": {
            "securitySchemes": { "apiKey": { "type": "http", "scheme": "bearer" } },
            "schemas": schemas.take_definitions(true),
        },
    })
}

fn describe(operation: &Description, schemas: &mut SchemaGenerator) -> Value {
    let mut parameters: Vec<_> = (operation.path.split('/'))
        .filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'))
        .map(|name| parameter(name, "path", true, &json!({ "type": "string" })))
        .collect();
    let mut success = json!({ "description": "Success" });
    match operation.output {
        _ if operation.status == 204 => {}
        Output::Json(schema) => success["content"] = content("application/json", schema(schemas)),
        Output::Other(media_type, schema) => {
            success["content"] = content(media_type, schema(schemas))
        }
    }
    let mut description = json!({
        "tags": [operation.tag],
        "operationId": operation.name,
        "description": operation.doc.trim(),
        "responses": {
            operation.status.to_string(): success,
            "default": {
                "description": "An error, with its cause and remedy",
                "content": content("application/json", schemas.subschema_for::<ErrorBody>()),
            },
        },
    });
    let has_no_body = matches!(operation.method, Method::GET | Method::DELETE);
    let (query, body) = match operation.input {
        [query, bytes] => (Some(query), Some(("application/octet-stream", bytes))),
        input if has_no_body => (input.first(), None),
        input => (None, input.first().map(|body| ("application/json", body))),
    };
    parameters.extend(query.into_iter().flat_map(|query| fields(*query)));
    if let Some((media_type, body)) = body {
        // No body is read as an empty object, or as an empty file.
        let required = ["required", "oneOf"].iter().any(|it| inlined(*body).get(it).is_some());
        let content = content(media_type, body(schemas));
        description["requestBody"] = json!({ "required": required, "content": content });
    }
    if let Output::Other("text/event-stream", _) = operation.output
        && operation.method == Method::GET
    {
        let about = "The `seq` of the last event that was read. It wins over `since`.";
        let schema = json!({ "type": "string", "pattern": "^[0-9]+$", "description": about });
        parameters.push(parameter("Last-Event-ID", "header", false, &schema));
    }
    if operation.public {
        description["security"] = json!([]);
    } else if operation.method == Method::POST {
        let schema = json!({
            "type": "string",
            "minLength": 1,
            "maxLength": 255,
            "description": "Repeating a request with the same key gives the first answer again.",
        });
        parameters.push(parameter("Idempotency-Key", "header", false, &schema));
    }
    description["parameters"] = parameters.into();
    description
}

/// The request that a subscription's URL gets.
fn delivery(schemas: &mut SchemaGenerator) -> Value {
    let headers = [
        ("webhook-id", "The delivery's id, which is the same for each attempt."),
        ("webhook-timestamp", "The attempt's time, in seconds since 1970."),
        ("webhook-signature", "`v1,…`, or two of them with a space between."),
    ];
    let header = |(name, about)| {
        parameter(name, "header", true, &json!({ "type": "string", "description": about }))
    };
    json!({
        "tags": ["Webhooks"],
        "description": "What a subscription's URL gets for each event, signed to the Standard \
            Webhooks specification. Without a 2xx in 15 seconds it is tried again, for a day.",
        "security": [],
        "parameters": headers.map(header),
        "requestBody": {
            "required": true,
            "content": content("application/json", schemas.subschema_for::<Event>()),
        },
        "responses": {
            "2XX": { "description": "It is delivered" },
            "410": { "description": "Pauses the subscription" },
        },
    })
}

/// A query's fields, as parameters.
fn fields(query: SchemaOf) -> Vec<Value> {
    let query = inlined(query);
    let required = query["required"].as_array().cloned().unwrap_or_default();
    let field = |(name, schema): (&String, &Value)| {
        let mut schema = schema.clone();
        forbid_null(&mut schema);
        if name == "limit" && query["properties"].get("cursor").is_some() {
            schema["minimum"] = json!(limits::PAGE_ITEMS.start());
            schema["maximum"] = json!(limits::PAGE_ITEMS.end());
        }
        parameter(name, "query", required.contains(&json!(name)), &schema)
    };
    query["properties"].as_object().into_iter().flatten().map(field).collect()
}

/// A query can leave a field out, but has no way to say null.
fn forbid_null(schema: &mut Value) {
    let is_null = |it: &Value| it.is_null() || it == "null" || it["type"] == "null";
    for keyword in ["type", "enum", "anyOf"] {
        if let Some(Value::Array(choices)) = schema.get_mut(keyword) {
            choices.retain(|choice| !is_null(choice));
            if let ("type", [only]) = (keyword, &choices[..]) {
                schema[keyword] = only.clone();
            }
        }
    }
}

fn inlined(schema: SchemaOf) -> Value {
    let inline = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    schema(&mut inline.into_generator()).to_value()
}

fn content(media_type: &str, schema: Schema) -> Value {
    json!({ media_type: { "schema": schema } })
}

fn parameter(name: &str, place: &str, required: bool, schema: &Value) -> Value {
    json!({ "name": name, "in": place, "required": required, "schema": schema })
}
