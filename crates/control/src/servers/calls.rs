//! Calls from one server to another. Each is a connection to the port that serves everybody, which is
//! upgraded to TLS, names its purpose, and is then that purpose's alone.

use std::{
    collections::HashSet,
    io,
    time::{Duration, Instant},
};

use axum::{
    body::Body,
    extract::Request,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use hyper::{
    client::conn::http1,
    upgrade::{self, OnUpgrade, Upgraded},
};
use hyper_util::rt::TokioIo;
use ongoing_types::{ErrorCode, ThreadId};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
    time::{sleep, timeout},
};
use tokio_rustls::TlsStream;

use super::{Member, Tls};
use crate::{Control, Error, driver, events, workspace::git};

pub const CALL_PATH: &str = "/servers/call";
const PROTOCOL: &str = "ongoing-server";
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
const REDIAL_AFTER: Duration = Duration::from_millis(250);
/// By then a server that has died is no longer a member. So one that still is has a wrong address,
/// unless it is stopping.
const PATIENCE: Duration = Duration::from_secs(15);

pub type Call = TlsStream<TokioIo<Upgraded>>;

#[derive(Serialize, Deserialize)]
pub enum Purpose {
    /// Only finds out whether the call gets through.
    Greeting,
    /// Requests to the thread's runner.
    Pass(ThreadId),
    /// What the thread's agent is writing.
    Deltas(ThreadId),
    /// One request of git in the thread's sandbox, for a tunnel that the called server has opened.
    Git(ThreadId),
    /// What a person has pasted, for a sign-in that the called server attends.
    LoginCode { attempt: String, code: String },
}

impl Control {
    /// Keeps trying for a while. `None` if that server has left meanwhile.
    pub(crate) async fn call(&self, to: &Member, purpose: Purpose) -> io::Result<Option<Call>> {
        let since = Instant::now();
        let attempts = async {
            loop {
                let dialled = timeout(HANDSHAKE_TIMEOUT, dial(self, to, &purpose)).await;
                let cause = match dialled {
                    Ok(Ok(call)) => return Ok(call),
                    Ok(Err(cause)) => cause,
                    Err(_) => io::Error::other("nothing answers there"),
                };
                if since.elapsed() > PATIENCE && !self.is_stopping(to).await.unwrap_or(false) {
                    return Err(cause);
                }
                sleep(REDIAL_AFTER).await;
            }
        };
        self.while_member(to, attempts).await.transpose()
    }

    fn tls(&self) -> &Tls {
        self.tls.get_or_init(|| Tls::new(&self.store.vault))
    }
}

/// Serves `CALL_PATH`.
pub fn answer(control: &Control, mut request: Request) -> Response {
    let is_call = request.headers().get(header::UPGRADE).is_some_and(|it| it == PROTOCOL);
    if !is_call || !control.store.is_shared() {
        return StatusCode::NOT_FOUND.into_response();
    }
    control.spawn(serve(control.clone(), upgrade::on(&mut request)));
    let headers = [(header::CONNECTION, "upgrade"), (header::UPGRADE, PROTOCOL)];
    (StatusCode::SWITCHING_PROTOCOLS, headers).into_response()
}

/// Calls each server that joins, so that a wrong address is in the log before a request meets it.
pub async fn greet_newcomers(control: Control) {
    let (mut members, mut greeted) = (control.members(), HashSet::new());
    loop {
        let others = members.borrow_and_update().clone();
        greeted.retain(|id| others.iter().any(|other| other.id == *id));
        for other in others.into_iter().filter(|other| other.id != control.server_id()) {
            if greeted.insert(other.id.clone()) {
                let caller = control.clone();
                control.spawn(async move {
                    let greeting = caller.call(&other, Purpose::Greeting).await;
                    drop(greeting.map_err(|cause| out_of_reach(&other, &cause)));
                });
            }
        }
        _ = members.changed().await;
    }
}

