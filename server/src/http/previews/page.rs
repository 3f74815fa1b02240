//! The platform's own pages on a preview's host name.

use axum::{
    http::{HeaderName, HeaderValue, StatusCode, header},
    response::{Html, IntoResponse, Response},
};
use leptos::prelude::*;
use ongoing_types::{ApiError, ErrorCode};

const HEADERS: [(HeaderName, &str); 4] = [
    (header::CACHE_CONTROL, "no-store"),
    (header::CONTENT_SECURITY_POLICY, "default-src 'none'; style-src 'unsafe-inline'"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
];

const STYLE: &str = concat!(
    include_str!("../../../../style/00-tokens.css"),
    "body { display: grid; place-items: center; min-height: 100vh; margin: 0; \
       background: var(--page); color: var(--muted); font: 14px/1.5 var(--sans); text-align: center }\
     main { max-width: 26rem; padding: 24px } h1 { color: var(--text); font-size: 1rem }\
     a { color: var(--accent) }"
);

pub fn blank() -> Response {
    document("Preview".to_owned(), ().into_any())
}

/// What may pass is tried again by itself. `link` is a label and a URL.
pub fn refusal(error: &ApiError, link: Option<(&str, &str)>, may_reload: bool) -> Response {
    let (title, advice) = error.message.split_once(". ").unwrap_or((&error.message, ""));
    let link = link.map(|(label, url)| view! { <a href=url.to_owned()>{label.to_owned()}</a> });
    let content = view! { <h1>{title.to_owned()}</h1> <p>{advice.to_owned()}</p> {link} };
    let mut response = document(title.to_owned(), content.into_any());
    *response.status_mut() = StatusCode::from_u16(error.code.status()).unwrap_or_default();
    if may_reload && error.code == ErrorCode::Unavailable {
        response.headers_mut().insert(header::REFRESH, HeaderValue::from(2));
    }
    response
}

fn document(title: String, content: AnyView) -> Response {
    let page = view! {
        <html lang="en">
            <head>
                <meta name="viewport" content="width=device-width" />
                <title>{title}</title>
                <style inner_html=STYLE></style>
            </head>
            <body><main>{content}</main></body>
        </html>
    };
    (HEADERS, Html(format!("<!DOCTYPE html>{}", page.to_html()))).into_response()
}
