//! The variables that send a process's connections to the proxy.

use std::{
    fs, io,
    net::SocketAddr,
    sync::{Mutex, MutexGuard, PoisonError},
};

use ongoing_link::protocol::NetworkSetup;

const SYSTEM_BUNDLES: [&str; 2] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];
const BUNDLE: &str = "/tmp/.ongoing-ca-certificates.crt";
/// Each tool has its own.
const BUNDLE_VARIABLES: [&str; 7] = [
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
];

static SETTINGS: Mutex<Settings> =
    Mutex::new(Settings { proxy: None, shares_loopback: false, has_bundle: false });

struct Settings {
    proxy: Option<SocketAddr>,
    shares_loopback: bool,
    has_bundle: bool,
}

/// For every process that may need the network.
pub fn proxy_environment() -> Vec<(&'static str, String)> {
    let settings = settings();
    let Some(proxy) = settings.proxy else { return Vec::new() };
    // `localhost` is always the sandbox's own, and is how the relay is named.
    let direct = match settings.shares_loopback {
        true => "localhost,::1,0.0.0.0,sandbox",
        false => "localhost,127.0.0.1,::1,0.0.0.0,sandbox",
    };
    let mut variables = Vec::new();
    let mut set = |names: &[&'static str], value: &str| {
        variables.extend(names.iter().map(|&name| (name, value.to_owned())));
    };
    set(&["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"], &format!("http://{proxy}"));
    set(&["no_proxy", "NO_PROXY"], direct);
    set(&["NODE_USE_ENV_PROXY"], "1");
    if settings.has_bundle {
        set(&BUNDLE_VARIABLES, BUNDLE);
    }
    variables
}

/// Holds for the processes that start from now on.
pub fn configure(setup: &NetworkSetup) {
    let mut settings = settings();
    settings.shares_loopback = setup.shares_loopback;
    settings.has_bundle =
        !setup.certificates.is_empty() && write_bundle(&setup.certificates).is_ok();
}

pub(super) fn announce(proxy: SocketAddr) {
    settings().proxy = Some(proxy);
}

/// Most of the variables replace the system's certificates, so the bundle holds those too.
fn write_bundle(extra: &str) -> io::Result<()> {
    let system = SYSTEM_BUNDLES.iter().find_map(|path| fs::read_to_string(path).ok());
    let draft = format!("{BUNDLE}.new");
    fs::write(&draft, format!("{}\n{extra}", system.unwrap_or_default()))?;
    fs::rename(draft, BUNDLE)
}

fn settings() -> MutexGuard<'static, Settings> {
    SETTINGS.lock().unwrap_or_else(PoisonError::into_inner)
}
