//! Puts an issuer's answer with tokens into the form of RFC 6749, the only one that `oauth2` reads.

use axum::http::{StatusCode, header};
use oauth2::HttpResponse;
use serde_json::{Map, Value};

pub fn standardize(mut answer: HttpResponse) -> HttpResponse {
    let Ok(mut fields) = serde_json::from_slice::<Map<_, _>>(answer.body()) else { return answer };
    // GitHub refuses with 200.
    if fields.get("error").is_some_and(Value::is_string) {
        *answer.status_mut() = StatusCode::BAD_REQUEST;
    }
    // Microsoft sends this as text.
    if let Some(life) = fields.get_mut("expires_in") {
        let seconds = life.as_f64().or_else(|| life.as_str()?.parse().ok());
        *life = seconds.map(|seconds| seconds as u64).into();
    }
    // Neither is used, and issuers leave out the one and make a list of the other.
    fields.insert("token_type".into(), "bearer".into());
    fields.remove("scope");
    answer.headers_mut().remove(header::CONTENT_TYPE);
    answer.map(|_| Value::Object(fields).to_string().into_bytes())
}
