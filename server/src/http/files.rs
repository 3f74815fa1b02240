//! The endpoints that carry a workspace's raw bytes.

use axum::{
    Json, Router,
    body::Body,
    http::{HeaderMap, Method, StatusCode, header},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use ongoing_app::api::rest::{
    PREFIX,
    openapi::{Description, Output},
};
use ongoing_control::{
    audit::{Call, Recording},
    idempotency,
    workspace::files::{self, Answer, Download, Upload},
};
use ongoing_types::{Attachment, ContentQuery, FileEntry, PathQuery, ThreadId, image_type};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::json;

use super::{
    identity::{Refusal, SignedIn},
    target::Target,
};

pub const BYTES: &str = "application/octet-stream";

const TAR: &str = "application/x-tar";
const CONTENT_PATH: &str = "agents/threads/{threadId}/files/content";
const ARCHIVE_PATH: &str = "agents/threads/{threadId}/files/archive";
const ATTACHMENTS_PATH: &str = "agents/threads/{threadId}/attachments";
/// Whatever a browser makes of the content, it runs nothing and has no origin.
const POLICY: &str = "sandbox; default-src 'none'; frame-ancestors 'none'";

pub static DESCRIPTIONS: [Description; 5] = [
    Description {
        tag: "Files",
        name: "download_file",
        doc: "Downloads a file of the workspace.",
        method: Method::GET,
        path: CONTENT_PATH,
        status: 200,
        public: false,
        input: &[with_path::<ContentQuery>],
        output: Output::Other(BYTES, binary),
    },
    Description {
        tag: "Files",
        name: "upload_file",
        doc: "Writes the body to a file, in place of any that is there, and makes missing folders. \
              A broken upload changes nothing. The limit is 1 GiB, unless the operator set another.",
        method: Method::PUT,
        path: CONTENT_PATH,
        status: 200,
        public: false,
        input: &[with_path::<PathQuery>, binary],
        output: Output::Json(SchemaGenerator::subschema_for::<FileEntry>),
    },
    Description {
        tag: "Files",
        name: "delete_file",
        doc: "Deletes a file, a link, or a folder with all that it holds.",
        method: Method::DELETE,
        path: CONTENT_PATH,
        status: 204,
        public: false,
        input: &[with_path::<PathQuery>],
        output: Output::Json(SchemaGenerator::subschema_for::<()>),
    },
    Description {
        tag: "Files",
        name: "download_archive",
        doc: "Downloads a folder, by default the whole workspace, as a tar archive.",
        method: Method::GET,
        path: ARCHIVE_PATH,
        status: 200,
        public: false,
        input: &[SchemaGenerator::subschema_for::<PathQuery>],
        output: Output::Other(TAR, binary),
    },
    Description {
        tag: "Files",
        name: "upload_attachment",
        doc: "Stores the body at `path` below `/workspace/attachments`, under a numbered name if \
              that one is taken. Put the `path` of the answer into a message's `attachments`.",
        method: Method::POST,
        path: ATTACHMENTS_PATH,
        status: 201,
        public: false,
        input: &[with_path::<PathQuery>, binary],
        output: Output::Json(SchemaGenerator::subschema_for::<Attachment>),
    },
];

pub fn router() -> Router {
    Router::new()
        .route(&format!("{PREFIX}/{CONTENT_PATH}"), get(download).put(upload).delete(delete))
        .route(&format!("{PREFIX}/{ARCHIVE_PATH}"), get(archive))
        .route(&format!("{PREFIX}/{ATTACHMENTS_PATH}"), post(attach))
}

async fn download(who: SignedIn, target: Target) -> Result<Response, Refusal> {
    let query: ContentQuery = target.query()?;
    let Download { path, content } =
        files::read(&who.control, &who.caller, &target.id(0)?, &query).await?;
    Ok(match image_type(path.name()).filter(|_| query.inline) {
        Some(image) => inert(content, image, "inline", path.name()),
        None => inert(content, BYTES, "attachment", path.name()),
    })
}

async fn archive(who: SignedIn, target: Target) -> Result<Response, Refusal> {
    let PathQuery { path } = target.query()?;
    let Download { path, content } =
        files::archive(&who.control, &who.caller, &target.id(0)?, &path).await?;
    Ok(inert(content, TAR, "attachment", &format!("{}.tar", path.name())))
}

async fn upload(who: SignedIn, target: Target, body: Body) -> Result<Json<FileEntry>, Refusal> {
    let upload = Upload::new(body);
    let PathQuery { path } = target.query()?;
    let thread = target.id(0)?;
    let write = files::write(&who.control, &who.caller, &thread, &path, upload);
    Ok(Json(
        Recording::around(&who.control, &who.caller, call("upload_file", &thread, &path), write)
            .await?,
    ))
}

async fn delete(who: SignedIn, target: Target) -> Result<StatusCode, Refusal> {
    let PathQuery { path } = target.query()?;
    let thread = target.id(0)?;
    let delete = files::delete(&who.control, &who.caller, &thread, &path);
    Recording::around(&who.control, &who.caller, call("delete_file", &thread, &path), delete)
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn attach(
    SignedIn { control, mut caller }: SignedIn,
    target: Target,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    let upload = Upload::new(body);
    let PathQuery { path } = target.query()?;
    if let Some(key) = headers.get("idempotency-key") {
        // The body is not waited for, so a request is known by where it goes.
        caller = idempotency::claim(caller, key.as_bytes(), target.uri.path(), path.as_bytes())?;
        if let Some(answer) = idempotency::recall(&control, &caller).await? {
            let json = [(header::CONTENT_TYPE, "application/json")];
            return Ok((StatusCode::CREATED, json, answer).into_response());
        }
    }
    let thread = target.id(0)?;
    let attach = files::attach(&control, &caller, &thread, &path, upload);
    let call = call("upload_attachment", &thread, &path);
    let attachment = Recording::around(&control, &caller, call, attach).await?;
    Ok((StatusCode::CREATED, Json(attachment)).into_response())
}

fn call<'a>(operation: &'a str, thread: &'a ThreadId, path: &'a str) -> Call<'a> {
    Call {
        area: "Files",
        operation,
        params: vec![("threadId", thread.as_str()), ("path", path)],
        body: &[],
    }
}

fn inert(
    Answer { length, body }: Answer,
    media_type: &str,
    disposition: &str,
    name: &str,
) -> Response {
    let name: String = url::form_urlencoded::byte_serialize(name.as_bytes()).collect();
    let name = name.replace('+', "%20").replace('*', "%2A");
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_DISPOSITION, &format!("{disposition}; filename*=UTF-8''{name}")),
        (header::CONTENT_SECURITY_POLICY, POLICY),
    ];
    let mut response = (headers, body).into_response();
    response.headers_mut().extend(length.map(|length| (header::CONTENT_LENGTH, length.into())));
    response
}

/// A query whose `path` cannot be left to mean the workspace itself.
fn with_path<T: JsonSchema>(schemas: &mut SchemaGenerator) -> Schema {
    let mut query = T::json_schema(schemas).to_value();
    let about = query["properties"]["path"]["description"].take();
    query["properties"]["path"] = json!({ "type": "string", "minLength": 1, "description": about });
    query["required"] = json!(["path"]);
    query.try_into().expect("an object")
}

fn binary(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": "string", "format": "binary" })
}
