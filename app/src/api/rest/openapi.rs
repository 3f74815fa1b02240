//! The OpenAPI document, derived from the same declarations and types that serve the requests.

use http::Method;
use ongoing_types::ErrorBody;
use schemars::{Schema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value, json};

use super::PREFIX;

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
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Ongoing", "version": env!("CARGO_PKG_VERSION") },
        "security": [{ "apiKey": [] }],
        "paths": paths,
        "components": {
            "securitySchemes": { "apiKey": { "type": "http", "scheme": "bearer" } },
            "schemas": schemas.take_definitions(true),
        },
    })
}

fn describe(operation: &Description, schemas: &mut SchemaGenerator) -> Value {
    let content = |media_type: &str, schema: Schema| json!({ media_type: { "schema": schema } });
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
        let content = content(media_type, body(schemas));
        description["requestBody"] = json!({ "required": true, "content": content });
    }
    if operation.public {
        description["security"] = json!([]);
    } else if operation.method == Method::POST {
        let schema = json!({
            "type": "string",
            "description": "Repeating a request with the same key gives the first answer again.",
        });
        parameters.push(parameter("Idempotency-Key", "header", false, &schema));
    }
    description["parameters"] = parameters.into();
    description
}

/// A query's fields, as parameters.
fn fields(query: SchemaOf) -> Vec<Value> {
    let inline = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let query = query(&mut inline.into_generator()).to_value();
    let required = query["required"].as_array().cloned().unwrap_or_default();
    (query["properties"].as_object().into_iter().flatten())
        .map(|(name, schema)| parameter(name, "query", required.contains(&json!(name)), schema))
        .collect()
}

fn parameter(name: &str, place: &str, required: bool, schema: &Value) -> Value {
    json!({ "name": name, "in": place, "required": required, "schema": schema })
}
