//! The pages that a browser passes, and the exchange of an OAuth code.

use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use axum::{
    Form, Json, Router,
    extract::{Query, State},
    response::Redirect,
    routing::{get, post},
};
use data_encoding::BASE64URL_NOPAD;
use serde_json::{Value, json};
use url::Url;

use super::{
    APP_PATH, CLIENT_ID, CLIENT_SECRET, Fields, OWN_INSTALLATION, Shared, description::text, secret,
};

pub fn router() -> Router<Arc<Shared>> {
    Router::new()
        .route("/settings/apps/new", post(create))
        .route("/organizations/acme/settings/apps/new", post(create))
        .route(&format!("{APP_PATH}/installations/new"), get(install))
        .route("/login/oauth/authorize", get(authorize))
        .route("/login/oauth/access_token", post(exchange))
}

async fn create(
    State(github): State<Arc<Shared>>,
    query: Query<Fields>,
    form: Form<Fields>,
) -> Redirect {
    let mut records = github.records();
    records.manifest = serde_json::from_str(&form["manifest"]).expect("a manifest");
    back(&text(&records.manifest["redirect_url"]), &query, "code", &records.new_code())
}

async fn install(State(github): State<Arc<Shared>>, query: Query<Fields>) -> Redirect {
    let setup_url = text(&github.records().manifest["setup_url"]);
    back(&setup_url, &query, "installation_id", &OWN_INSTALLATION.to_string())
}

async fn authorize(State(github): State<Arc<Shared>>, query: Query<Fields>) -> Redirect {
    assert_eq!(query["client_id"], CLIENT_ID);
    let code = github.records().new_code();
    let challenge = query.get("code_challenge").map(|challenge| (code.clone(), challenge.clone()));
    github.records().challenges.extend(challenge);
    back(&query["redirect_uri"], &query, "code", &code)
}

/// Like GitHub, it refuses with 200.
async fn exchange(State(github): State<Arc<Shared>>, form: Form<Fields>) -> Json<Value> {
    let mut records = github.records();
    let proof = form
        .get("code_verifier")
        .map(|it| BASE64URL_NOPAD.encode(digest(&SHA256, it.as_bytes()).as_ref()));
    Json(if form["client_id"] != CLIENT_ID || form["client_secret"] != CLIENT_SECRET {
        json!({ "error": "incorrect_client_credentials" })
    } else if !records.redeem(&form["code"]) || records.challenges.remove(&form["code"]) != proof {
        json!({ "error": "bad_verification_code" })
    } else {
        let token = secret("ghu_");
        records.user_tokens.push(token.clone());
        json!({ "access_token": token, "token_type": "bearer", "scope": "" })
    })
}

fn back(to: &str, query: &Fields, name: &str, value: &str) -> Redirect {
    let url = Url::parse_with_params(to, [(name, value), ("state", &query["state"])]);
    Redirect::to(url.expect("an address that the app has registered").as_str())
}
