//! The endpoints that carry a workspace's raw bytes, and the addresses of its pages.

use leptos_router::location::Url;
use ongoing_types::*;

use super::bindings::{File, Request, called_back};
use crate::{api::rest::PREFIX, browser, workspace::thread_path};

pub const CONTENT: &str = "files/content";

pub fn url(thread: &ThreadId, endpoint: &str, path: &str) -> String {
    format!("{PREFIX}/agents/threads/{thread}/{endpoint}?path={}", Url::escape(path))
}

pub fn image_url(thread: &ThreadId, path: &str) -> String {
    url(thread, CONTENT, path) + "&inline=true"
}

/// The page of a thread's tab, with one value in its query.
pub fn tab_path(thread: &ThreadId, tab: &str, name: &str, value: &str) -> String {
    format!("{}/{tab}?{name}={}", thread_path(thread), Url::escape(value))
}

pub async fn call(method: &str, url: String) -> Result<String, ApiError> {
    let request = Request::new();
    request.open(method, &url);
    send(&request, None).await
}

pub async fn send(request: &Request, body: Option<&File>) -> Result<String, ApiError> {
    called_back(&mut |done, _| {
        request.on_end(&done);
        request.send(body);
    })
    .await;
    if (200..300).contains(&request.status()) {
        return Ok(request.text());
    }
    let error = match crate::json::parse(&request.text()) {
        Ok(ErrorBody { error }) => error,
        Err(_) if request.status() == 413 => ErrorCode::FileTooLarge
            .because("The file is too large for the proxy in front of the server."),
        Err(_) => ErrorCode::Unavailable
            .because("The transfer broke off. Check your connection, then try again."),
    };
    browser::sign_in_if_needed(&error);
    Err(error)
}
