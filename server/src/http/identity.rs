//! Finds out who makes a request, from an API key or from the session's cookie.

use std::{net::SocketAddr, sync::Arc};

use axum::{
    Extension, Router,
    extract::{ConnectInfo, FromRequestParts, Request, State},
    http::{HeaderMap, header, request::Parts},
    middleware::{Next, from_fn_with_state, map_request_with_state},
    response::{IntoResponse, Response},
};
use ongoing_app::api::rest::server::{ClientAddress, Who, refuse};
use ongoing_control::{
    Caller, Control,
    accounts::{Transfer, api_keys, sessions::Sessions, sign_in},
};
use ongoing_types::{ApiError, ErrorCode};
use tower_sessions::{Expiry, Session, SessionManagerLayer, cookie::SameSite};

const SESSION_IDLE_LIMIT: time::Duration = time::Duration::days(30);

pub fn layer(router: Router, control: &Control, origin: &str) -> Router {
    // Cookies are not kept apart by port, so each installation names its own.
    let secure = origin.starts_with("https:");
    let name =
        format!("{}ongoing_{}", if secure { "__Host-" } else { "" }, control.store.installation_id);
    let own_cookie = map_request_with_state(Arc::from(name.as_str()), super::cookies::only);
    let sessions = SessionManagerLayer::new(Sessions(control.clone()))
        .with_name(name)
        .with_secure(secure)
        .with_same_site(SameSite::Lax)
        .with_expiry(Expiry::OnInactivity(SESSION_IDLE_LIMIT));
    router.layer(from_fn_with_state(Arc::from(origin), identify)).layer(sessions).layer(own_cookie)
}

/// The caller of an endpoint that is not a server function.
pub struct SignedIn {
    pub control: Control,
    pub caller: Caller,
}

impl<S: Sync> FromRequestParts<S> for SignedIn {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Refusal> {
        let control = request.extensions.get().cloned().expect("the router provides it");
        Ok(Self { control, caller: Caller::of(request)? })
    }
}

/// An error that a handler can return.
pub struct Refusal(ApiError);

impl<E: Into<ApiError>> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        refuse(self.0)
    }
}

async fn identify(
    State(origin): State<Arc<str>>,
    Extension(control): Extension<Control>,
    ConnectInfo(client): ConnectInfo<SocketAddr>,
    session: Session,
    mut request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let (headers, writes) = (request.headers(), !request.method().is_safe());
    let caller = match bearer(headers) {
        Some(key) => Some(api_keys::authenticate(&control, key).await?),
        None if (writes || headers.contains_key(header::UPGRADE))
            && is_foreign(headers, &origin) =>
        {
            let message = format!(
                "The request comes from another site than {origin}. If that is not this server's \
                 address, the operator has to set `public_url`."
            );
            return Err(ErrorCode::CrossOrigin.because(message).into());
        }
        // A preview may share this site's cookies. It can link here, but not load from here.
        None if is_foreign(headers, &origin) && !is_for_tab(headers) => None,
        None => sign_in::authenticate(&control, &session).await?,
    };
    let address = client.ip();
    request.extensions_mut().insert(ClientAddress(address));
    let Some(mut caller) = caller else { return Ok(next.run(request).await) };
    if writes && caller.read_only {
        return Err(ErrorCode::ReadOnlyKey
            .because("This API key is read-only. Use one that is not.")
            .into());
    }
    control.catch_up().await?;
    caller.address = Some(address);
    request.extensions_mut().insert(caller.clone());

    let request = request.map(|body| caller.guard(&control, body, Transfer::Request));
    let response = next.run(request).await;
    let media_type = response.headers().get(header::CONTENT_TYPE);
    let is_events = media_type.is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream"));
    let transfer = if is_events { Transfer::Events } else { Transfer::Answer };
    Ok(response.map(|body| caller.guard(&control, body, transfer)))
}

/// Any other `Authorization` header may be meant for a proxy in front of the server.
pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, key) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| key.trim())
}

/// Whether a browser says that it is taking a whole tab to this address.
pub fn is_for_tab(headers: &HeaderMap) -> bool {
    let says = |name: &str, value: &str| headers.get(name).is_some_and(|it| it == value);
    // What a service worker passes on has lost its destination.
    says("sec-fetch-mode", "navigate")
        && (says("sec-fetch-dest", "document") || says("sec-fetch-dest", "empty"))
}

/// Whether a browser says that another origin's page makes this request. Other clients say nothing.
pub fn is_foreign(headers: &HeaderMap, own: &str) -> bool {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    match (text("sec-fetch-site"), text("origin")) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            origin != own && origin.split_once("://").map(|(_, host)| host) != text("host")
        }
        (None, None) => false,
    }
}
