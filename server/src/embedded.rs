//! The site and the runner. A release holds them; a debug build reads them from the folder beside
//! the binary that `scripts/dev-assets` fills.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use axum::{
    Router,
    http::{HeaderMap, HeaderName, StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use ongoing_sandbox::image::Runner;

/// The static Linux binary that is the first process of every sandbox.
pub fn runner() -> io::Result<Runner> {
    match &EMBEDDED {
        Some(embedded) => Ok(Runner::built_in(embedded.runner, embedded.runner_hash)),
        None => {
            let path = dev_folder().join("runner");
            fs::read(&path).map(Runner::new).map_err(|error| not_built(&path, &error))
        }
    }
}

/// The site holds `pkg/NAME.js`, `pkg/NAME.wasm` and `pkg/NAME.css`.
pub fn output_name() -> &'static str {
    EMBEDDED.as_ref().map_or("ongoing", |embedded| embedded.output_name)
}

/// One route for each file of the site.
pub fn site_router() -> Router {
    let Some(embedded) = &EMBEDDED else { return dev_router() };
    embedded.files.iter().fold(Router::new(), |router, file| {
        let serve = move |request: HeaderMap| async move { file.respond(&request) };
        router.route(&format!("/{}", file.path), get(serve))
    })
}

static EMBEDDED: Option<Embedded> = include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

struct Embedded {
    runner: &'static [u8],
    runner_hash: &'static str,
    output_name: &'static str,
    files: &'static [File],
}

struct File {
    path: &'static str,
    hash: &'static str,
    plain: &'static [u8],
    brotli: &'static [u8],
    gzip: &'static [u8],
}

impl File {
    fn respond(&self, request: &HeaderMap) -> Response {
        // Weak, because one tag stands for all three encodings.
        let tag = format!("\"{}\"", self.hash);
        let is_hashed = self.path.starts_with("pkg/");
        let caching = if is_hashed { "public, max-age=31536000, immutable" } else { "no-cache" };
        let headers = [
            (header::ETAG, format!("W/{tag}")),
            (header::CACHE_CONTROL, caching.into()),
            (header::VARY, "accept-encoding".into()),
            (header::CONTENT_TYPE, content_type(self.path).into()),
        ];
        if list(request, header::IF_NONE_MATCH).any(|known| known.trim_start_matches("W/") == tag) {
            return (StatusCode::NOT_MODIFIED, headers).into_response();
        }
        let compressed = [("br", self.brotli), ("gzip", self.gzip)]
            .into_iter()
            .find(|(encoding, body)| body.len() < self.plain.len() && accepts(request, encoding));
        match compressed {
            Some((encoding, body)) => {
                (headers, [(header::CONTENT_ENCODING, encoding)], body).into_response()
            }
            None => (headers, self.plain).into_response(),
        }
    }
}

fn list(request: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    let lines = request.get_all(name).into_iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(',')).map(str::trim)
}

fn accepts(request: &HeaderMap, encoding: &str) -> bool {
    list(request, header::ACCEPT_ENCODING).any(|offer| {
        let (name, weight) = offer.split_once(';').unwrap_or((offer, ""));
        let is_refused = weight.trim().strip_prefix("q=").is_some_and(|q| q.parse() == Ok(0.0));
        name.trim().eq_ignore_ascii_case(encoding) && !is_refused
    })
}

fn content_type(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("html") => "text/html; charset=utf-8",
        Some("ico") => "image/x-icon",
        Some("js") => "text/javascript; charset=utf-8",
        Some("json") => "application/json",
        Some("png") => "image/png",
        Some("svg") => "image/svg+xml",
        Some("txt") => "text/plain; charset=utf-8",
        Some("wasm") => "application/wasm",
        Some("webmanifest") => "application/manifest+json",
        Some("woff2") => "font/woff2",
        _ => "application/octet-stream",
    }
}

/// Reads each file anew, so that a reload shows a change. A new file needs a restart.
fn dev_router() -> Router {
    let site = dev_folder().join("site");
    let mut paths =
        ["js", "wasm", "css"].map(|kind| format!("pkg/{}.{kind}", output_name())).to_vec();
    collect_files(&site, "", &mut paths);
    paths.sort();
    paths.dedup();
    paths.into_iter().fold(Router::new(), |router, path| {
        let file = site.join(&path);
        let headers =
            [(header::CONTENT_TYPE, content_type(&path)), (header::CACHE_CONTROL, "no-store")];
        let serve = move || async move {
            match tokio::fs::read(&file).await {
                Ok(body) => Ok((headers, body)),
                Err(error) => Err((StatusCode::NOT_FOUND, not_built(&file, &error).to_string())),
            }
        };
        router.route(&format!("/{path}"), get(serve))
    })
}

fn collect_files(folder: &Path, prefix: &str, paths: &mut Vec<String>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = format!("{prefix}{}", entry.file_name().display());
        if entry.path().is_dir() {
            collect_files(&entry.path(), &format!("{path}/"), paths);
        } else {
            paths.push(path);
        }
    }
}

fn dev_folder() -> PathBuf {
    // From the build folder, since a test that runs the server is not beside the binary.
    concat!(env!("OUT_DIR"), "/../../../assets").into()
}

fn not_built(path: &Path, error: &io::Error) -> io::Error {
    let path = path.display();
    io::Error::new(error.kind(), format!("Cannot read {path}: {error}. Run `scripts/dev-assets`."))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: File =
        File { path: "icon.svg", hash: "abc", plain: b"<svg/>", brotli: b"b", gzip: b"gz" };

    fn respond(name: HeaderName, value: &str) -> Response {
        FILE.respond(&HeaderMap::from_iter([(name, value.parse().unwrap())]))
    }

    #[test]
    fn the_best_accepted_encoding_is_sent() {
        for (accepted, expected) in [
            ("gzip, deflate, br", Some("br")),
            ("br;q=0, gzip;q=0.5", Some("gzip")),
            ("identity", None),
        ] {
            let response = respond(header::ACCEPT_ENCODING, accepted);
            let encoding = response.headers().get(header::CONTENT_ENCODING);
            assert_eq!(encoding.map(|value| value.to_str().unwrap()), expected);
            assert_eq!(response.headers()[header::CONTENT_TYPE], "image/svg+xml");
        }
    }

    #[test]
    fn a_known_file_is_not_sent_again() {
        let known = respond(header::IF_NONE_MATCH, "\"old\", W/\"abc\"");
        assert_eq!(known.status(), StatusCode::NOT_MODIFIED);
        assert_eq!(respond(header::IF_NONE_MATCH, "W/\"old\"").status(), StatusCode::OK);
    }
}
