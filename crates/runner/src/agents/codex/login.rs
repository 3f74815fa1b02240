//! Codex's sign-in: it shows a device code, and waits until that is entered at the vendor.

use std::io;

use ongoing_link::login::LoginReport;
use ongoing_types::VendorAccount;
use serde_json::{Value, json};
use tokio::process::Command;

use super::{
    launch, model,
    rpc::{self, Rpc},
};
use crate::agents::{adapter::Lenient, login::SignIn, process::Process};

const CONFIG: &str = "cli_auth_credentials_store = \"file\"
analytics.enabled = false
features.apps = false
features.plugins = false
";

pub fn sign_in() -> io::Result<(Process, Box<dyn SignIn>)> {
    let (process, input) = Process::spawn(command()?.arg("app-server"))?;
    let mut rpc = Rpc::start(input);
    rpc.call("account/login/start", json!({ "type": "chatgptDeviceCode" }));
    Ok((process, Box::new(Dialogue { rpc, account: VendorAccount::default() })))
}

pub fn sign_out() -> io::Result<Command> {
    let mut command = command()?;
    command.arg("logout");
    Ok(command)
}

fn command() -> io::Result<Command> {
    launch::command(CONFIG, true, &[])
}

struct Dialogue {
    rpc: Rpc,
    account: VendorAccount,
}

impl SignIn for Dialogue {
    fn read(&mut self, line: &Value) -> Option<LoginReport> {
        let (params, result) = (&line["params"], &line["result"]);
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let method = line["method"].as_str().or(rpc::answered(line).map(|(method, _)| method))?;
        match (method, text(&line["error"]["message"])) {
            ("model/list", _) => {
                let models = result["data"].list().iter().map(model).collect();
                return Some(LoginReport::SignedIn { account: self.account.clone(), models });
            }
            ("account/read", _) => {
                let account = &result["account"];
                self.account = VendorAccount {
                    email: text(&account["email"]),
                    plan: text(&account["planType"]),
                };
                self.rpc.call("model/list", json!({}));
            }
            (_, Some(error)) => return Some(LoginReport::Failed(error)),
            ("account/login/start", _) => {
                let url = result["verificationUrl"].text().into();
                return Some(LoginReport::Prompt { url, user_code: text(&result["userCode"]) });
            }
            ("account/login/completed", _) if params["success"] == true => {
                self.rpc.call("account/read", json!({}));
            }
            ("account/login/completed", _) => {
                return Some(LoginReport::Failed(params["error"].text().into()));
            }
            _ => {}
        }
        None
    }
}
