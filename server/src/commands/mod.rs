//! The command line.

mod doctor;
mod serve;
mod user;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use ongoing_sandbox::Engine;

use crate::{Config, backup, config::Flags, engines, logs};

/// Hand work to a coding agent and walk away.
#[derive(Parser)]
#[command(name = "ongoing", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    flags: Flags,
}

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
    /// Checks the database, the engines, the image, mail and the providers, and says how to mend each
    Doctor,
    /// Writes the database, its key, published files and volumes to one archive, also while the server runs
    Backup(backup::Backup),
    /// Makes an installation from a backup, in an empty data folder
    Restore(backup::Restore),
}

impl Cli {
    pub async fn run(mut self) -> anyhow::Result<ExitCode> {
        if let Command::Serve { listen, apps_listen } = &self.command {
            (self.flags.listen, self.flags.apps_listen) = (listen.clone(), apps_listen.clone());
        }
        let config = Config::load(&self.flags)?;
        logs::start(config.log_format, config.log_level);
        match self.command {
            Command::Serve { .. } => serve::run(config).await?,
            Command::User(command) => command.run(&config).await?,
            Command::Image => prepare_image(&config).await?,
            Command::Backup(backup) => backup.run(&config).await?,
            Command::Restore(restore) => restore.run(&config).await?,
            Command::Doctor => return doctor::run(&config).await,
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn prepare_image(config: &Config) -> anyhow::Result<()> {
    // Installations share images, so this needs no database.
    for (_, engine) in engines::configured(config, "")? {
        engine.prepare(None, &|step| eprintln!("{step}")).await?;
    }
    Ok(())
}
