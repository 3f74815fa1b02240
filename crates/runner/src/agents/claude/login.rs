//! Claude Code's sign-in: it names a page, and takes the code that the page ends with.

use std::io;

use ongoing_link::login::{FOLDER, LoginReport};
use ongoing_types::VendorAccount;
use serde_json::{Value, json};
use tokio::process::Command;

use super::{catalogue, launch::PROGRAM};
use crate::agents::{
    adapter::Lenient,
    login::SignIn,
    process::{self, Input, Process},
};

/// Keeps the login apart from transcripts and settings, which are each thread's own.
pub const STORAGE: (&str, &str) = ("CLAUDE_SECURESTORAGE_CONFIG_DIR", FOLDER);

pub fn sign_in() -> io::Result<(Process, Box<dyn SignIn>)> {
    let arguments =
        ["--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json"];
    let (process, input) = Process::spawn(command().args(arguments))?;
    let dialogue = Dialogue { input, state: String::new(), account: VendorAccount::default() };
    dialogue.request(json!({ "subtype": "initialize" }));
    Ok((process, Box::new(dialogue)))
}

pub fn sign_out() -> Command {
    let mut command = command();
    command.args(["auth", "logout"]);
    command
}

fn command() -> Command {
    let mut command = process::command(PROGRAM, &[]);
    command.envs([STORAGE, ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")]);
    command
}

struct Dialogue {
    input: Input,
    state: String,
    account: VendorAccount,
}

impl SignIn for Dialogue {
    fn read(&mut self, line: &Value) -> Option<LoginReport> {
        let (envelope, answer) = (&line["response"], &line["response"]["response"]);
        match (envelope["request_id"].as_str()?, envelope["error"].as_str()) {
            ("list_models", _) => {
                let (account, models) = (self.account.clone(), catalogue(answer["models"].list()));
                return Some(LoginReport::SignedIn { account, models });
            }
            (_, Some(error)) => return Some(LoginReport::Failed(error.into())),
            ("initialize", _) => {
                self.request(
                    json!({ "subtype": "claude_authenticate", "loginWithClaudeAi": true }),
                );
            }
            ("claude_authenticate", _) => {
                let url = answer["manualUrl"].text();
                let state = url.split(['?', '&']).find_map(|pair| pair.strip_prefix("state="));
                self.state = state.unwrap_or_default().into();
                return Some(LoginReport::Prompt { url: url.into(), user_code: None });
            }
            ("claude_oauth_callback", _) => {
                let [email, plan] = ["email", "subscriptionType"]
                    .map(|field| answer["account"][field].as_str().map(str::to_owned));
                self.account = VendorAccount { email, plan };
                self.request(json!({ "subtype": "list_models" }));
            }
            _ => {}
        }
        None
    }

    /// The page shows `code#state`.
    fn enter(&mut self, code: &str) {
        let (code, state) = code.split_once('#').unwrap_or((code, &self.state));
        self.request(
            json!({ "subtype": "claude_oauth_callback", "authorizationCode": code, "state": state }),
        );
    }
}

impl Dialogue {
    fn request(&self, request: Value) {
        let id = &request["subtype"];
        self.input.send(json!({ "type": "control_request", "request_id": id, "request": request }));
    }
}
