//! The REST API. A handler gives only the fields that matter; the description supplies the rest.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use aws_lc_rs::signature::{KeyPair, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use axum::{
    Json,
    body::Bytes,
    extract::{Path, Query, State},
    http::{HeaderMap, Method, StatusCode},
};
use data_encoding::BASE64URL_NOPAD;
use serde_json::{Value, json};
use time::{OffsetDateTime, format_description::well_known::Rfc3339};

use super::{
    APP_ID, APP_PATH, CLIENT_ID, CLIENT_SECRET, Fields, OWN_INSTALLATION, REPOSITORIES, Shared,
    Token,
    description::{Operation, text},
    secret,
};

/// An `Err` is a refusal, with its message.
type Answer = Result<(u16, Value), (u16, &'static str)>;

const UNKNOWN: (u16, &str) = (404, "Not Found");
const BAD_CREDENTIALS: (u16, &str) = (401, "Bad credentials");

struct Call<'a> {
    github: &'a Shared,
    params: &'a [String],
    bearer: &'a str,
    query: &'a Fields,
    body: &'a Value,
}

pub async fn serve(
    State(github): State<Arc<Shared>>,
    method: Method,
    Path(path): Path<String>,
    Query(query): Query<Fields>,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, Json<Value>) {
    let checked = || {
        let operation = Operation::find(method.as_str(), &format!("/{path}"))?;
        let body = serde_json::from_slice(&body).unwrap_or_default();
        operation.check_request(&query, &body)?;
        headers.get("user-agent").ok_or("it has no User-Agent")?;
        let bearer = headers.get("authorization").and_then(|value| value.to_str().ok());
        let bearer = bearer.and_then(|value| value.strip_prefix("Bearer ")).unwrap_or_default();
        let call =
            Call { github: &github, params: &operation.params, bearer, query: &query, body: &body };
        let answer = call.answer(operation.id);
        let (status, answer) =
            answer.unwrap_or_else(|(status, why)| (status, json!({ "message": why })));
        Ok::<_, String>((status, operation.complete(status, answer)?))
    };
    let (status, answer) = checked().unwrap_or_else(|violation| {
        eprintln!("{method} /{path} strays from GitHub's description: {violation}");
        github.records().violations.push(violation);
        (500, Value::Null)
    });
    (StatusCode::from_u16(status).expect("a status"), Json(answer))
}

