//! A terminal, typed into over its WebSocket.

use futures::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::{
    MaybeTlsStream, WebSocketStream, connect_async_with_config,
    tungstenite::{Error, Message, client::IntoClientRequest},
};

use super::{Chat, Client, patiently};

pub type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

pub struct Terminal {
    /// Its own path in the API.
    pub path: String,
    /// The output that has come and that no `until` has taken.
    pub unread: Vec<u8>,
    pub socket: Socket,
}

impl Client {
    /// The path starts with a slash. A refusal is its status.
    pub async fn socket(
        &self,
        path: &str,
        headers: &[(&'static str, &str)],
    ) -> Result<Socket, u16> {
        let url = self.origin.replacen("http", "ws", 1) + path;
        let mut request = url.into_client_request().expect("a URL");
        let key = self.key.as_ref().map(|key| format!("Bearer {key}"));
        for (name, value) in key.iter().map(|key| ("authorization", &**key)).chain(headers.to_vec())
        {
            request.headers_mut().insert(name, value.parse().expect("a header"));
        }
        match patiently("a WebSocket", connect_async_with_config(request, None, true)).await {
            Ok((socket, _)) => Ok(socket),
            Err(Error::Http(refusal)) => Err(refusal.status().as_u16()),
            Err(error) => panic!("{error}"),
        }
    }
}

impl Terminal {
    pub async fn open(chat: &Chat) -> Self {
        let path = format!("/api/v1/{}/terminals", chat.path);
        let opened = chat.client.call("POST", &path, Value::Null).await.expect(201);
        Self::connect(
            &chat.client,
            &format!("{path}/{}", opened["id"].as_str().expect("an id")),
            "",
        )
        .await
    }

    pub async fn connect(client: &Client, path: &str, query: &str) -> Self {
        let socket =
            client.socket(&format!("{path}/stream?{query}"), &[]).await.expect("a terminal");
        Self { path: path.to_owned(), unread: Vec::new(), socket }
    }

    pub async fn press(&mut self, keys: &str) {
        self.socket.send(Message::binary(keys.to_owned())).await.expect("an open terminal");
    }

    pub async fn request(&mut self, request: Value) {
        self.socket.send(request.to_string().into()).await.expect("an open terminal");
    }

    /// Gives the command's echo and output.
    pub async fn run(&mut self, command: &str) -> String {
        self.press(&format!("{command}; echo the-$((1 + 1))nd\r")).await;
        self.until("the-2nd").await
    }

    /// Takes the output up to and including this text.
    pub async fn until(&mut self, wanted: &str) -> String {
        let mut searched = 0;
        loop {
            let mut places = self.unread[searched..].windows(wanted.len());
            if let Some(place) = places.position(|text| text == wanted.as_bytes()) {
                let rest = self.unread.split_off(searched + place + wanted.len());
                return String::from_utf8_lossy(&std::mem::replace(&mut self.unread, rest)).into();
            }
            searched = self.unread.len().saturating_sub(wanted.len());
            self.next(wanted).await;
        }
    }

    /// The next message of this type. The socket's end counts as one of the type `close`.
    pub async fn message(&mut self, kind: &str) -> Value {
        loop {
            let message = self.next(kind).await;
            if message["type"] == kind {
                return message;
            }
        }
    }

    /// Null for output.
    pub async fn next(&mut self, awaited: &str) -> Value {
        let end = String::from_utf8_lossy(&self.unread[self.unread.len().saturating_sub(500)..]);
        let what = format!("{awaited:?} after {end:?}");
        match patiently(&what, self.socket.next()).await {
            Some(Ok(Message::Binary(output))) => self.unread.extend_from_slice(&output),
            Some(Ok(Message::Text(json))) => return serde_json::from_str(&json).expect("JSON"),
            Some(Ok(Message::Close(Some(close)))) => {
                return json!({ "type": "close", "code": u16::from(close.code) });
            }
            Some(Ok(_)) => {}
            ended => panic!("{ended:?} in place of {what}"),
        }
        Value::Null
    }
}
