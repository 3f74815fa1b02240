//! Logs and measures requests, and serves the metrics. A request is known by its route's pattern,
//! never by its address, which may hold a token and would make the labels endless.

use std::{
    net::SocketAddr,
    time::{Duration, Instant},
};

use axum::{
    Router,
    extract::{ConnectInfo, MatchedPath, Request},
    http::{HeaderValue, Method},
    middleware::Next,
    response::Response,
    routing::get,
};
use metrics::{counter, describe_counter, describe_histogram, histogram};
use metrics_exporter_prometheus::PrometheusBuilder;
use ongoing_control::Control;
use tracing::Instrument;

use super::identity::Refusal;

const BUCKET_SECONDS: [f64; 9] = [0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 5.0, 30.0, 120.0];
/// Samples pile up until they are sorted into their buckets, whether or not anyone asks for them.
const SORT_EVERY: Duration = Duration::from_secs(5);

/// Starts recording. Until then, a metric costs next to nothing.
pub fn metrics_router(control: &Control) -> anyhow::Result<Router> {
    let recorder = PrometheusBuilder::new().set_buckets(&BUCKET_SECONDS)?.install_recorder()?;
    describe_counter!("ongoing_http_requests_total", "Requests that were answered.");
    describe_histogram!("ongoing_http_request_seconds", "Time until the answer's headers.");
    ongoing_control::metrics::describe();

    let sorter = recorder.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(SORT_EVERY).await;
            sorter.run_upkeep();
        }
    });
    let control = control.clone();
    let render = async move || {
        ongoing_control::metrics::measure(&control).await?;
        Ok::<_, Refusal>(recorder.render())
    };
    Ok(Router::new().route("/metrics", get(render)))
}

pub async fn request(
    ConnectInfo(client): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    let (started, method) = (Instant::now(), known(request.method()));
    let matched = request.extensions().get::<MatchedPath>();
    let route = matched.map_or("page", MatchedPath::as_str).to_owned();
    let id = format!("{:016x}", rand::random::<u64>());
    let span = tracing::info_span!("request", id, method, route, client = %client.ip());
    let mut response = next.run(request).instrument(span.clone()).await;

    let (status, took) = (response.status().as_u16(), started.elapsed());
    let milliseconds = took.as_millis() as u64;
    span.in_scope(|| match status {
        500.. => tracing::warn!(status, milliseconds, "A request failed"),
        _ => tracing::debug!(status, milliseconds, "A request was answered"),
    });
    histogram!("ongoing_http_request_seconds", "route" => route.clone()).record(took);
    let status = status.to_string();
    counter!("ongoing_http_requests_total", "method" => method, "route" => route, "status" => status)
        .increment(1);
    let id = HeaderValue::try_from(id).expect("hexadecimal digits");
    response.headers_mut().insert("x-ongoing-request-id", id);
    response
}

/// A client may make methods up.
fn known(method: &Method) -> &'static str {
    let known = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
    known.into_iter().find(|known| method == known).unwrap_or("other")
}
