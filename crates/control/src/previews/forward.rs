//! Carries one request to a port in a sandbox. Each has a connection of its own, which costs less
//! than a millisecond and is never stale after a dev server's restart.

use axum::{
    body::Body,
    http::{Request, Response, StatusCode, header::SEC_WEBSOCKET_PROTOCOL},
};
use futures::TryStreamExt;
use hyper::{
    client::conn::http1,
    upgrade::{self, Upgraded},
};
use hyper_util::rt::TokioIo;
use ongoing_link::tunnel::{Destination, Refusal};
use ongoing_types::{ApiError, ErrorCode, ThreadState};
use tokio::{io, sync::oneshot};
use tokio_util::io::{ReaderStream, StreamReader};

use crate::{
    Control, Result,
    checkpoints::recording::note_outsider,
    threads::{self, ThreadRow},
    workspace::Presence,
};

/// A request that may go to a preview.
pub struct Visit {
    pub(super) presence: Presence,
    pub(super) port: u16,
}

impl Visit {
    /// It changes no header. The first sentence of an error can stand as a heading.
    pub async fn forward(self, mut request: Request<Body>) -> Result<Response<Body>> {
        let Self { mut presence, port } = self;
        if presence.thread.state == ThreadState::Ended {
            return Err(threads::ended().into());
        }
        // What listens during a run may be the run's, with its secrets.
        if presence.thread.run_id().is_some() {
            return Err(refused(Refusal::Paused, port).into());
        }
        let asleep = "The thread is asleep. That stopped its servers. Wake it, and start this one \
                      again or ask the agent to.";
        let runner = presence.runner().await?;
        let runner = runner.ok_or_else(|| ErrorCode::Unavailable.because(asleep))?;
        let (control, thread) = (presence.control.clone(), presence.thread.clone());
        // The dev server may store what the person sends it.
        let may_store = !request.method().is_safe();
        if may_store {
            note_outsider(&control, &thread).await?;
        }
        let opened = runner.tunnel(&Destination::Port(port)).await?;
        let (stream, place) = opened.map_err(|refusal| refused(refusal, port))?;
        // Some small servers know their headers in one spelling only.
        let mut settings = http1::Builder::new();
        let shaken = settings.title_case_headers(true).handshake(TokioIo::new(stream)).await;
        let (mut sender, connection) = shaken.map_err(|_| no_answer(port))?;

        let browser = upgrade::on(&mut request);
        let author = (!only_reloads(&request)).then(|| (control.clone(), thread.clone()));
        let (switched, program) = oneshot::channel::<upgrade::OnUpgrade>();
        let carried = async move {
            let _place = place;
            connection.with_upgrades().await.ok()?;
            let (program, browser) = (program.await.ok()?.await.ok()?, browser.await.ok()?);
            carry_socket(browser, program, author.as_ref()).await.ok()
        };
        let carried = async move { presence.during(carried).await };
        tokio::spawn(control.draining.clone().run_until_cancelled_owned(carried));

        let mut response = sender.send_request(request).await.map_err(|_| no_answer(port))?;
        runner.0.activity.note(&control);
        // A turn may have begun meanwhile.
        if may_store {
            note_outsider(&control, &thread).await?;
        }
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            _ = switched.send(upgrade::on(&mut response));
        }
        Ok(response.map(Body::new))
    }
}

/// An editor or a notebook stores what comes over its WebSocket, so the turns that run in the
/// `author`'s workspace are told before the program is.
async fn carry_socket(
    browser: Upgraded,
    program: Upgraded,
    author: Option<&(Control, ThreadRow)>,
) -> io::Result<()> {
    let (from_browser, to_browser) = io::split(TokioIo::new(browser));
    let sent = ReaderStream::new(from_browser).and_then(|part| async move {
        if let Some((control, thread)) = author.filter(|_| !is_control_frame(&part)) {
            _ = note_outsider(control, thread).await;
        }
        Ok(part)
    });
    let mut browser = io::join(StreamReader::new(Box::pin(sent)), to_browser);
    io::copy_bidirectional(&mut browser, &mut TokioIo::new(program)).await.map(drop)
}

/// A page pings the socket for hot module replacement by itself, which would put every turn in doubt.
fn only_reloads(request: &Request<Body>) -> bool {
    let protocol = request.headers().get(SEC_WEBSOCKET_PROTOCOL).and_then(|it| it.to_str().ok());
    [request.uri().path(), protocol.unwrap_or_default()].iter().any(|name| name.ends_with("hmr"))
}

/// Whether this is exactly one ping, pong or close, with the four bytes of its mask.
fn is_control_frame(part: &[u8]) -> bool {
    matches!(part, [0x88..=0x8a, length, rest @ ..] if rest.len() == 4 + usize::from(length & 0x7f))
}

fn refused(refusal: Refusal, port: u16) -> ApiError {
    ErrorCode::Unavailable.because(match refusal {
        Refusal::Absent => format!(
            "Nothing listens on port {port}. Start a server there, on localhost or on 0.0.0.0, or \
             ask the agent to."
        ),
        Refusal::Paused => "An app is running. Previews go on when it is done.".to_owned(),
    })
}

fn no_answer(port: u16) -> ApiError {
    ErrorCode::Unavailable.because(format!(
        "Port {port} gave no answer. Its server may be restarting, or may not speak plain HTTP."
    ))
}
