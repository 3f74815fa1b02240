//! A preview, asked for by its host name at the server's own address.

use reqwest::RequestBuilder;
use serde_json::json;

use super::{Answer, Chat, Client, Terminal, terminal::Socket};

#[derive(Clone)]
pub struct Preview {
    pub origin: String,
    /// The path and the query of its one-time link.
    pub entry: String,
    /// The browser's `Cookie` header, which is empty until it has entered.
    pub cookies: String,
    browser: Client,
}

impl Preview {
    pub const DEV_SERVER: &str = include_str!("dev-server.cjs");

    /// Starts `dev-server.cjs` as a job of the terminal's shell.
    pub async fn serve(chat: &Chat, terminal: &mut Terminal, port: u16, address: &str) {
        let path = format!("{}/files/content?path=dev-server.cjs", chat.path);
        let upload = chat.client.request("PUT", &path).body(Self::DEV_SERVER);
        Answer::to(upload).await.success();
        terminal.press(&format!("node dev-server.cjs {port} {address} &\r")).await;
        terminal.until("Serving").await;
    }

    pub async fn ticket(chat: &Chat, port: u16) -> Self {
        let path = format!("{}/previews", chat.path);
        let ticket = chat.client.call("POST", &path, json!({ "port": port })).await.expect(201);
        let [origin, url] = ["origin", "url"].map(|it| ticket[it].as_str().expect("a URL"));
        let mut browser = chat.client.clone();
        browser.key = None;
        let entry = url.strip_prefix(origin).expect("a link to the origin").to_owned();
        Self { origin: origin.to_owned(), entry, cookies: String::new(), browser }
    }

    pub async fn enter(chat: &Chat, port: u16) -> Self {
        let mut preview = Self::ticket(chat, port).await;
        let entered = preview.get(&preview.entry).await;
        let cookies = entered.headers.get_all("set-cookie").into_iter();
        let pairs = cookies.filter_map(|cookie| cookie.to_str().ok()?.split(';').next());
        preview.cookies = Vec::from_iter(pairs).join("; ");
        entered.expect(303);
        preview
    }

    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        self.browser
            .request(method, path)
            .header("host", self.host())
            .header("cookie", self.cookies.as_bytes())
    }

    pub async fn get(&self, path: &str) -> Answer {
        Answer::to(self.request("GET", path)).await
    }

    /// As a page of that origin opens it.
    pub async fn socket(&self, origin: &str) -> Result<Socket, u16> {
        self.socket_at("/", origin).await
    }

    pub async fn socket_at(&self, path: &str, origin: &str) -> Result<Socket, u16> {
        let headers = [("host", self.host()), ("cookie", &self.cookies), ("origin", origin)];
        self.browser.socket(path, &headers).await
    }

    fn host(&self) -> &str {
        self.origin.rsplit('/').next().expect("a host")
    }
}
