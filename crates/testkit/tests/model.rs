//! The scripted model's HTTP interface. The `agents` tests cover its streams, with the real CLIs.

use ongoing_testkit::ScriptedModel;
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

fn client() -> Client {
    Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

async fn answer(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap_or_default())
}

#[tokio::test]
async fn each_vendor_has_its_own_catalogue_and_refusal() {
    let model = ScriptedModel::start(Some("right")).await;
    let models = || client().get(format!("{}/v1/models", model.url()));

    let (status, body) = answer(models().header("x-api-key", "right")).await;
    assert_eq!((status, &body["data"][0]["type"]), (200, &json!("model")));
    let (status, body) = answer(models().bearer_auth("right")).await;
    assert_eq!((status, &body["object"]), (200, &json!("list")));

    let (status, body) = answer(models().header("x-api-key", "wrong")).await;
    assert_eq!((status, &body["error"]["type"]), (401, &json!("authentication_error")));
    let (status, body) = answer(models().bearer_auth("wrong")).await;
    assert_eq!((status, &body["error"]["code"]), (401, &json!("invalid_api_key")));
}

#[tokio::test]
async fn a_client_can_wait_for_a_request_and_release_its_gate() {
    let model = ScriptedModel::start(None).await;
    let url = |path: &str| format!("{}{path}", model.url());
    let request = json!({ "messages": [{ "role": "user", "content": "hold: door\nstream: 3" }] });
    let steer = async {
        let (_, recorded) = answer(client().get(url("/script/wait?contains=door"))).await;
        assert_eq!((&recorded["path"], &recorded["body"]), (&json!("/v1/messages"), &request));
        answer(client().post(url("/script/release/door"))).await;
    };
    let ((_, message), ()) =
        tokio::join!(answer(client().post(url("/v1/messages")).json(&request)), steer);
    assert_eq!(message["content"], json!([{ "type": "text", "text": "1 2 3 " }]));

    answer(client().delete(url("/script/requests"))).await;
    assert_eq!(answer(client().get(url("/script/requests"))).await, (200, json!([])));
}
