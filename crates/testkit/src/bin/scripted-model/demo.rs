//! Sets up the demo through the same command and API that a person would use. It is safe to repeat.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::process::Command;

#[derive(clap::Args)]
pub struct Demo {
    /// The `ongoing` binary
    #[arg(long, value_name = "BINARY")]
    ongoing: PathBuf,
    #[arg(long, value_name = "DIR")]
    data_dir: PathBuf,
    /// Where the server listens
    #[arg(long, value_name = "URL")]
    server: String,
    /// Where the scripted model listens
    #[arg(long, value_name = "URL")]
    model: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct User {
    api_key: String,
    sign_in_url: String,
}

impl Demo {
    /// Returns the demo user's sign-in link.
    pub async fn prepare(&self) -> anyhow::Result<String> {
        let user = self.add_user().await?;
        let client = reqwest::Client::builder().no_proxy().build()?;
        let url = format!("{}/api/v1/gateway/providers", self.server.trim_end_matches('/'));
        let existing = send(client.get(&url), &user).await?;
        let model = self.model.trim_end_matches('/');
        for (name, kind, base_url) in [
            ("Scripted model (Anthropic API)", "anthropic", model.to_owned()),
            ("Scripted model (OpenAI API)", "openai", format!("{model}/v1")),
        ] {
            let mut provider = json!({ "baseUrl": base_url, "apiKey": "scripted" });
            let mut providers = existing["items"].as_array().into_iter().flatten();
            let request = match providers.find(|known| known["name"] == name) {
                Some(known) if known["baseUrl"] == base_url => continue,
                // The model may listen on another port than last time.
                Some(known) => {
                    client.patch(format!("{url}/{}", known["id"].as_str().unwrap_or_default()))
                }
                None => {
                    provider["name"] = name.into();
                    provider["kind"] = kind.into();
                    client.post(&url)
                }
            };
            send(request.json(&provider), &user).await?;
        }
        Ok(user.sign_in_url)
    }

    async fn add_user(&self) -> anyhow::Result<User> {
        let output = Command::new(&self.ongoing)
            .args(["user", "add", "demo@example.com", "--org", "Demo", "--data-dir"])
            .arg(&self.data_dir)
            .output()
            .await
            .with_context(|| format!("cannot run {}", self.ongoing.display()))?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "`ongoing user add` failed: {}", complaint.trim());
        serde_json::from_slice(&output.stdout).context("`ongoing user add` printed no user")
    }
}

async fn send(request: reqwest::RequestBuilder, user: &User) -> anyhow::Result<Value> {
    let response =
        request.bearer_auth(&user.api_key).send().await.context("cannot reach the server")?;
    let status = response.status();
    let body = response.text().await?;
    ensure!(status.is_success(), "the server answered {status}: {body}");
    Ok(serde_json::from_str(&body)?)
}
