//! The command line.

mod doctor;
mod image;
mod serve;
mod user;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use ongoing_control::store::Store;

use crate::{Config, backup, client, config::Flags, logs};

/// Hand work to a coding agent and walk away.
#[derive(Parser)]
#[command(name = "ongoing", version)]
pub struct Cli {
    #[command(subcommand)]
    command: AnyCommand,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Subcommand)]
enum AnyCommand {
    #[command(flatten)]
    Server(Command),
    #[command(flatten)]
    Client(Box<client::Command>),
    /// Prints the script that makes a shell complete these commands
    Completions { shell: clap_complete::Shell },
}

/// Those that work on an installation itself, and so read its settings.
#[derive(Subcommand)]
enum Command {
    /// Runs the server
    Serve {
        /// The address and port to listen on [default: 127.0.0.1:7800]
        #[arg(long, value_name = "ADDRESS")]
        listen: Option<String>,
        /// The address and port of the separate origin for published pages
        #[arg(long, value_name = "ADDRESS")]
        apps_listen: Option<String>,
    },
    /// Manages users
    #[command(subcommand)]
    User(user::Command),
    /// Prepares the sandbox image, which the server otherwise does as it starts
    Image,
    /// Checks the database, the blob store, the engines, the image, mail and the providers, and says how to mend each
    Doctor,
    /// Writes the database, its key, published files and volumes to one archive, also while the server runs
    Backup(backup::Backup),
    /// Makes an installation from a backup, in an empty data folder
    Restore(backup::Restore),
    /// Replaces a key that is lost with the configured one, or a new one. Stored secrets have to be entered again
    AdoptKey,
    /// Moves the installation from SQLite to an empty PostgreSQL database, while no server runs
    MigrateDatabase(backup::Migrate),
}

impl Cli {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        match self.command {
            AnyCommand::Server(command) => command.run(self.flags).await,
            AnyCommand::Client(command) => Ok(command.run().await),
            AnyCommand::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "ongoing", &mut script);
                std::io::Write::write_all(&mut std::io::stdout(), &script)?;
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}

impl Command {
    async fn run(self, mut flags: Flags) -> anyhow::Result<ExitCode> {
        if let Self::Serve { listen, apps_listen } = &self {
            (flags.listen, flags.apps_listen) = (listen.clone(), apps_listen.clone());
        }
        let config = Config::load(&flags)?;
        logs::start(config.log_format, config.log_level);
        match self {
            Self::Serve { .. } => serve::run(config).await?,
            Self::User(command) => command.run(&config).await?,
            Self::Image => image::run(&config).await?,
            Self::Backup(backup) => backup.run(&config).await?,
            Self::Restore(restore) => restore.run(&config).await?,
            Self::MigrateDatabase(migrate) => migrate.run(&config).await?,
            Self::AdoptKey => adopt_key(&config).await?,
            Self::Doctor => return doctor::run(&config).await,
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn adopt_key(config: &Config) -> anyhow::Result<()> {
    let key = config.key();
    Store::adopt_key(&config.data_dir, config.database_url.as_deref(), &key).await?;
    eprintln!("The installation's key is now {key}. Give it to every server, and restart them.");
    Ok(())
}
