//! The server's half of the protocol: it mounts the operations, and turns a request into a call
//! and the outcome into a response.

use std::{collections::VecDeque, fmt::Display, net::IpAddr, str::FromStr};

use axum::{
    Json, Router,
    body::{Body, Bytes, to_bytes},
    extract::{RawPathParams, Request, rejection::RawPathParamsRejection},
    response::{IntoResponse, Response},
    routing::{MethodFilter, on},
};
use http::{HeaderMap, Method, StatusCode, header, request::Parts};
use leptos::prelude::with_context;
use ongoing_control::{
    Caller, Control,
    accounts::Visitor,
    audit::{Call, Recording},
    fields, idempotency,
    workspace::files::Upload,
};
use ongoing_types::{ApiError, ErrorBody, ErrorCode, limits};
use serde::{Serialize, de::DeserializeOwned};

use super::{PREFIX, openapi::Description};

/// Every operation at its path. The layers around it must put the `Control`, the `Session` and the
/// `ClientAddress` into each request's extensions, and the `Caller` if there is one.
pub fn router() -> Router {
    inventory::iter::<Description>.into_iter().fold(Router::new(), |router, operation| {
        let method = MethodFilter::try_from(operation.method.clone()).expect("a standard method");
        let handler = async move |params, request| {
            dispatch(operation, params, request).await.unwrap_or_else(refuse)
        };
        router.route(&format!("{PREFIX}/{}", operation.path), on(method, handler))
    })
}

pub fn refuse(error: ApiError) -> Response {
    let status = StatusCode::from_u16(error.code.status()).expect("a standard status");
    let mut headers = HeaderMap::new();
    if let Some(seconds) = error.retry_after_seconds {
        headers.insert(header::RETRY_AFTER, seconds.into());
    }
    (status, headers, Json(ErrorBody { error })).into_response()
}

pub fn parse_query<T: DeserializeOwned>(query: &str) -> Result<T, ApiError> {
    let query = serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()));
    Ok(fields::parse(query)?)
}

pub fn parse_body<T: DeserializeOwned>(body: &[u8]) -> Result<T, ApiError> {
    Ok(fields::parse(object(body)?)?)
}

fn object(body: &[u8]) -> Result<serde_json::Value, ApiError> {
    let body: &[u8] = if body.is_empty() { b"{}" } else { body };
    let value: serde_json::Value = serde_json::from_slice(body).map_err(|why| {
        ErrorCode::MalformedJson.because(format!("The body is not valid JSON: {why}."))
    })?;
    // Serde would read an array as the fields in their order.
    if !value.is_object() {
        return Err(ErrorCode::InvalidInput.because("The body must be a JSON object."));
    }
    Ok(value)
}

/// An id of the wrong shape names nothing, like any other unknown id.
pub fn parse_id<T: FromStr<Err: Display>>(text: &str) -> Result<T, ApiError> {
    text.parse()
        .map_err(|why| ErrorCode::NotFound.because(format!("There is no such thing: {why}.")))
}

#[derive(Clone, Copy)]
pub struct ClientAddress(pub IpAddr);

/// Who may call an operation.
pub trait Who: Sized {
    const PUBLIC: bool;

    fn of(request: &Parts) -> Result<Self, ApiError>;
}

impl Who for Caller {
    const PUBLIC: bool = false;

    fn of(request: &Parts) -> Result<Self, ApiError> {
        request.extensions.get().cloned().ok_or_else(|| {
            ErrorCode::Unauthenticated
                .because("Sign in, or send an API key in the header `Authorization: Bearer ogk_…`.")
        })
    }
}

impl Who for Visitor {
    const PUBLIC: bool = true;

    fn of(request: &Parts) -> Result<Self, ApiError> {
        let ClientAddress(address) = extension(request);
        Ok(Self { session: extension(request), address })
    }
}

/// Server rendering calls a function without passing the router, so each one authorizes itself.
pub(crate) fn context<W: Who>() -> Result<(Control, W), ApiError> {
    with_context(|request: &Parts| Ok((extension(request), W::of(request)?)))
        .unwrap_or_else(|| Err(ErrorCode::Internal.because("The request is already over.")))
}

fn extension<T: Clone + Send + Sync + 'static>(request: &Parts) -> T {
    request.extensions.get().cloned().expect("the router's layers provide it")
}

/// What a request holds for a server function.
#[derive(Clone)]
pub(crate) struct Incoming {
    operation: &'static Description,
    params: VecDeque<String>,
    query: String,
    body: Bytes,
}

