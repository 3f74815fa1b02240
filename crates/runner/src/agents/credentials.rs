//! The file in which a CLI keeps its login. Several sandboxes share it, and only the CLIs write it.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use data_encoding::BASE64URL_NOPAD;
use ongoing_link::login::FOLDER;
use ongoing_types::Agent;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{adapter::Lenient, transcript};

const MAX_BYTES: u64 = 256 * 1024;
const MIN_TOKEN_BYTES: usize = 20;
const HIDDEN: &str = "[hidden: login token]";
/// Codex refreshes a token that has less than this left.
const REFRESH_AHEAD: Duration = Duration::from_secs(5 * 60);
const LOCK_PATIENCE: Duration = Duration::from_secs(30);
const LOCK_PAUSE: Duration = Duration::from_millis(50);

pub struct Credentials {
    file: PathBuf,
    read_as_of: Option<SystemTime>,
    /// All that the file has held.
    tokens: Vec<String>,
    /// Only Codex's tokens say when they expire.
    expiry: Option<SystemTime>,
}

/// Changes whenever the login does, and when it comes due for a refresh.
#[derive(Clone, Copy, PartialEq)]
pub struct Version {
    modified: Option<SystemTime>,
    is_due: bool,
}

impl Credentials {
    pub fn of(agent: Agent) -> Self {
        Self { file: file(agent), read_as_of: None, tokens: Vec::new(), expiry: None }
    }

    pub fn version(&mut self) -> Version {
        self.catch_up();
        let is_due = self.expiry.is_some_and(|expiry| expiry <= SystemTime::now() + REFRESH_AHEAD);
        Version { modified: self.read_as_of, is_due }
    }

    /// A refresh token works once, and Codex takes no lock to use it. So while a refresh is due, one
    /// sandbox at a time starts its CLI, and holds this lock until that is ready.
    pub async fn turn_to_refresh(&mut self) -> Option<File> {
        let (folder, since) = (File::open(FOLDER).ok()?, Instant::now());
        while self.version().is_due && since.elapsed() < LOCK_PATIENCE {
            if folder.try_lock().is_ok() {
                return Some(folder);
            }
            sleep(LOCK_PAUSE).await;
        }
        None
    }

    /// Keeps a token that the agent happens to print out of the thread's log.
    pub fn hide_in(&mut self, line: &mut Value) {
        self.catch_up();
        hide(&self.tokens, line);
    }

    fn catch_up(&mut self) {
        let modified = fs::metadata(&self.file).and_then(|file| file.modified()).ok();
        if modified == self.read_as_of {
            return;
        }
        let content = transcript::read(&self.file, MAX_BYTES).unwrap_or_default();
        // A file that is being written is read again next time.
        let Ok(stored) = serde_json::from_slice::<Value>(&content) else { return };
        self.read_as_of = modified;
        self.expiry = expiry(stored["tokens"]["access_token"].text());
        for token in tokens(&stored) {
            if !self.tokens.iter().any(|known| known == token) {
                self.tokens.push(token.into());
            }
        }
    }
}

pub fn file(agent: Agent) -> PathBuf {
    Path::new(FOLDER).join(match agent {
        Agent::Claude => ".credentials.json",
        Agent::Codex => "auth.json",
    })
}

fn tokens(stored: &Value) -> impl Iterator<Item = &str> {
    let groups = [&stored["claudeAiOauth"], &stored["tokens"]].into_iter();
    let fields = groups.filter_map(Value::as_object).flatten();
    let tokens = fields.filter(|(name, _)| name.to_lowercase().ends_with("token"));
    tokens.map(|(_, token)| token.text()).filter(|token| token.len() >= MIN_TOKEN_BYTES)
}

fn expiry(jwt: &str) -> Option<SystemTime> {
    let claims = BASE64URL_NOPAD.decode(jwt.split('.').nth(1)?.as_bytes()).ok()?;
    let seconds = serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_u64()?;
    UNIX_EPOCH.checked_add(Duration::from_secs(seconds))
}

fn hide(tokens: &[String], tree: &mut Value) {
    match tree {
        Value::String(text) => {
            for token in tokens {
                if text.contains(token) {
                    *text = text.replace(token, HIDDEN);
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| hide(tokens, item)),
        Value::Object(fields) => fields.values_mut().for_each(|field| hide(tokens, field)),
        _ => {}
    }
}
