//! The previews' host names. Nothing of the main origin is served on them, and only a page of the
//! same preview can use a browser's admission to it.

mod headers;
mod page;

use axum::{
    Router,
    extract::{Request, State},
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use ongoing_control::{
    Control,
    previews::{self, Address, ENTRY_PATH},
};
use ongoing_types::{ApiError, ErrorCode};
use url::form_urlencoded;

use super::{
    hosts,
    identity::{is_for_tab, is_foreign},
};
use headers::Names;

pub fn divert(main: Router, control: &Control) -> Router {
    let (previews, control) =
        (Router::new().fallback(serve).with_state(control.clone()), control.clone());
    hosts::divert(main, previews, move |host| Address::of_host(&control, host).is_some())
}

async fn serve(State(control): State<Control>, request: Request) -> Response {
    let address = hosts::host(&request).and_then(|host| Address::of_host(&control, host));
    let address = address.expect("only previews are diverted here");
    let names = Names { origin: address.origin(&control), port: address.port };
    let may_reload = request.method().is_safe();
    // A link from elsewhere leads to a page that needs a click, and that no frame can show.
    let is_tab = is_for_tab(request.headers());
    let here = format!("{}{}", names.origin, headers::path(&request));
    let answer = match request.uri().path() {
        ENTRY_PATH => enter(&control, &address, &names, request).await,
        _ => pass_on(&control, &address, &names, request).await,
    };
    answer.unwrap_or_else(|error| {
        let tab_url = address.tab_url(&control);
        let link = match error.code {
            ErrorCode::CrossOrigin => is_tab.then_some(("Continue to the preview", here.as_str())),
            _ => is_tab.then_some(("Go to the thread", tab_url.as_str())),
        };
        page::refusal(&error, link, may_reload)
    })
}

async fn enter(
    control: &Control,
    address: &Address,
    names: &Names,
    request: Request,
) -> Result<Response, ApiError> {
    let request = request.into_parts().0;
    let mut query = form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
    let ticket = query.find(|(name, _)| name == "ticket").unwrap_or_default().1;
    let (secret, start) = previews::redeem(control, address, &ticket).await?;
    // After a redirect the next request would count as foreign too. After a page it does not.
    let mut response = match request.headers.contains_key("sec-fetch-site") {
        true => ([(header::REFRESH, format!("0; url={start}"))], page::blank()).into_response(),
        false => {
            (StatusCode::SEE_OTHER, [(header::LOCATION, start)], page::blank()).into_response()
        }
    };
    for cookie in names.admission_cookies(&secret) {
        let cookie = HeaderValue::try_from(cookie).expect("a secret is ASCII");
        response.headers_mut().append(header::SET_COOKIE, cookie);
    }
    Ok(response)
}

async fn pass_on(
    control: &Control,
    address: &Address,
    names: &Names,
    mut request: Request,
) -> Result<Response, ApiError> {
    if is_foreign(request.headers(), &names.origin) {
        let message = "Another site led you here. A preview answers only its own pages.";
        return Err(ErrorCode::CrossOrigin.because(message));
    }
    let visit = previews::admit(control, address, &names.secrets(request.headers())).await?;
    names.turn_inward(&mut request);
    let mut response = visit.forward(request).await?;
    names.turn_outward(&mut response);
    Ok(response)
}
