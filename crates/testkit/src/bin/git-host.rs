//! Serves a git host for a test in another language.

use clap::Parser;
use ongoing_testkit::{gitea::Gitea, github::GitHub};
use serde_json::{Value, json};

/// Prints one line of JSON, then serves until its standard input is closed.
#[derive(Parser)]
enum Host {
    /// A real Gitea: `address`, and a private repository's `url`, `token` and `gitDir`
    Gitea,
    /// The stand-in for GitHub: `address`, `url`, `app` for `PUT /github/app`, and the `gitDir` of
    /// acme/shop
    Github,
}

#[tokio::main]
async fn main() {
    match Host::parse() {
        Host::Gitea => {
            let Gitea { address, url, token, repository, .. } = &Gitea::start().await;
            serve(
                json!({ "address": address, "url": url, "token": token, "gitDir": repository.0 }),
            );
        }
        Host::Github => {
            let github = GitHub::start().await;
            let (url, app, shop) = (github.url(), github.app(), github.repository("acme/shop"));
            serve(json!({ "address": github.address, "url": url, "app": app, "gitDir": shop.0 }));
        }
    }
}

/// The input also closes when the test dies, so no server outlives it.
fn serve(description: Value) {
    println!("{description}");
    std::io::copy(&mut std::io::stdin(), &mut std::io::sink()).ok();
}