impl Call<'_> {
    fn answer(&self, operation: &str) -> Answer {
        match operation {
            "apps/create-from-manifest" => {
                self.github.records().redeem(&self.params[0]).then_some(()).ok_or(UNKNOWN)?;
                let mut app = self.app();
                (app["pem"], app["client_secret"]) =
                    (self.github.pem().into(), CLIENT_SECRET.into());
                Ok((201, app))
            }
            "apps/get-authenticated" => self.require_app().map(|()| (200, self.app())),
            "apps/get-repo-installation" => {
                self.require_app()?;
                let found = REPOSITORIES.iter().find(|(name, _)| *name == self.repository());
                Ok((200, self.installation(found.ok_or(UNKNOWN)?.1)))
            }
            "apps/create-installation-access-token" => self.mint(),
            "users/get-authenticated" => {
                self.require_person().map(|()| (200, json!({ "id": 42, "login": "member" })))
            }
            "users/list-emails-for-authenticated-user" => {
                self.require_person()?;
                let emails = self.github.records().emails.clone().into_iter().enumerate();
                let email = |(index, (email, verified)): (usize, (String, bool))| json!({ "email": email, "verified": verified, "primary": index == 0 });
                Ok((200, emails.map(email).collect()))
            }
            "apps/list-installations-for-authenticated-user" => {
                self.require_person()?;
                let installations = [self.installation(OWN_INSTALLATION)];
                Ok((200, json!({ "total_count": 1, "installations": installations })))
            }
            "apps/list-repos-accessible-to-installation" => {
                let all =
                    Vec::from_iter(self.token()?.repositories.iter().map(|it| repository(it)));
                Ok((200, json!({ "total_count": all.len(), "repositories": all })))
            }
            "repos/get" => self.require("contents", "read").map(|name| (200, repository(&name))),
            "pulls/list" => {
                let name = self.require("pull_requests", "read")?;
                let head = self.query["head"].split_once(':').map(|(_, branch)| branch);
                let found =
                    head.and_then(|head| self.pull_request(&name, head, &self.query["base"]));
                Ok((200, found.into_iter().collect()))
            }
            "pulls/create" => self.open_pull_request(),
            _ => Err(UNKNOWN),
        }
    }

    fn mint(&self) -> Answer {
        self.require_app()?;
        let covered = REPOSITORIES.iter().filter(|(_, id)| id.to_string() == self.params[0]);
        let mut repositories = Vec::from_iter(covered.map(|(name, _)| name.to_string()));
        repositories.first().ok_or(UNKNOWN)?;
        if let Some(wanted) = self.body["repositories"].as_array() {
            repositories
                .retain(|it| wanted.iter().any(|name| it.ends_with(&format!("/{}", text(name)))));
            if repositories.len() < wanted.len() {
                return Err((422, "There is at least one repository that is not accessible."));
            }
        }
        let all = json!({ "contents": "write", "metadata": "read", "pull_requests": "write" });
        let permissions = self.body.get("permissions").unwrap_or(&all).clone();
        let mut records = self.github.records();
        let expires_at =
            SystemTime::now() + records.token_lifetime.unwrap_or(Duration::from_mins(60));
        let token = Token { secret: secret("ghs_"), repositories, permissions, expires_at };
        let expires_at = OffsetDateTime::from(expires_at).format(&Rfc3339).expect("a time");
        let answer = json!({ "token": token.secret, "expires_at": expires_at });
        records.tokens.push(token);
        Ok((201, answer))
    }

    fn open_pull_request(&self) -> Answer {
        let name = self.require("pull_requests", "write")?;
        let (head, base) = (text(&self.body["head"]), text(&self.body["base"]));
        let tip = |branch| {
            self.github.repository(&name).git(&[
                "branch",
                "--list",
                "--format=%(objectname)",
                branch,
            ])
        };
        let tips = [tip(&head), tip(&base)];
        if tips.contains(&String::new())
            || tips[0] == tips[1]
            || self.pull_request(&name, &head, &base).is_some()
        {
            return Err((422, "Validation Failed"));
        }
        let mut opened = self.body.clone();
        opened["number"] = (self.github.records().pull_requests.len() + 1).into();
        opened["repository"] = name.clone().into();
        self.github.records().pull_requests.push(opened);
        Ok((201, self.pull_request(&name, &head, &base).ok_or(UNKNOWN)?))
    }

    fn pull_request(&self, name: &str, head: &str, base: &str) -> Option<Value> {
        let records = self.github.records();
        let mut all = records.pull_requests.iter();
        let found =
            all.find(|it| it["repository"] == name && it["head"] == head && it["base"] == base)?;
        Some(json!({
            "number": found["number"], "title": found["title"], "base": { "ref": base },
            "html_url": format!("{}/{name}/pull/{}", self.github.url, found["number"]),
        }))
    }

    fn require_app(&self) -> Result<(), (u16, &'static str)> {
        let verified = || {
            let decode = |part: &str| BASE64URL_NOPAD.decode(part.as_bytes()).ok();
            let (signed, signature) = self.bearer.rsplit_once('.')?;
            let key =
                UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, self.github.key.public_key());
            key.verify(signed.as_bytes(), &decode(signature)?).ok()?;
            let parse = |part| serde_json::from_slice::<Value>(&decode(part)?).ok();
            let (header, claims) = signed.split_once('.')?;
            let (header, claims, now) =
                (parse(header)?, parse(claims)?, OffsetDateTime::now_utc().unix_timestamp());
            let holds = header["alg"] == "RS256"
                && text(&claims["iss"]) == APP_ID.to_string()
                && claims["iat"].as_i64()? <= now
                && (now..=now + 600).contains(&claims["exp"].as_i64()?);
            holds.then_some(())
        };
        verified().ok_or((401, "A JSON web token could not be decoded"))
    }

    fn require_person(&self) -> Result<(), (u16, &'static str)> {
        let is_known = self.github.records().user_tokens.iter().any(|it| it == self.bearer);
        is_known.then_some(()).ok_or(BAD_CREDENTIALS)
    }

    /// Gives the path's repository.
    fn require(&self, permission: &str, level: &str) -> Result<String, (u16, &'static str)> {
        let may = self.token()?.may(&self.repository(), permission, level);
        may.then(|| self.repository()).ok_or((403, "Resource not accessible by integration"))
    }

    fn token(&self) -> Result<Token, (u16, &'static str)> {
        self.github.records().live_token(self.bearer).ok_or(BAD_CREDENTIALS)
    }

    fn repository(&self) -> String {
        self.params.join("/")
    }

    fn app(&self) -> Value {
        let html_url = format!("{}{APP_PATH}", self.github.url);
        json!({ "id": APP_ID, "name": "Ongoing", "html_url": html_url, "client_id": CLIENT_ID })
    }

    fn installation(&self, id: u64) -> Value {
        let login = if id == OWN_INSTALLATION { "acme" } else { "rival" };
        let html_url =
            format!("{}/organizations/{login}/settings/installations/{id}", self.github.url);
        json!({ "id": id, "app_id": APP_ID, "html_url": html_url, "account": { "login": login } })
    }
}

fn repository(full_name: &str) -> Value {
    json!({ "full_name": full_name, "private": true, "default_branch": "main", "description": null })
}