/// Logs the address and the cause, which are for the operator alone.
pub fn out_of_reach(server: &Member, cause: &io::Error) -> Error {
    let Member { id, address, .. } = server;
    tracing::warn!(
        "The server {id} is alive, but cannot be reached at {address}: {cause}. Set its \
         `peer_address` to a host and port at which this server reaches its `listen`."
    );
    Error(ErrorCode::Unavailable.because(
        "Another server runs this thread, and this one cannot reach it. Ask the operator to check \
         `peer_address`; the log has the cause.",
    ))
}

/// JSON behind its length.
pub async fn send(to: &mut (impl AsyncWrite + Unpin), message: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_vec(message)?;
    let length = u32::try_from(json.len()).map_err(io::Error::other)?;
    to.write_all(&[&length.to_be_bytes()[..], &json].concat()).await?;
    to.flush().await
}

pub async fn receive<T: DeserializeOwned>(from: &mut (impl AsyncRead + Unpin)) -> io::Result<T> {
    let mut json = vec![0; from.read_u32().await? as usize];
    from.read_exact(&mut json).await?;
    Ok(serde_json::from_slice(&json)?)
}

async fn dial(control: &Control, to: &Member, purpose: &Purpose) -> io::Result<Call> {
    let connection = TcpStream::connect(&to.address).await?;
    connection.set_nodelay(true)?;
    let upgraded = ask_to_upgrade(connection, &to.address).await;
    let upgraded =
        upgraded.map_err(|_| io::Error::other("what answers there is no server of Ongoing's"))?;
    let name = PROTOCOL.try_into().map_err(io::Error::other)?;
    let secured = control.tls().connector.connect(name, TokioIo::new(upgraded)).await;
    let mut call =
        secured.map_err(|_| io::Error::other("the server there does not have this one's key"))?;
    send(&mut call, &(control.as_member(), &to.id, purpose)).await?;
    match receive(&mut call).await? {
        true => Ok(call.into()),
        false => Err(io::Error::other("another of the servers answers there")),
    }
}

async fn ask_to_upgrade(connection: TcpStream, host: &str) -> anyhow::Result<Upgraded> {
    let request = Request::get(CALL_PATH)
        .header(header::HOST, host)
        .header(header::CONNECTION, "upgrade")
        .header(header::UPGRADE, PROTOCOL)
        .body(Body::empty())?;
    let (mut sender, connection) = http1::handshake(TokioIo::new(connection)).await?;
    let upgraded = async move { upgrade::on(sender.send_request(request).await?).await };
    Ok(tokio::try_join!(upgraded, connection.with_upgrades())?.0)
}

async fn serve(control: Control, upgraded: OnUpgrade) {
    let accepted = timeout(HANDSHAKE_TIMEOUT, accept(&control, upgraded)).await;
    let Ok(Ok((call, caller, purpose))) = accepted else { return };
    let served = async {
        match &purpose {
            Purpose::Greeting => Ok(()),
            Purpose::Pass(thread) => driver::forwarding::serve(&control, thread, call).await,
            Purpose::Deltas(thread) => events::feed::serve(&control, thread, call).await,
            Purpose::Git(thread) => git::serve_call(&control, thread, call).await,
            Purpose::LoginCode { attempt, code } => {
                control.logins.codes.enter(attempt, code.clone());
                Ok(())
            }
        }
    };
    control.while_member(&caller, served).await;
}

async fn accept(control: &Control, upgraded: OnUpgrade) -> anyhow::Result<(Call, Member, Purpose)> {
    let mut call = control.tls().acceptor.accept(TokioIo::new(upgraded.await?)).await?;
    let (caller, called, purpose): (_, String, _) = receive(&mut call).await?;
    let is_for_us = called == control.server_id();
    send(&mut call, &is_for_us).await?;
    anyhow::ensure!(is_for_us);
    Ok((call.into(), caller, purpose))
}
