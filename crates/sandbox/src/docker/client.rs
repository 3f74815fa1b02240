//! Finding a Docker engine, the requests that sandboxes and images share, and putting the engine's
//! failures into words.

use std::{collections::HashMap, env, path::PathBuf, time::Duration};

use bollard::{
    errors::Error,
    models::ContainerSummary,
    query_parameters::{InspectImageOptions, ListContainersOptions, RemoveContainerOptions},
};

use super::remote::{self, DockerTls};
use crate::{EngineError, engine::root_cause};

/// An engine that has answered.
pub struct Client {
    pub api: bollard::Docker,
    pub cpus: Option<i64>,
    pub architecture: String,
    host: String,
}

const SYSTEM_SOCKET: &str = "/var/run/docker.sock";

/// Docker Desktop, rootless Docker, Colima, OrbStack and Podman.
const USER_SOCKETS: [(&str, &str); 6] = [
    ("HOME", ".docker/run/docker.sock"),
    ("HOME", ".docker/desktop/docker.sock"),
    ("XDG_RUNTIME_DIR", "docker.sock"),
    ("HOME", ".colima/default/docker.sock"),
    ("HOME", ".orbstack/run/docker.sock"),
    ("XDG_RUNTIME_DIR", "podman/podman.sock"),
];

const GREETING_TIMEOUT: Duration = Duration::from_secs(10);
const REMOVAL_ATTEMPTS: u32 = 200;
const REMOVAL_PAUSE: Duration = Duration::from_millis(50);

impl Client {
    pub async fn connect(host: Option<&str>, tls: Option<&DockerTls>) -> Result<Self, EngineError> {
        let host = host.map_or_else(default_host, str::to_owned);
        let greet = async {
            let api = match host.split_once("://") {
                Some(("tcp" | "http", address)) => remote::connect(address, tls)?,
                _ => bollard::Docker::connect_with_host(&host)?,
            };
            let api = api.negotiate_version().await?;
            Ok((api.info().await?, api))
        };
        let greeted = tokio::time::timeout(GREETING_TIMEOUT, greet).await;
        let (info, api) = greeted
            .unwrap_or(Err(Error::RequestTimeoutError))
            .map_err(|error| unreachable(&host, &error))?;
        Ok(Self { api, cpus: info.ncpu, architecture: info.architecture.unwrap_or_default(), host })
    }

    /// Asked anew each time, since one may have been installed.
    pub async fn runtimes(&self) -> Result<Vec<String>, EngineError> {
        let info = self.api.info().await.map_err(|error| self.explain("describe itself", error))?;
        let mut runtimes = Vec::from_iter(info.runtimes.unwrap_or_default().into_keys());
        runtimes.sort();
        Ok(runtimes)
    }

    pub async fn has_image(&self, name: &str) -> Result<bool, EngineError> {
        let image = found(self.api.inspect_image(name, None::<InspectImageOptions>).await);
        image.map(|image| image.is_some()).map_err(|error| self.explain("look for an image", error))
    }

    /// Takes `key` or `key=value`, and includes containers that do not run.
    pub async fn containers_labelled(
        &self,
        label: String,
    ) -> Result<Vec<ContainerSummary>, EngineError> {
        let filters = Some(HashMap::from([("label".into(), vec![label])]));
        let options = ListContainersOptions { all: true, filters, ..Default::default() };
        let containers = self.api.list_containers(Some(options)).await;
        containers.map_err(|error| self.explain("list its containers", error))
    }

    /// Returns once the container is gone, also if someone else was removing it already. Named
    /// volumes stay.
    pub async fn remove_container(&self, name: &str) -> Result<(), EngineError> {
        let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
        let mut attempts = 0;
        loop {
            match found(self.api.remove_container(name, Some(options.clone())).await) {
                Ok(_) => return Ok(()),
                Err(error) if status(&error) == Some(CONFLICT) && attempts < REMOVAL_ATTEMPTS => {
                    attempts += 1;
                    tokio::time::sleep(REMOVAL_PAUSE).await;
                }
                Err(error) => return Err(self.explain("remove a container", error)),
            }
        }
    }

    /// Explains a failure to do something, such as "start the sandbox".
    pub fn explain(&self, action: &str, error: Error) -> EngineError {
        let (Error::DockerResponseServerError { message, .. }
        | Error::DockerStreamError { error: message }) = &error
        else {
            return unreachable(&self.host, &error);
        };
        let remedy = match message.to_lowercase() {
            cause if cause.contains("no space left") => "Free some space on Docker's disk.",
            cause if cause.contains("runtime name") || cause.contains("unknown runtime") => {
                "Install that runtime in Docker, or change the region's `runtime` setting."
            }
            cause if cause.contains("memory limit") => "Raise `sandbox.memory_mib`.",
            _ => "Docker's own log may say more.",
        };
        let message = message.trim().trim_end_matches('.');
        EngineError::Failed(format!("Docker could not {action}: {message}. {remedy}"))
    }
}

pub const NOT_FOUND: u16 = 404;
pub const CONFLICT: u16 = 409;

pub fn status(error: &Error) -> Option<u16> {
    match error {
        Error::DockerResponseServerError { status_code, .. } => Some(*status_code),
        _ => None,
    }
}

/// Turns "not found" into `None`.
pub fn found<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if status(&error) == Some(NOT_FOUND) => Ok(None),
        other => other.map(Some),
    }
}

fn default_host() -> String {
    env::var("DOCKER_HOST").ok().filter(|host| !host.is_empty()).unwrap_or_else(|| {
        let of_user = USER_SOCKETS
            .iter()
            .filter_map(|(folder, path)| Some(PathBuf::from(env::var_os(folder)?).join(path)));
        let socket = [SYSTEM_SOCKET.into()].into_iter().chain(of_user).find(|path| path.exists());
        format!("unix://{}", socket.unwrap_or(SYSTEM_SOCKET.into()).display())
    })
}

fn unreachable(host: &str, error: &Error) -> EngineError {
    let cause = root_cause(error);
    let remedy = if cause.contains("Permission denied") {
        "Add this user to the `docker` group, then sign in again."
    } else if cause.contains("certificate") || cause.contains("fatal alert") {
        "Check that the region's `docker_certificates` are this engine's, and have not expired."
    } else if !host.starts_with("unix://") {
        "Check that it runs, the network to it, and that both ends agree on TLS."
    } else {
        "Start Docker, or set DOCKER_HOST to an engine that runs."
    };
    EngineError::Unreachable(format!("Docker does not answer at {host} ({cause}). {remedy}"))
}
