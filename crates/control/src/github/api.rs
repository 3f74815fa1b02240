//! Requests to GitHub, all through the guarded client.

use std::time::Duration;

use aws_lc_rs::{
    rand::SystemRandom,
    signature::{RSA_PKCS1_SHA256, RsaKeyPair},
};
use axum::{
    body::{Body, to_bytes},
    http::{self, Method, StatusCode},
};
use data_encoding::{BASE64, BASE64URL_NOPAD};
use ongoing_gateway::root_cause;
use ongoing_types::{ApiError, ErrorCode, Timestamp};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use crate::{Control, Error, Result, fields};

pub const PUBLIC_URL: &str = "https://github.com";

const PATIENCE: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 8 * 1024 * 1024;
const QUOTED_CHARS: usize = 500;
const PER_PAGE: usize = 100;
const MAX_PAGES: usize = 50;

pub struct Api<'a> {
    pub control: &'a Control,
    /// Without a slash at its end.
    pub base_url: &'a str,
}

pub struct Answer {
    pub status: StatusCode,
    body: Value,
}

impl Api<'_> {
    pub async fn get(&self, path: &str, bearer: &str) -> Result<Answer> {
        self.call(Method::GET, path, Some(bearer), Vec::new()).await
    }

    pub async fn post(
        &self,
        path: &str,
        bearer: Option<&str>,
        body: Option<Value>,
    ) -> Result<Answer> {
        self.call(
            Method::POST,
            path,
            bearer,
            body.map_or_else(Vec::new, |it| it.to_string().into()),
        )
        .await
    }

    /// Every item of a list that GitHub gives in pages, under `field`.
    pub async fn all<T: DeserializeOwned>(
        &self,
        path: &str,
        field: &str,
        bearer: &str,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        for page in 1..=MAX_PAGES {
            let answer =
                self.get(&format!("{path}?per_page={PER_PAGE}&page={page}"), bearer).await?;
            let items = answer.json::<Value>()?.get_mut(field).map(Value::take);
            let items: Vec<T> = parse(items.unwrap_or_default())?;
            let is_last = items.len() < PER_PAGE;
            all.extend(items);
            if is_last {
                break;
            }
        }
        Ok(all)
    }

    pub async fn send(&self, request: http::Request<Vec<u8>>) -> Result<http::Response<Vec<u8>>> {
        let unreachable = |why: &(dyn std::error::Error + 'static)| {
            let (url, cause) = (self.base_url, root_cause(why));
            failed(format!("GitHub cannot be reached at {url}: {cause}. Check that address."))
        };
        let mut request = reqwest::Request::try_from(request).map_err(|why| unreachable(&why))?;
        *request.timeout_mut() = Some(PATIENCE);
        request.headers_mut().insert("user-agent", http::HeaderValue::from_static("Ongoing"));
        let client = self.control.options.gateway.client(request.url(), false).await;
        let answer = client.map_err(|why| unreachable(&why))?.execute(request).await;
        let (head, body) =
            http::Response::from(answer.map_err(|why| unreachable(&why))?).into_parts();
        let body =
            to_bytes(Body::new(body), MAX_ANSWER_BYTES).await.map_err(|why| unreachable(&why))?;
        Ok(http::Response::from_parts(head, body.into()))
    }

    async fn call(
        &self,
        method: Method,
        path: &str,
        bearer: Option<&str>,
        body: Vec<u8>,
    ) -> Result<Answer> {
        let mut request = (http::Request::builder().method(method))
            .uri(format!("{}{path}", api_url(self.base_url)))
            .header("accept", "application/vnd.github+json")
            .header("content-type", "application/json")
            .header("x-github-api-version", "2022-11-28");
        if let Some(bearer) = bearer {
            request = request.header("authorization", format!("Bearer {bearer}"));
        }
        let answer = self.send(request.body(body).map_err(|_| unexpected())?).await?;
        let body = serde_json::from_slice(answer.body()).unwrap_or_default();
        Ok(Answer { status: answer.status(), body })
    }
}

impl Answer {
    pub fn json<T: DeserializeOwned>(self) -> Result<T> {
        let remedy = match self.status.as_u16() {
            200..300 => return parse(self.body),
            401 => {
                "The app's key may have been revoked. An admin can enter a new one in Settings → GitHub."
            }
            403 | 422 => {
                "Check on GitHub that the app's installation is active and has these permissions: contents and pull requests, to read and write."
            }
            404 => "Check the app and its installations in Settings → GitHub.",
            _ => "Try again later.",
        };
        Err(failed(format!(
            "GitHub answered {} ({}). {remedy}",
            self.status.as_u16(),
            self.words()
        )))
    }

    /// GitHub's own explanation.
    pub fn words(&self) -> String {
        let details = self.body["errors"].as_array().into_iter().flatten().map(|error| {
            let named = || format!("`{}` is {}", text(&error["field"]), text(&error["code"]));
            error["message"].as_str().map_or_else(named, str::to_owned)
        });
        let words =
            Vec::from_iter([text(&self.body["message"]).to_owned()].into_iter().chain(details));
        fields::shorten(&words.join(": "), QUOTED_CHARS)
    }
}

/// The token by which an app proves who it is. `None` if `pem` is not an RSA key.
pub fn sign_jwt(pem: &str, app_id: u64, now: Timestamp) -> Option<String> {
    // A form's one-line field turns the line breaks into spaces, or drops them.
    let der = String::from_iter(pem.split("-----").nth(2)?.split_whitespace());
    let der = BASE64.decode(der.as_bytes()).ok()?;
    let key = RsaKeyPair::from_der(&der).or_else(|_| RsaKeyPair::from_pkcs8(&der)).ok()?;

    // GitHub takes none that is from its future, or lasts beyond ten minutes.
    let now = now.0 / 1_000;
    let claims = json!({ "iat": now - 60, "exp": now + 8 * 60, "iss": app_id.to_string() });
    let parts = [json!({ "alg": "RS256", "typ": "JWT" }), claims];
    let signed = parts.map(|part| BASE64URL_NOPAD.encode(part.to_string().as_bytes())).join(".");
    let mut signature = vec![0; key.public_modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature).ok()?;
    Some(format!("{signed}.{}", BASE64URL_NOPAD.encode(&signature)))
}

/// A link of GitHub's, which is followed and shown only if it stays on that GitHub.
pub fn page_url(base_url: &str, link: &str) -> String {
    let path = Url::parse(link).map(|url| url.path().to_owned()).unwrap_or_default();
    format!("{base_url}{path}")
}

pub fn failed(message: impl Into<String>) -> Error {
    ErrorCode::GitHubFailed.because(message).into()
}

pub fn api_url(base_url: &str) -> String {
    match base_url.strip_prefix("https://") {
        Some(host) if host == "github.com" || host.ends_with(".ghe.com") => {
            format!("https://api.{host}")
        }
        _ => format!("{base_url}/api/v3"),
    }
}

fn parse<T: DeserializeOwned>(body: Value) -> Result<T> {
    Ok(serde_json::from_value(body).map_err(|_| unexpected())?)
}

fn unexpected() -> ApiError {
    failed("The answer is not like GitHub's. Check its address in Settings → GitHub.").0
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_github_has_its_api() {
        assert_eq!(api_url(PUBLIC_URL), "https://api.github.com");
        assert_eq!(api_url("https://acme.ghe.com"), "https://api.acme.ghe.com");
        assert_eq!(api_url("https://git.example.com"), "https://git.example.com/api/v3");
    }
}
