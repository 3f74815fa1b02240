//! The endpoints that fire an app's webhook and upload triggers. They know only a trigger's token:
//! no cookie or API key counts here.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use axum::{
    Extension, Json, Router,
    body::{Body, Bytes},
    http::{HeaderMap, Method, StatusCode, header},
    routing::post,
};
use futures::{Stream, TryStreamExt, stream};
use multer::Multipart;
use ongoing_app::api::rest::{
    PREFIX,
    openapi::{Description, Output},
    server::parse_body,
};
use ongoing_control::{
    Control,
    apps::intake::{FILE_PATH, GRANT_PATH, HOOK_PATH, Sender, hooks, uploads},
    workspace::files::Upload,
};
use ongoing_types::{Accepted, ApiError, ErrorCode, NewUpload, TriggerType, UploadGrant};
use schemars::{SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::{
    identity::{Refusal, bearer},
    target::Target,
};

const TOKEN_HEADER: &str = "X-Outgate-Hook-Token";
const TOKEN_PARAMETER: &str = "api_key";
const GRANT_REQUEST_BYTES: u64 = 64 * 1024;
/// How much of a form is read before its file begins, and so before its sender is known. The parser
/// is a part or two ahead of the fields.
const FIELDS_BYTES: u64 = 2 * 1024 * 1024;

pub static DESCRIPTIONS: [Description; 3] = [
    Description {
        tag: "Triggers",
        name: "fire_webhook",
        doc: "Fires the webhook trigger that the token belongs to, with any JSON of up to 32 KiB. \
              The answer has a `runId` or an `ingestId`, by the trigger's mode.",
        method: Method::POST,
        path: HOOK_PATH,
        status: 202,
        public: false,
        input: &[|_| json_schema!({})],
        output: Output::Json(SchemaGenerator::subschema_for::<Accepted>),
    },
    Description {
        tag: "Triggers",
        name: "grant_upload",
        doc: "The first step of an upload: answers with the fields for sending one file.",
        method: Method::POST,
        path: GRANT_PATH,
        status: 201,
        public: false,
        input: &[SchemaGenerator::subschema_for::<NewUpload>],
        output: Output::Json(SchemaGenerator::subschema_for::<UploadGrant>),
    },
    Description {
        tag: "Triggers",
        name: "send_upload",
        doc: "The second step: a multipart form with every field of the first step, and `file` last.",
        method: Method::POST,
        path: FILE_PATH,
        status: 202,
        public: true,
        input: &[],
        output: Output::Json(SchemaGenerator::subschema_for::<Accepted>),
    },
];

/// Adds what is particular to these operations to the OpenAPI document.
pub fn complete(document: &mut Value) {
    for (scheme, place, name, path) in [
        ("hookToken", "header", TOKEN_HEADER, HOOK_PATH),
        ("uploadToken", "query", TOKEN_PARAMETER, GRANT_PATH),
    ] {
        document["components"]["securitySchemes"][scheme] =
            json!({ "type": "apiKey", "in": place, "name": name });
        document["paths"][format!("{PREFIX}/{path}")]["post"]["security"] = json!([{ scheme: [] }]);
    }
    let (text, file) =
        (json!({ "type": "string" }), json!({ "type": "string", "format": "binary" }));
    let form = json!({
        "type": "object",
        "required": ["key", "Policy", "file"],
        "properties": { "key": text, "Policy": text, "file": file },
    });
    document["paths"][format!("{PREFIX}/{FILE_PATH}")]["post"]["requestBody"] =
        json!({ "required": true, "content": { "multipart/form-data": { "schema": form } } });
}

pub fn router() -> Router {
    Router::new()
        .route(&format!("{PREFIX}/{HOOK_PATH}"), post(fire))
        .route(&format!("{PREFIX}/{GRANT_PATH}"), post(grant))
        .route(&format!("{PREFIX}/{FILE_PATH}"), post(receive))
}

async fn fire(
    Extension(control): Extension<Control>,
    target: Target,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Json<Accepted>), Refusal> {
    let body = Upload::new(body);
    let token = headers.get(TOKEN_HEADER).and_then(|token| token.to_str().ok());
    let sender = sender(&control, TriggerType::Webhook, target.param(0), token, &headers).await?;
    let payload = body.whole(sender.max_bytes(&control)).await?;
    Ok((StatusCode::ACCEPTED, Json(hooks::fire(&control, sender, &payload).await?)))
}

async fn grant(
    Extension(control): Extension<Control>,
    target: Target,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Json<UploadGrant>), Refusal> {
    let (body, token) = (Upload::new(body), target.field(TOKEN_PARAMETER));
    let sender =
        sender(&control, TriggerType::Upload, target.param(0), token.as_deref(), &headers).await?;
    let new = parse_body(&body.whole(GRANT_REQUEST_BYTES).await?)?;
    Ok((StatusCode::CREATED, Json(uploads::grant(&control, sender, new).await?)))
}

async fn receive(
    Extension(control): Extension<Control>,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Json<Accepted>), Refusal> {
    let body = Upload::new(body);
    let media_type = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let boundary = multer::parse_boundary(media_type.unwrap_or_default()).map_err(malformed)?;
    let is_at_file = Arc::new(AtomicBool::new(false));
    let mut form = Multipart::new(parts(body, is_at_file.clone()), boundary);

    let (mut key, mut policy) = (String::new(), String::new());
    while let Some(field) = form.next_field().await.map_err(malformed)? {
        match field.name().unwrap_or_default().to_lowercase().as_str() {
            "key" => key = field.text().await.map_err(malformed)?,
            "policy" => policy = field.text().await.map_err(malformed)?,
            "file" => {
                is_at_file.store(true, Ordering::Relaxed);
                let file = field.map_err(|why| malformed(why).into());
                let accepted = uploads::receive(&control, &key, &policy, file).await?;
                return Ok((StatusCode::ACCEPTED, Json(accepted)));
            }
            _ => {}
        }
    }
    Err(ApiError::invalid("file", "is missing. Send it as the form's last field.").into())
}

fn parts(body: Upload, is_at_file: Arc<AtomicBool>) -> impl Stream<Item = Result<Bytes, ApiError>> {
    stream::try_unfold((body, is_at_file), async |(mut body, is_at_file)| {
        // The parser takes all that is ready, which must not become the whole file.
        tokio::task::yield_now().await;
        if !is_at_file.load(Ordering::Relaxed) && body.received() > FIELDS_BYTES {
            let message = format!(
                "The form's fields are over {} MiB. Send only the first step's, then `file`.",
                FIELDS_BYTES >> 20
            );
            return Err(ErrorCode::TooLarge.because(message));
        }
        Ok(body.next().await?.map(|part| (part, (body, is_at_file))))
    })
}

/// A token that is not in its usual place may come as a bearer.
async fn sender(
    control: &Control,
    kind: TriggerType,
    app: &str,
    token: Option<&str>,
    headers: &HeaderMap,
) -> Result<Sender, Refusal> {
    let token = token.or_else(|| bearer(headers)).unwrap_or_default();
    let key = headers.get("idempotency-key").map(|key| key.as_bytes());
    Ok(Sender::authenticate(control, kind, app, token, key).await?)
}

fn malformed(why: multer::Error) -> ApiError {
    if let multer::Error::StreamReadFailed(cause) = &why
        && let Some(refusal) = cause.downcast_ref::<ApiError>()
    {
        return refusal.clone();
    }
    ErrorCode::UploadBroken.because(format!(
        "The body is not a whole multipart form ({why}), so nothing was kept. Send the fields and \
         then `file`, as `curl -F` does."
    ))
}
