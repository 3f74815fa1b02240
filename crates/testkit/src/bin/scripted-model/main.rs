//! Serves the scripted model, or prepares an installation for the demo.

mod demo;
mod vendors;

use anyhow::Context;
use clap::{Parser, Subcommand};
use ongoing_testkit::{
    model::{Options, ScriptedModel},
    push::PushService,
};
use serde_json::json;

/// A stand-in for Anthropic's and OpenAI's models. Prints its URL, then serves until stopped.
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true)]
struct Arguments {
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0")]
    listen: String,
    /// Refuse every other API key
    #[arg(long)]
    key: Option<String>,
    /// Answer a message that has no directives with a tour of what an agent does
    #[arg(long)]
    tour: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Give a running server a demo user with scripted providers, and print the sign-in link
    Demo(demo::Demo),
    /// Stand in for the vendors' sign-in, until the input closes. Prints `proxy` and `caCertificate`
    /// as JSON, then answers each line: Claude's sign-in URL, ChatGPT's user code, or `limit`
    Vendors,
    /// Stand in for a push service. Prints its `address` and a `subscription` as JSON, and then
    /// each message that it gets
    Push,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let Arguments { listen, key, tour, command } = Arguments::parse();
    if let Some(Command::Vendors) = command {
        return vendors::serve().await;
    }
    if let Some(Command::Push) = command {
        let mut service = PushService::start().await;
        let subscription = service.subscription("browser");
        println!("{}", json!({ "address": service.address, "subscription": subscription }));
        loop {
            println!("{}", json!(service.whenever_next().await));
        }
    }
    if let Some(Command::Demo(demo)) = command {
        println!("{}", demo.prepare().await?);
        return Ok(());
    }
    let model = ScriptedModel::listen(&listen, Options { key, tour })
        .await
        .with_context(|| format!("cannot listen on {listen}"))?;
    println!("{}", model.url());
    std::future::pending().await
}
