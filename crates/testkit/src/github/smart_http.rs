//! Git over HTTP, by git's own CGI program, for installation tokens that cover the repository.

use std::{process::Stdio, sync::Arc};

use axum::{
    body::Bytes,
    extract::State,
    http::{HeaderMap, Method, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use data_encoding::BASE64;
use tokio::{io::AsyncWriteExt, process::Command};

use super::Shared;

pub async fn serve(
    State(github): State<Arc<Shared>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let [_, owner, name, rest] = Vec::from_iter(uri.path().splitn(4, '/'))[..] else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let repository = format!("{owner}/{}", name.trim_end_matches(".git"));
    let login = BASE64.decode(header("authorization").trim_start_matches("Basic ").as_bytes());
    let login = String::from_utf8(login.unwrap_or_default()).unwrap_or_default();
    let token =
        login.strip_prefix("x-access-token:").and_then(|it| github.records().live_token(it));
    let level = if uri.to_string().ends_with("git-receive-pack") { "write" } else { "read" };
    match token {
        None => return (StatusCode::UNAUTHORIZED, [("www-authenticate", "Basic")]).into_response(),
        Some(token) if token.may(&repository, "contents", level) => {}
        Some(_) => return StatusCode::FORBIDDEN.into_response(),
    }

    let mut backend = Command::from(crate::git::command())
        .arg("http-backend")
        .env("GIT_PROJECT_ROOT", github.folder.path())
        .env("PATH_INFO", format!("/{repository}.git/{rest}"))
        .envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REMOTE_USER", "app"),
            ("REQUEST_METHOD", method.as_str()),
        ])
        .envs([
            ("QUERY_STRING", uri.query().unwrap_or_default()),
            ("CONTENT_TYPE", header("content-type")),
        ])
        .envs([
            ("HTTP_CONTENT_ENCODING", header("content-encoding")),
            ("GIT_PROTOCOL", header("git-protocol")),
        ])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("the `git` command");
    let mut stdin = backend.stdin.take().expect("piped");
    let (_, output) =
        tokio::join!(async move { stdin.write_all(&body).await }, backend.wait_with_output());
    let mut head = output.expect("git's answer").stdout;
    let end = head.windows(4).position(|bytes| bytes == b"\r\n\r\n").expect("a CGI answer");
    let body = head.split_off(end + 4);
    let head = String::from_utf8_lossy(&head);
    match head.lines().find_map(|line| line.strip_prefix("Content-Type: ")) {
        Some(kind) => ([("content-type", kind)], body).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}
