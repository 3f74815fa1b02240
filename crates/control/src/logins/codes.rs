//! Takes a pasted code to the server that attends its sign-in. It is only ever in memory.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::{
    Control, Result,
    servers::calls::{self, Purpose},
};

/// This server's sign-ins that have had no code yet, by their ids.
#[derive(Default)]
pub struct Codes(Mutex<HashMap<String, mpsc::Sender<String>>>);

impl Codes {
    pub fn expect(&self, attempt: &str) -> mpsc::Receiver<String> {
        let (sender, receiver) = mpsc::channel(1);
        self.0.lock().insert(attempt.to_owned(), sender);
        receiver
    }

    pub fn forget(&self, attempt: &str) {
        self.0.lock().remove(attempt);
    }

    /// A second code changes nothing, since the first ends the sign-in either way.
    pub fn enter(&self, attempt: &str, code: String) {
        if let Some(attendant) = self.0.lock().remove(attempt) {
            _ = attendant.try_send(code);
        }
    }
}

/// If that server has left, its sign-in is over.
pub async fn deliver(control: &Control, server: &str, attempt: String, code: String) -> Result<()> {
    if server == control.server_id() {
        control.logins.codes.enter(&attempt, code);
    } else if let Some(server) = control.member(server).await? {
        let call = control.call(&server, Purpose::LoginCode { attempt, code }).await;
        call.map_err(|cause| calls::out_of_reach(&server, &cause))?;
    }
    Ok(())
}
