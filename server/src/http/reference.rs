//! The API's reference: the OpenAPI document, and a page that shows it.

use std::collections::BTreeMap;

use axum::{Json, Router, http::header, response::Html, routing::get};
use leptos::prelude::*;
use ongoing_app::{
    api::rest::{PREFIX, openapi},
    prose,
};
use serde_json::Value;

use super::{files, gateway, streams, terminals, triggers};

const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; img-src 'self'; frame-ancestors 'none'";

const STYLE: &str =
    concat!(include_str!("../../../style/00-tokens.css"), include_str!("reference.css"));

pub fn router() -> Router {
    let page = async move || ([(header::CONTENT_SECURITY_POLICY, POLICY)], Html(page(&document())));
    Router::new()
        .route(&format!("{PREFIX}/openapi.json"), get(async move || Json(document())))
        .route("/api/docs", get(page))
}

fn document() -> Value {
    let others = [
        &streams::DESCRIPTIONS[..],
        &files::DESCRIPTIONS,
        &terminals::DESCRIPTIONS,
        &triggers::DESCRIPTIONS,
    ];
    let mut document = openapi::document(others.into_iter().flatten());
    triggers::complete(&mut document);
    gateway::describe(&mut document);
    document
}

fn page(document: &Value) -> String {
    let mut sections = BTreeMap::<_, Vec<_>>::new();
    let paths = entries(&document["paths"]).map(|(path, methods)| (path.as_str(), methods));
    for (path, methods) in paths.chain([("(your URL)", &document["webhooks"]["event"])]) {
        for (method, description) in entries(methods) {
            sections.entry(text(&description["tags"][0])).or_default().push(operation(
                method,
                path,
                description,
            ));
        }
    }
    let anchor = |tag: &str| tag.to_lowercase().replace(' ', "-");
    let contents: Vec<_> = (sections.keys().map(String::as_str).chain(["Types"]))
        .map(|tag| view! { <a href=format!("#{}", anchor(tag))>{tag.to_owned()}</a> })
        .collect();
    let sections = (sections.into_iter())
        .map(|(tag, operations)| view! { <h2 id=anchor(&tag)>{tag.clone()}</h2> {operations} });
    let types = entries(&document["components"]["schemas"]).map(|(name, schema)| {
        view! { <section id=name.clone()><h3>{name.clone()}</h3> {definition(schema)}</section> }
    });
    let page = view! {
        <!DOCTYPE html>
        <html lang="en">
            <head>
                <meta charset="utf-8" />
                <meta name="viewport" content="width=device-width, initial-scale=1" />
                <title>"Ongoing API"</title>
                <link rel="icon" href="/favicon.svg" />
                <style inner_html=STYLE></style>
            </head>
            <body>
                <nav><a href="/">"← Ongoing"</a> {contents}</nav>
                <main>
                    <h1>"Ongoing API"</h1>
                    <p>
                        {prose(&text(&document["info"]["description"]))}
                        " Every error is an "
                        <a href="#ErrorBody">"ErrorBody"</a>
                        ". This page shows the "
                        <a href=format!("{PREFIX}/openapi.json")>"OpenAPI document"</a>
                        "."
                    </p>
                    {sections.collect_view()}
                    <h2 id="types">"Types"</h2>
                    {types.collect_view()}
                </main>
            </body>
        </html>
    };
    page.to_html()
}

fn operation(method: &str, path: &str, description: &Value) -> AnyView {
    let body = entries(&description["requestBody"]["content"]);
    let body = body.map(|(_, content)| field("body", true, &content["schema"]));
    let parameters = items(&description["parameters"]).filter_map(|parameter| {
        let name = match (text(&parameter["name"]), parameter["in"].as_str()?) {
            (name, "query") => format!("?{name}"),
            // Nearly every POST takes this one.
            (name, "header") if name != "Idempotency-Key" => format!("{name}:"),
            _ => return None,
        };
        Some(field(&name, parameter["required"] == true, &parameter["schema"]))
    });
    let answers = entries(&description["responses"]).filter(|(status, _)| *status != "default");
    let answers = answers.map(|(status, answer)| {
        let content = entries(&answer["content"]).next();
        field(
            &format!("→ {status}"),
            true,
            content.map_or(&Value::Null, |(_, content)| &content["schema"]),
        )
    });
    view! {
        <section>
            <h3><b>{method.to_uppercase()}</b> " " {path.to_owned()}</h3>
            <p>{prose(&text(&description["description"]))}</p>
            <dl>{parameters.chain(body).chain(answers).collect_view()}</dl>
        </section>
    }
    .into_any()
}

fn definition(schema: &Value) -> AnyView {
    let fields = entries(&schema["properties"]).map(|(name, property)| {
        field(name, items(&schema["required"]).any(|required| required == name), property)
    });
    let variants = items(&schema["oneOf"]).map(|variant| view! { <li>{definition(variant)}</li> });
    let values = (schema.get("enum").or(schema.get("const")))
        .map(|_| view! { <p><code>{type_of(schema)}</code></p> });
    view! {
        <p>{prose(&text(&schema["description"]))}</p>
        {values}
        <dl>{fields.collect_view()}</dl>
        <ul>{variants.collect_view()}</ul>
    }
    .into_any()
}

fn field(name: &str, required: bool, schema: &Value) -> AnyView {
    view! {
        <dt><code>{name.to_owned()}</code> {(!required).then_some(view! { <small>" optional"</small> })}</dt>
        <dd><code>{type_of(schema)}</code> " " {prose(&text(&schema["description"]))}</dd>
    }
    .into_any()
}

fn type_of(schema: &Value) -> AnyView {
    let either = |choices: Vec<AnyView>| {
        let choices = choices.into_iter().enumerate();
        choices
            .map(|(index, choice)| ((index > 0).then_some(" | "), choice))
            .collect_view()
            .into_any()
    };
    if let Some(name) = schema["$ref"].as_str().and_then(|path| path.rsplit('/').next()) {
        view! { <a href=format!("#{name}")>{name.to_owned()}</a> }.into_any()
    } else if let Some(value) = schema.get("const") {
        value.to_string().into_any()
    } else if let Some(values) = schema.get("enum") {
        either(items(values).map(|value| value.to_string().into_any()).collect())
    } else if let Some(choices) = schema.get("anyOf").or(schema.get("oneOf")) {
        either(items(choices).map(type_of).collect())
    } else if let Some(item) = schema.get("items") {
        (type_of(item), "[]").into_any()
    } else if schema.get("properties").is_some() {
        let fields = entries(&schema["properties"])
            .map(|(name, it)| (format!("{name}: "), type_of(it), "; "));
        ("{ ", fields.collect_view(), "}").into_any()
    } else if schema["type"].is_array() {
        either(items(&schema["type"]).map(|name| text(name).into_any()).collect())
    } else {
        text(&schema["type"]).into_any()
    }
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
