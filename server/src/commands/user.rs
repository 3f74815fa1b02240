//! `ongoing user`.

use ongoing_control::{
    Clock,
    accounts::users::{self, NewUser},
};
use serde_json::json;

use crate::{Config, http::SIGN_IN_LINK_PATH};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Makes a user unless they exist, and prints a new API key and a one-time sign-in link
    Add {
        email: String,
        /// Their organization. If it is new, it is made, with them as its admin
        #[arg(long, value_name = "NAME")]
        org: String,
        /// Makes them the installation's owner, in place of the present one
        #[arg(long)]
        owner: bool,
        /// Removes their password and ends their sessions, so that they can set a new one. Their API keys stay
        #[arg(long)]
        reset_password: bool,
    },
}

impl Command {
    pub async fn run(self, config: &Config) -> anyhow::Result<()> {
        let Self::Add { email, org, owner, reset_password } = self;
        let store = config.open_store().await?;
        let access = users::add(
            &store,
            NewUser { email, org, owner, reset_password },
            Clock::default().now(),
        )
        .await?;

        let last_served = store.public_url().await?.filter(|_| config.public_url.is_none());
        let origin = last_served.unwrap_or_else(|| config.origin(config.listen));
        let link = format!("{origin}{SIGN_IN_LINK_PATH}?token={}", access.sign_in_token);
        println!(
            "{}",
            json!({ "userId": access.user_id, "apiKey": access.api_key, "signInUrl": link })
        );
        Ok(())
    }
}
