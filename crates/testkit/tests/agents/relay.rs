//! Stands in for the server's gateway: passes a link's model requests to the scripted model.

use std::{future::pending, io};

use axum::{
    body::Body,
    extract::Request,
    handler::HandlerWithoutStateExt,
    http::{Response, StatusCode},
    response::IntoResponse,
    serve::Listener,
};
use ongoing_link::{Stream, protocol::MODEL_PATH};
use tokio::sync::mpsc;

pub async fn serve(connections: mpsc::Receiver<Stream>, base_url: String) -> io::Result<()> {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let forward = move |request: Request| async move {
        let (head, body) = request.into_parts();
        // The CLIs also ask for the server's tools, which these tests do without.
        let Some(path) = head.uri.path().strip_prefix(MODEL_PATH) else {
            return StatusCode::NOT_FOUND.into_response();
        };
        let body = reqwest::Body::wrap_stream(body.into_data_stream());
        let request = client.request(head.method.clone(), format!("{base_url}{path}"));
        let response = request.headers(head.headers.clone()).body(body).send().await.unwrap();
        Response::from(response).map(Body::new)
    };
    axum::serve(Connections(connections), forward.into_make_service()).await
}

struct Connections(mpsc::Receiver<Stream>);

impl Listener for Connections {
    type Io = Stream;
    type Addr = ();

    async fn accept(&mut self) -> (Stream, ()) {
        match self.0.recv().await {
            Some(stream) => (stream, ()),
            None => pending().await,
        }
    }

    fn local_addr(&self) -> io::Result<()> {
        Ok(())
    }
}
