//! A booth: a sandbox in which a CLI only signs in or out. It has the installation's own image, a
//! login and nothing else, and reaches only that login's vendor.

use std::convert::Infallible;

use axum::{body::Body, http::Request};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use ongoing_gateway::{Gatekeeper, Revocation, Target, Vendor};
use ongoing_link::{
    Link, Stream,
    login::{LoginReport, LoginTask},
    protocol::{FromRunner, Report, ToRunner},
};
use ongoing_sandbox::{EngineError, SandboxSpec};
use ongoing_types::{ErrorCode, ThreadId};
use tokio::task::JoinSet;

use super::capacity;
use crate::{
    Control, Result, logins::LoginRow, network, regions::Slot, servers::Lease, tokens::new_id,
};

/// Dropping it removes the sandbox. One that a crash leaves goes with the next reconciliation.
pub struct Booth {
    link: Link,
    vendor: Vendor,
    connections: JoinSet<()>,
    place: Place,
}

struct Place {
    control: Control,
    region: String,
    id: ThreadId,
    slot: Option<Slot>,
    /// Keeps the reconciliation of other servers away.
    lease: Option<Lease>,
}

impl Booth {
    pub async fn open(control: &Control, login: &LoginRow) -> Result<Self> {
        let unavailable = |error: EngineError| ErrorCode::Unavailable.because(error.to_string());
        let region = control.region(Some(&login.region_id))?;
        region.ensure_image(&None).await.map_err(unavailable)?;
        let id: ThreadId = new_id();
        let (slot, _) = Slot::queue(control, region, &id).await?;
        capacity::await_turn(control, region, &slot).await?;
        let lease = control.lease(&id.to_string()).await?.ok();
        control.drivers.booths.lock().insert(id.clone());
        let place = Place {
            control: control.clone(),
            region: region.id.clone(),
            id,
            slot: Some(slot),
            lease,
        };
        let spec = SandboxSpec {
            thread: place.id.clone(),
            project: None,
            login: Some(login.id.clone()),
            base_image: None,
        };
        let started = region
            .ask(region.engine.start(&spec, &|_| {}))
            .await
            .inspect_err(|_| region.doubt_image());
        let mut link = started.map_err(unavailable)?;
        link.send(ToRunner::Network(network::setup(control)));
        Ok(Self { link, vendor: Vendor::of(login.agent), connections: JoinSet::new(), place })
    }

    /// A closed link is noticed by `next`.
    pub fn send(&mut self, task: LoginTask) {
        self.link.send(ToRunner::Login(task));
    }

    /// Serves the CLI's connections until it has something to say. Safe to cancel.
    pub async fn next(&mut self) -> LoginReport {
        loop {
            tokio::select! {
                Some(stream) = self.link.connections.recv() => self.serve(stream),
                message = self.link.from_runner.recv() => match message {
                    Some(Ok(FromRunner::Report { report: Report::Login(report), .. })) => return report,
                    Some(Ok(_)) => {}
                    _ => return LoginReport::Failed("Its sandbox stopped.".to_owned()),
                },
            }
        }
    }

    fn serve(&mut self, stream: Stream) {
        while self.connections.try_join_next().is_some() {}
        let (control, vendor) = (self.place.control.clone(), self.vendor);
        let service = service_fn(move |request: Request<Incoming>| {
            let (control, request) = (control.clone(), request.map(Body::new));
            async move {
                Ok::<_, Infallible>(control.options.gateway.proxy(&Only(vendor), request).await)
            }
        });
        let connection = http1::Builder::new().serve_connection(TokioIo::new(stream), service);
        self.connections.spawn(async { drop(connection.with_upgrades().await) });
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let (control, region, id) = (self.control.clone(), self.region.clone(), self.id.clone());
        let held = (self.slot.take(), self.lease.take());
        self.control.spawn(async move {
            if let Ok(region) = control.region(Some(&region)) {
                _ = region.remove(&id).await;
            }
            control.drivers.booths.lock().remove(&id);
            drop(held);
        });
    }
}

struct Only(Vendor);

impl Gatekeeper for Only {
    fn vouches_for(&self, target: &Target) -> bool {
        self.0.signs_in_at(target)
    }

    async fn admit(&self, host: &str) -> Result<Revocation, String> {
        Err(format!("A sign-in has no need of {host}."))
    }

    fn record(&self, _host: &str, _refusal: Option<&str>) {}
}
