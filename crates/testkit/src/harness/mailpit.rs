//! A real mail server, which keeps what it receives.

use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tokio::net::TcpSocket;

use super::{Client, eventually, reserve_port};

const USER: &str = "ongoing";
const PASSWORD: &str = "smtp-password-1";

/// Dropping it stops the server.
pub struct Mailpit {
    smtp_port: u16,
    api_port: u16,
    server: Option<Child>,
    _reserved: [TcpSocket; 2],
}

impl Mailpit {
    /// Not started yet, so that mail to it fails.
    pub fn new() -> Self {
        let ((smtp, smtp_port), (api, api_port)) = (reserve_port(), reserve_port());
        Self { smtp_port, api_port, server: None, _reserved: [smtp, api] }
    }

    pub async fn start(&mut self) {
        let mut command = Command::new("mailpit");
        command
            .args([
                format!("--smtp=127.0.0.1:{}", self.smtp_port),
                format!("--listen=127.0.0.1:{}", self.api_port),
            ])
            .args(["--smtp-auth-allow-insecure", "--smtp-disable-rdns", "--disable-version-check"])
            .env("MP_SMTP_AUTH", format!("{USER}:{PASSWORD}"))
            .stdout(Stdio::null());
        self.server = Some(command.spawn().expect("`mailpit`, which `scripts/env` installs"));
        let listens =
            async |port| tokio::net::TcpStream::connect(("127.0.0.1", port)).await.is_ok();
        eventually("Mailpit", async || {
            listens(self.smtp_port).await && listens(self.api_port).await
        })
        .await;
    }

    /// The body for `PUT /mail/smtp`.
    pub fn settings(&self) -> Value {
        json!({
            "host": "127.0.0.1", "port": self.smtp_port, "security": "none",
            "username": USER, "password": PASSWORD, "from": "Ongoing <ongoing@example.com>",
        })
    }

    /// Waits until it has at least so many mails, and gives them all, oldest first. Each has `To`,
    /// `Subject`, `Text` and `HTML`.
    pub async fn received(&self, at_least: usize) -> Vec<Value> {
        let api = Client::new(&format!("127.0.0.1:{}", self.api_port), None);
        let list =
            async || api.get("messages").await["messages"].as_array().expect("a list").clone();
        eventually("mail", async || list().await.len() >= at_least).await;
        let mut mails = Vec::new();
        for summary in list().await.iter().rev() {
            mails.push(
                api.get(&format!("message/{}", summary["ID"].as_str().expect("an id"))).await,
            );
        }
        mails
    }
}

impl Default for Mailpit {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Mailpit {
    fn drop(&mut self) {
        if let Some(server) = &mut self.server {
            let _ = server.kill().and_then(|()| server.wait());
        }
    }
}
