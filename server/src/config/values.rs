//! Reading a setting's value, and saying what is wrong with one.

use std::{
    fmt::Display,
    net::SocketAddr,
    path::{Path, PathBuf},
    str::FromStr,
};

use anyhow::anyhow;
use figment::error::Kind;
use serde::{Deserialize, Deserializer, de::Error};
use url::Url;

pub fn explain(error: &figment::Error, file: Option<&Path>) -> anyhow::Error {
    let source = error.metadata.as_ref().map_or("", |source| &source.name);
    let key = error.path.join(".");
    let place = match file {
        _ if source.contains("environment") => {
            format!("ONGOING_{}", key.replace('.', "_").to_uppercase())
        }
        Some(file) if source.contains("TOML") && key.is_empty() => file.display().to_string(),
        Some(file) if source.contains("TOML") => format!("`{key}` in {}", file.display()),
        _ => format!("--{}", key.replace('_', "-")),
    };
    let names = |names: &[&str]| format!("`{}`", names.join("`, `"));
    match &error.kind {
        Kind::UnknownField(_, known) => {
            anyhow!("{place}: unknown setting; there are {}", names(known))
        }
        Kind::UnknownVariant(word, known) => {
            anyhow!("{place}: `{word}` is not one of {}", names(known))
        }
        Kind::InvalidType(found, wanted) | Kind::InvalidValue(found, wanted) => {
            let wanted = match wanted.as_str() {
                "u16" => "a whole number from 0 to 65535",
                "u32" => "a whole number from 0 to 4294967295",
                "u64" | "usize" => "a whole number, 0 or more",
                "f64" => "a number, like 1.5",
                "a boolean" => "true or false",
                "a string" => "text in quotes",
                table if table.starts_with("struct ") => "a table of settings",
                other => other,
            };
            anyhow!("{place}: it must be {wanted}, not the {found}")
        }
        other => anyhow!("{place}: {other}"),
    }
}

/// No shell reads the file, so a leading `~` is expanded here.
pub fn expand_home(path: &mut PathBuf) {
    if let (Ok(rest), Some(home)) = (path.strip_prefix("~"), std::env::home_dir()) {
        *path = home.join(rest);
    }
}

pub fn origin<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Url>, D::Error> {
    let is_origin = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.as_str() == format!("{}/", url.origin().ascii_serialization())
    };
    let url = String::deserialize(deserializer)?.parse().ok().filter(is_origin);
    let wanted = "it must be an origin with no path, like https://ongoing.example.com";
    url.map(Some).ok_or_else(|| D::Error::custom(wanted))
}

pub fn address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SocketAddr, D::Error> {
    let text = String::deserialize(deserializer)?;
    let address = text.trim().replace("localhost", "127.0.0.1").parse();
    address.map_err(|_| {
        D::Error::custom(format!("`{text}` is not an address and a port, like 127.0.0.1:7800"))
    })
}

pub fn optional_address<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<SocketAddr>, D::Error> {
    address(deserializer).map(Some)
}

/// A list, or text with commas, which is easier to put in a variable.
pub fn list<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a list of strings")]
    enum List {
        Items(Vec<String>),
        Text(String),
    }
    let items = match List::deserialize(deserializer)? {
        List::Items(items) => items,
        List::Text(text) => text.split(',').map(str::to_owned).collect(),
    };
    let items = items.iter().map(|item| item.trim()).filter(|item| !item.is_empty());
    items.map(|item| item.parse().map_err(D::Error::custom)).collect()
}
