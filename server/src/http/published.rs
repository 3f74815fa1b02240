//! The apps origin, which serves agents' published files and nothing else. It reads no cookie, and
//! every page on it gets an origin of its own that is nobody's.

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri, header},
    middleware::map_response,
    response::{IntoResponse, Redirect, Response},
};
use ongoing_control::{
    Control,
    apps::site::{self, Found, Published},
};
use url::Url;

use super::{compression, hosts, identity::Refusal};

/// Without `allow-same-origin`. A link that opens a tab leads to an ordinary page.
const POLICY: &str = "sandbox allow-scripts allow-forms allow-downloads allow-popups \
                      allow-popups-to-escape-sandbox";

const HEADERS: [(HeaderName, &str); 8] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // A page is foreign even to its own files.
    (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
    (header::ACCESS_CONTROL_ALLOW_HEADERS, "*"),
    (header::ACCESS_CONTROL_EXPOSE_HEADERS, "ETag"),
    // The address is all that keeps a page private.
    (header::REFERRER_POLICY, "no-referrer"),
    (HeaderName::from_static("x-robots-tag"), "noindex"),
    (header::CACHE_CONTROL, "no-cache"),
];

pub fn router(control: &Control) -> Router {
    Router::new()
        .fallback(serve)
        .with_state(control.clone())
        .layer(compression())
        .layer(map_response(isolate))
}

/// Sends the requests for the apps origin's host name there, when they come to the main address.
pub fn divert(main: Router, apps: Router, apps_url: &Url) -> Router {
    let authority = apps_url[url::Position::BeforeHost..url::Position::AfterPort].to_owned();
    hosts::divert(main, apps, move |host| host.eq_ignore_ascii_case(&authority))
}

async fn serve(
    State(control): State<Control>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    if !matches!(method, Method::GET | Method::HEAD) {
        let is_preflight = method == Method::OPTIONS;
        let status =
            if is_preflight { StatusCode::NO_CONTENT } else { StatusCode::METHOD_NOT_ALLOWED };
        return Ok((status, [(header::ALLOW, "GET, HEAD, OPTIONS")]).into_response());
    }
    Ok(match site::find(&control, uri.path()).await? {
        Some(Found::File(published)) => respond(&control, &published, &headers).await?,
        Some(Found::Folder) => {
            let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
            let path = uri.path().trim_start_matches('/');
            Redirect::temporary(&format!("/{path}/{query}")).into_response()
        }
        None => (StatusCode::NOT_FOUND, "Nothing is published here.\n").into_response(),
    })
}

async fn respond(
    control: &Control,
    published: &Published,
    request: &HeaderMap,
) -> Result<Response, Refusal> {
    let file = &published.file;
    // Weak, because one tag stands for every encoding.
    let tag = [(header::ETAG, format!("W/\"{}\"", file.hash))];
    let known = request.get(header::IF_NONE_MATCH).and_then(|tags| tags.to_str().ok());
    if known.is_some_and(|tags| tags.contains(&file.hash)) {
        return Ok((StatusCode::NOT_MODIFIED, tag).into_response());
    }
    let media_type = mime_guess::from_path(&file.path).first_or_octet_stream();
    let charset = if media_type.type_() == "text" { "; charset=utf-8" } else { "" };
    let about = [
        (header::CONTENT_TYPE, format!("{media_type}{charset}")),
        (header::CONTENT_LENGTH, file.size.to_string()),
    ];
    Ok((tag, about, published.content(control).await?).into_response())
}

async fn isolate(mut response: Response) -> Response {
    response
        .headers_mut()
        .extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
