//! How Codex is started. docs/agents.md gives the reason for each setting.

use std::{
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use ongoing_link::{
    login::ACCOUNT_PATH,
    protocol::{Launch, MCP_PATH, MODEL_PATH},
};
use ongoing_types::Agent;
use serde_json::Value;
use tokio::process::Command;

use crate::agents::{
    ASKING_TOOLS, HOME, PLACEHOLDER_KEY, TOOL_TIMEOUT, WORKSPACE, credentials, process,
};

const PROGRAM: &str = "/opt/ongoing/codex/bin/codex";
/// Empty databases, made with the image.
const NEW_HOME: &str = "/opt/ongoing/codex-home";
const CONFIG: &str = include_str!("config.toml");

pub fn home() -> PathBuf {
    Path::new(HOME).join(".codex")
}

/// Writes the configuration anew, so that nothing of an earlier start, such as trust, lingers.
pub fn prepare(launch: &Launch, relay_url: &str) -> io::Result<Command> {
    let url = |path: &str| Value::from(format!("{relay_url}{path}")).to_string();
    let mut config =
        CONFIG.replace("\"MODEL_URL\"", &url(MODEL_PATH)).replace("\"MCP_URL\"", &url(MCP_PATH));
    // The provider's table is the file's last.
    config = match launch.subscription {
        true => format!(
            "chatgpt_base_url = {}\n{config}requires_openai_auth = true\n",
            url(&format!("{ACCOUNT_PATH}/backend-api"))
        ),
        false => config + "env_key = \"RELAY_KEY\"\n",
    };
    config = config.replace("\"TOOL_TIMEOUT\"", &TOOL_TIMEOUT.as_secs().to_string());
    for tool in ASKING_TOOLS {
        config += &format!("[mcp_servers.og-thread.tools.{tool}]\napproval_mode = \"prompt\"\n");
    }
    // Marked "untrusted", a workspace would lose its AGENTS.md too. Unmarked, it loses the rest.
    if launch.trust_workspace {
        config += &format!("[projects.\"{WORKSPACE}\"]\ntrust_level = \"trusted\"\n");
    }
    let mut command = command(&config, launch.subscription, &launch.environment)?;
    command.arg("app-server").env("RELAY_KEY", PLACEHOLDER_KEY);
    Ok(command)
}

/// Codex in a home with this configuration, which leads to the mounted login if it is to use that.
pub fn command(
    config: &str,
    with_login: bool,
    environment: &[(String, String)],
) -> io::Result<Command> {
    if !home().exists() {
        furnish_home()?;
    }
    fs::write(home().join("config.toml"), config)?;
    // Codex has no setting for this file's place, but it writes through a link.
    let link = home().join("auth.json");
    _ = fs::remove_file(&link);
    if with_login {
        symlink(credentials::file(Agent::Codex), link)?;
    }
    let mut command = process::command(PROGRAM, environment);
    command.env("CODEX_HOME", home());
    // Its routine complaints would crowd the cause of an exit out of the error output.
    command.env("RUST_LOG", "off");
    Ok(command)
}

/// Notes the instructions, and tells whether the conversation last had others.
pub fn instructions_changed(instructions: &str) -> bool {
    let path = home().join("instructions.last");
    let changed = fs::read_to_string(&path).ok().is_none_or(|last| last != instructions);
    if changed {
        _ = fs::write(path, instructions);
    }
    changed
}

/// The home appears whole or not at all, since Codex would not start on half a database.
fn furnish_home() -> io::Result<()> {
    let draft = home().with_extension("new");
    fs::create_dir_all(&draft)?;
    for file in fs::read_dir(NEW_HOME)? {
        let file = file?;
        fs::copy(file.path(), draft.join(file.file_name()))?;
    }
    fs::rename(draft, home())
}
