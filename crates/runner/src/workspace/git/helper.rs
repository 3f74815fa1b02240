//! What the agent's own git starts with: an author, and this program as a credential helper.

use std::{
    env, fs,
    io::{self, Read, Write},
    net::TcpStream,
    time::Duration,
};

use ongoing_link::{
    git::{CREDENTIAL_PATH, GitDefaults},
    protocol::Launch,
};

use crate::agents::HOME;

const MODE: &str = "git-credential";
/// Longer than the server waits for a person.
const PATIENCE: Duration = Duration::from_secs(120);

pub fn configure(launch: &mut Launch) -> io::Result<()> {
    // In front, so that a project's own variables win.
    let variables = [write_defaults(&launch.git)?, ("GIT_TERMINAL_PROMPT", "0".to_owned())];
    launch.environment.splice(..0, variables.map(|(name, value)| (name.into(), value)));
    Ok(())
}

/// Writes them as the system's configuration, which every other one overrides, and returns the
/// variable that names it.
pub fn write_defaults(defaults: &GitDefaults) -> io::Result<(&'static str, String)> {
    let GitDefaults { author, github_url } = defaults;
    let helper = format!("{} {MODE} {}", env::current_exe()?.display(), super::relay_url());
    let [name, email, github_url, helper] = [&author.name, &author.email, github_url, &helper]
        .map(|text| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")));
    let config = format!(
        "[include]\n\tpath = /etc/gitconfig\n[user]\n\tname = {name}\n\temail = {email}\n\
         [credential {github_url}]\n\thelper = {helper}\n\tuseHttpPath = true\n"
    );
    let file = format!("{HOME}/.ongoing-gitconfig");
    fs::write(&file, config)?;
    Ok(("GIT_CONFIG_SYSTEM", file))
}

/// Serves git, if it was git that started this process.
pub fn serve_if_asked() -> Option<io::Result<()>> {
    match &Vec::from_iter(env::args().skip(1))[..] {
        [mode, _, verb] if mode == MODE && verb == "store" => Some(Ok(())),
        [mode, relay_url, verb] if mode == MODE => Some(ask(relay_url, verb)),
        _ => None,
    }
}

/// The server answers in git's format, or refuses in words for the agent.
fn ask(relay_url: &str, verb: &str) -> io::Result<()> {
    let question = io::read_to_string(io::stdin())?;
    let mut relay = TcpStream::connect(relay_url.trim_start_matches("http://"))?;
    relay.set_read_timeout(Some(PATIENCE))?;
    let length = question.len();
    let head =
        format!("POST {CREDENTIAL_PATH}/{verb} HTTP/1.0\r\nContent-Length: {length}\r\n\r\n");
    relay.write_all((head + &question).as_bytes())?;
    let mut answer = String::new();
    relay.read_to_string(&mut answer)?;
    let (head, body) = answer.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
    match head.split(' ').nth(1) {
        Some("200") => io::stdout().write_all(body.as_bytes()),
        _ => writeln!(io::stderr(), "{body}"),
    }
}
