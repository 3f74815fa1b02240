//! Claude's code exchange and ChatGPT's device flow, with refresh tokens that work once.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use aws_lc_rs::digest::{SHA256, digest};
use axum::{
    Json, Router,
    body::Bytes,
    extract,
    http::{StatusCode, Uri},
    routing::post,
};
use data_encoding::BASE64URL_NOPAD;
use serde_json::{Value, json};
use url::Url;

use super::State;

pub const EMAIL: &str = "subscriber@example.com";
pub(super) const ACCOUNT: &str = "7b0d3f0e-5a51-4c0b-9d57-0f6f1c2a9e11";
const DEVICE_VERIFIER: &str = "verifier-of-a-device";

type Shared = extract::State<Arc<State>>;
type Answer = (StatusCode, Json<Value>);

pub struct Issuer {
    /// Of the access tokens that it issues from now on.
    pub lifetime_seconds: u64,
    /// Every code and token so far.
    pub secrets: Vec<String>,
    pub refreshes: usize,
    /// Refresh tokens that came again, or after they were revoked.
    pub refused_refreshes: usize,
    pub revocations: usize,
    devices: usize,
    /// By user code.
    confirmed_devices: HashMap<String, String>,
    /// The PKCE challenge of each unused code.
    codes: HashMap<String, String>,
    access_tokens: HashSet<String>,
    refresh_tokens: HashSet<String>,
}

impl Default for Issuer {
    fn default() -> Self {
        Self {
            lifetime_seconds: 3_600,
            secrets: Vec::new(),
            refreshes: 0,
            refused_refreshes: 0,
            revocations: 0,
            devices: 0,
            confirmed_devices: HashMap::new(),
            codes: HashMap::new(),
            access_tokens: HashSet::new(),
            refresh_tokens: HashSet::new(),
        }
    }
}

impl Issuer {
    /// The person approves on Claude's page. Gives the code that the page then shows.
    pub fn approve(&mut self, url: &str) -> String {
        let query: HashMap<_, _> =
            Url::parse(url).expect("a URL").query_pairs().into_owned().collect();
        format!("{}#{}", self.code_for(&query["code_challenge"]), query["state"])
    }

    /// The person enters a code on ChatGPT's page.
    pub fn enter(&mut self, user_code: &str) {
        let code = self.code_for(&challenge(DEVICE_VERIFIER));
        self.confirmed_devices.insert(user_code.to_owned(), code);
    }

    pub fn expire_access_tokens(&mut self) {
        self.access_tokens.clear();
    }

    pub fn revoke_everything(&mut self) {
        self.access_tokens.clear();
        self.refresh_tokens.clear();
    }

    pub(super) fn accepts(&self, token: &str) -> bool {
        self.access_tokens.contains(token)
    }

    fn code_for(&mut self, challenge: &str) -> String {
        let code = self.secret("pasted-code");
        self.codes.insert(code.clone(), challenge.to_owned());
        code
    }

    fn secret(&mut self, kind: &str) -> String {
        self.secrets.push(format!("{kind}-{:032}", self.secrets.len()));
        self.secrets[self.secrets.len() - 1].clone()
    }

    fn grant(&mut self, request: &Value) -> bool {
        let field = |name: &str| request[name].as_str().unwrap_or_default();
        if field("grant_type") != "refresh_token" {
            return self.codes.remove(field("code")) == Some(challenge(field("code_verifier")));
        }
        let is_good = self.refresh_tokens.remove(field("refresh_token"));
        *if is_good { &mut self.refreshes } else { &mut self.refused_refreshes } += 1;
        is_good
    }

    fn issue(&mut self, for_claude: bool) -> Value {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let claims = json!({
            "email": EMAIL,
            "exp": now + self.lifetime_seconds,
            "https://api.openai.com/auth":
                { "chatgpt_account_id": ACCOUNT, "chatgpt_user_id": "user-1", "chatgpt_plan_type": "plus" },
        });
        let [header, claims] = [json!({ "alg": "RS256" }), claims]
            .map(|part| BASE64URL_NOPAD.encode(part.to_string().as_bytes()));
        let jwt = format!("{header}.{claims}.{}", self.secret("signature"));
        let access = if for_claude { self.secret("sk-ant-oat01") } else { jwt.clone() };
        let refresh = self.secret("refresh");
        self.access_tokens.insert(access.clone());
        self.refresh_tokens.insert(refresh.clone());
        json!({
            "access_token": access,
            "refresh_token": refresh,
            "id_token": jwt,
            "expires_in": self.lifetime_seconds,
            "scope": "user:profile user:inference",
            "account": { "uuid": ACCOUNT, "email_address": EMAIL },
            "organization": { "uuid": ACCOUNT },
        })
    }
}

pub(super) fn routes() -> Router<Arc<State>> {
    Router::new()
        .route("/v1/oauth/token", post(token))
        .route("/v1/oauth/token/revoke", post(revoke))
        .route("/oauth/token", post(token))
        .route("/oauth/revoke", post(revoke))
        .route("/api/accounts/deviceauth/usercode", post(new_device))
        .route("/api/accounts/deviceauth/token", post(poll_device))
}

async fn token(state: Shared, uri: Uri, body: Bytes) -> Answer {
    let form = || url::form_urlencoded::parse(&body).into_owned().collect();
    let request = serde_json::from_slice(&body).unwrap_or_else(|_| form());
    let (mut issuer, for_claude) = (state.issuer(), uri.path().starts_with("/v1/"));
    let (status, answer) = match (issuer.grant(&request), for_claude) {
        (true, _) => (StatusCode::OK, issuer.issue(for_claude)),
        (false, true) => (StatusCode::BAD_REQUEST, json!({ "error": "invalid_grant" })),
        (false, false) => {
            (StatusCode::UNAUTHORIZED, json!({ "error": { "code": "refresh_token_reused" } }))
        }
    };
    (status, Json(answer))
}

async fn revoke(state: Shared, Json(request): Json<Value>) -> Json<Value> {
    let mut issuer = state.issuer();
    if issuer.refresh_tokens.remove(request["token"].as_str().unwrap_or_default()) {
        issuer.revocations += 1;
    }
    Json(json!({}))
}

async fn new_device(state: Shared) -> Json<Value> {
    let mut issuer = state.issuer();
    issuer.devices += 1;
    let user_code = format!("TEST-{:04}", issuer.devices);
    Json(json!({ "device_auth_id": "device", "user_code": user_code, "interval": "1" }))
}

async fn poll_device(state: Shared, Json(request): Json<Value>) -> Answer {
    let user_code = request["user_code"].as_str().unwrap_or_default();
    let Some(code) = state.issuer().confirmed_devices.remove(user_code) else {
        return (StatusCode::FORBIDDEN, Json(json!({})));
    };
    let answer = json!({
        "authorization_code": code,
        "code_challenge": challenge(DEVICE_VERIFIER),
        "code_verifier": DEVICE_VERIFIER,
    });
    (StatusCode::OK, Json(answer))
}

fn challenge(verifier: &str) -> String {
    BASE64URL_NOPAD.encode(digest(&SHA256, verifier.as_bytes()).as_ref())
}
