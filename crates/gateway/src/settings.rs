//! What the operator says about the way out.

use std::{fs, path::PathBuf};

use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{Certificate, Client};
use url::Url;

use crate::PrivateRange;

/// They travel to each sandbox in one message.
const MAX_CERTIFICATE_BYTES: usize = 1024 * 1024;

#[derive(Default)]
pub struct Settings {
    pub allow_private: Vec<PrivateRange>,
    /// `http://[user:password@]host:port`
    pub proxy: Option<String>,
    /// Domains and ranges that are reached without `proxy`.
    pub no_proxy: Vec<String>,
    pub ca_certificates: Vec<PathBuf>,
}

#[derive(Default)]
pub(crate) struct Certificates {
    pub pem: String,
    pub parsed: Vec<Certificate>,
}

impl Settings {
    pub(crate) fn proxies(&self) -> Result<Matcher, String> {
        // The value is not quoted, since it may hold a password.
        let invalid = || "`network.proxy` must be like http://proxy.example.com:3128".to_owned();
        let proxy = self.proxy.as_deref().unwrap_or_default();
        if !proxy.is_empty() && !Url::parse(proxy).is_ok_and(|url| url.scheme() == "http") {
            return Err(invalid());
        }
        let builder = Matcher::builder().all(proxy).no(self.no_proxy.join(","));
        builder.build_strict().map_err(|_| invalid())
    }

    pub(crate) fn certificates(&self) -> Result<Certificates, String> {
        let mut all = Certificates::default();
        for file in &self.ca_certificates {
            let invalid =
                |why: &str| format!("`network.ca_certificates`: {} {why}", file.display());
            let text = fs::read_to_string(file)
                .map_err(|error| invalid(&format!("cannot be read as PEM: {error}")))?;
            let pem = only_certificates(&text);
            let parsed = Certificate::from_pem_bundle(pem.as_bytes()).unwrap_or_default();
            if parsed.is_empty()
                || Client::builder().tls_certs_only(parsed.clone()).build().is_err()
            {
                return Err(invalid("does not hold valid PEM certificates"));
            }
            all.pem += &pem;
            all.parsed.extend(parsed);
            if all.pem.len() > MAX_CERTIFICATE_BYTES {
                return Err(invalid("brings the certificates to over 1 MiB"));
            }
        }
        Ok(all)
    }
}

/// A file may hold a private key as well, which must not reach a sandbox.
fn only_certificates(pem: &str) -> String {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    const END: &str = "-----END CERTIFICATE-----";
    let bodies = pem.split(BEGIN).skip(1).filter_map(|rest| rest.split_once(END));
    bodies.map(|(body, _)| format!("{BEGIN}{body}{END}\n")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_beside_a_certificate_is_left_out() {
        let certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
        let key = "-----BEGIN PRIVATE KEY-----\nBBBB\n-----END PRIVATE KEY-----\n";
        assert_eq!(only_certificates(&format!("{key}{certificate}{key}")), certificate);
    }

    #[test]
    fn a_wrong_setting_is_named_without_its_password() {
        for proxy in ["socks5://user:secret@proxy.example.com", "proxy.example.com:3128"] {
            let settings = Settings { proxy: Some(proxy.to_owned()), ..Settings::default() };
            let error = settings.proxies().unwrap_err();
            assert!(error.contains("network.proxy") && !error.contains("secret"), "{error}");
        }
        for file in ["missing.pem", "Cargo.toml"] {
            let settings = Settings { ca_certificates: vec![file.into()], ..Settings::default() };
            assert!(settings.certificates().is_err_and(|error| error.contains(file)));
        }
    }
}