impl Incoming {
    pub fn of(mut request: Request) -> Self {
        request.extensions_mut().remove().expect("`dispatch` provides it")
    }

    pub fn param<T: FromStr<Err: Display>>(&mut self) -> Result<T, ApiError> {
        parse_id(&self.params.pop_front().unwrap_or_default())
    }

    pub fn input<T: DeserializeOwned>(&self) -> Result<T, ApiError> {
        if self.operation.method == Method::GET {
            return parse_query(&self.query);
        }
        let mut body = object(&self.body)?;
        // Git's reads take it in the query, and a change must not pass over it there.
        for (_, repo) in
            form_urlencoded::parse(self.query.as_bytes()).filter(|(name, _)| name == "repo")
        {
            if !body["repo"].is_null() && body["repo"] != *repo {
                return Err(ApiError::invalid("repo", "is given twice. Give it once."));
            }
            body["repo"] = repo.into();
        }
        Ok(fields::parse(body)?)
    }

    pub fn answer(&self, outcome: Result<impl Serialize, ApiError>) -> Response {
        outcome.map_or_else(refuse, |answer| {
            succeed(self.operation, serde_json::to_string(&answer).expect("answers are plain data"))
        })
    }
}

async fn dispatch(
    operation: &'static Description,
    params: Result<RawPathParams, RawPathParamsRejection>,
    request: Request,
) -> Result<Response, ApiError> {
    let (mut request, body) = request.into_parts();
    let control: Control = extension(&request);
    let caller = (!operation.public).then(|| Caller::of(&request)).transpose()?;
    let body = Bytes::from(Upload::new(body).whole(limits::REQUEST_BYTES as u64).await?);

    let mut repeatable = None;
    if let (Some(caller), Some(key), &Method::POST) =
        (caller, request.headers.get("idempotency-key"), &request.method)
    {
        let target = request.uri.path_and_query().map_or("", |target| target.as_str());
        let caller = idempotency::claim(caller, key.as_bytes(), target, &body)?;
        if let Some(answer) = idempotency::recall(&control, &caller).await? {
            return Ok(succeed(operation, answer));
        }
        request.extensions.insert(caller.clone());
        repeatable = Some(caller);
    }

    let mut recording = None;
    if let (Some(caller), false) =
        (request.extensions.get(), operation.public || request.method.is_safe())
    {
        let params = params.iter().flatten().collect();
        let call = Call { area: operation.tag, operation: operation.name, params, body: &body };
        recording = Recording::start(&control, caller, call).await;
    }

    let params = params.iter().flatten().map(|(_, value)| value.to_owned()).collect();
    let query = request.uri.query().unwrap_or_default().to_owned();
    request.extensions.insert(Incoming { operation, params, query, body });
    // Leptos finds a function by its literal path and method, so none for a HEAD. It also redirects
    // a client that accepts HTML.
    request.method = operation.method.clone();
    request.uri = format!("{PREFIX}/{}", operation.path).parse().expect("a valid path");
    request.headers.remove(header::ACCEPT);
    let request = Request::from_parts(request, Body::empty());
    let mut response = leptos_axum::handle_server_fns(request).await.into_response();
    if let Some(recording) = recording {
        response = record(recording, response).await;
    }

    // Of two copies of a request that run at once, one fails, and gets the other's answer.
    if let Some(caller) = repeatable.filter(|_| !response.status().is_success())
        && let Some(answer) = idempotency::recall_twin(&control, &caller).await?
    {
        return Ok(succeed(operation, answer));
    }
    Ok(response)
}

async fn record(recording: Recording, response: Response) -> Response {
    let (head, body) = response.into_parts();
    let body = to_bytes(body, usize::MAX).await.expect("an operation's answer is in memory");
    let outcome = match head.status.is_success() {
        true => Ok(serde_json::from_slice(&body).unwrap_or_default()),
        false => Err(serde_json::from_slice(&body)
            .map_or(ErrorCode::Internal, |ErrorBody { error }| error.code)),
    };
    recording.finish(outcome).await;
    Response::from_parts(head, body.into())
}

fn succeed(operation: &Description, json: String) -> Response {
    match StatusCode::from_u16(operation.status).expect("a standard status") {
        StatusCode::NO_CONTENT => StatusCode::NO_CONTENT.into_response(),
        status => (status, [(header::CONTENT_TYPE, "application/json")], json).into_response(),
    }
}
