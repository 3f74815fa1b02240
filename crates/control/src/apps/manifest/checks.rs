//! A manifest as it is written, and the rules for each of its keys.

use std::collections::BTreeMap;

use ongoing_types::{ApiError, AppEmail, Timestamp, TriggerMode, TriggerType, WorkspacePath};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::{Assets, Endpoint, Manifest, payload_schema};
use crate::{
    Result,
    apps::{
        kv,
        limits::Limits,
        schedule::{self, Schedule, Slots},
    },
    fields, network,
};

const MAX_NAME_BYTES: usize = 64;
const MAX_INSTRUCTION_CHARS: usize = 20_000;
const MAX_PROSE_CHARS: usize = 2_000;
const MAX_TRIGGERS: usize = 20;
const MAX_SCHEDULES: usize = 5;
const MAX_SECRETS: usize = 50;
const MAX_HOSTS: usize = 200;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Written {
    version: Option<i64>,
    name: Option<String>,
    description: Option<String>,
    instruction: Option<String>,
    #[serde(default)]
    triggers: Vec<Trigger>,
    assets: Option<WrittenAssets>,
    #[serde(default)]
    kv: BTreeMap<String, Value>,
    secrets: Option<Secrets>,
    email: Option<Email>,
    network: Option<Network>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[triggers]] table")]
struct Trigger {
    #[serde(rename = "type")]
    kind: Option<TriggerType>,
    name: Option<String>,
    docs: Option<String>,
    cron: Option<String>,
    timezone: Option<String>,
    mode: Option<TriggerMode>,
    dir: Option<String>,
    schema: Option<Value>,
    max_bytes: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an [assets] table")]
struct WrittenAssets {
    #[serde(default)]
    base_dir: String,
    main: Option<String>,
    #[serde(default)]
    files: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [secrets] table with `keys`")]
struct Secrets {
    #[serde(default)]
    keys: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an [email] table")]
struct Email {
    purpose: Option<String>,
    #[serde(default)]
    subject_prefix: String,
    #[serde(default)]
    notify_on_failure: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [network] table with `hosts`")]
struct Network {
    #[serde(default)]
    hosts: Vec<String>,
}

impl Written {
    pub fn check(self, limits: &Limits, now: Timestamp) -> Result<Manifest> {
        ensure(self.version == Some(1), "version", "must be 1. Begin the file with: version = 1")?;
        let name = plain_name("name", required("name", self.name, "name = \"price-watch\"")?)?;
        let example = "instruction = \"Fetch the prices and publish the page.\"";
        let instruction = required("instruction", self.instruction, example)?;
        fields::at_most("instruction", &instruction, MAX_INSTRUCTION_CHARS)?;
        for (key, value) in &self.kv {
            kv::check(&format!("kv.{key}"), key, value)?;
        }
        let mut manifest = Manifest {
            name,
            description: prose("description", self.description)?,
            instruction,
            schedules: Vec::new(),
            endpoints: Vec::new(),
            assets: self.assets.map(|assets| assets.check(limits)).transpose()?,
            hosts: hosts(self.network.map(|network| network.hosts).unwrap_or_default(), &self.kv)?,
            kv: self.kv,
            secrets: secrets(self.secrets.map(|secrets| secrets.keys).unwrap_or_default())?,
            email: self.email.map(Email::check).transpose()?,
        };
        at_most("triggers", self.triggers.len(), MAX_TRIGGERS)?;
        for (index, trigger) in self.triggers.into_iter().enumerate() {
            trigger.add_to(&mut manifest, &|key| format!("triggers[{index}].{key}"), now)?;
        }
        Ok(manifest)
    }
}

/// Gives the whole path of a trigger's key.
type Keys<'a> = &'a dyn Fn(&str) -> String;

impl Trigger {
    fn add_to(self, manifest: &mut Manifest, key: Keys, now: Timestamp) -> Result<()> {
        use TriggerType::*;
        let problem = "is missing. Add: type = \"cron\", \"webhook\" or \"upload\"";
        let kind = self.kind.ok_or_else(|| ApiError::invalid(&key("type"), problem))?;
        for (name, is_set, kinds) in [
            ("cron", self.cron.is_some(), &[Cron][..]),
            ("timezone", self.timezone.is_some(), &[Cron]),
            ("mode", self.mode.is_some(), &[Webhook, Upload]),
            ("dir", self.dir.is_some(), &[Webhook, Upload]),
            ("schema", self.schema.is_some(), &[Webhook]),
            ("max_bytes", self.max_bytes.is_some(), &[Upload]),
        ] {
            let problem = format!("is not for a trigger of type \"{kind}\". Remove it.");
            ensure(!is_set || kinds.contains(&kind), &key(name), &problem)?;
        }
        match kind {
            // Every app can be run by hand.
            Manual => Ok(()),
            Cron => self.add_schedule(&mut manifest.schedules, key, now),
            Webhook | Upload => {
                let endpoint = self.endpoint(kind, key)?;
                let is_new = manifest.endpoint(&endpoint.name).is_none();
                ensure(is_new, &key("name"), "is another trigger's too. Give each its own.")?;
                manifest.endpoints.push(endpoint);
                Ok(())
            }
        }
    }

    fn add_schedule(self, schedules: &mut Vec<Schedule>, key: Keys, now: Timestamp) -> Result<()> {
        let cron = required(&key("cron"), self.cron, "cron = \"30 6 * * 1-5\"")?;
        let cron = fields::name(&key("cron"), &Vec::from_iter(cron.split_whitespace()).join(" "))?;
        schedule::parse(&cron).map_err(|problem| ApiError::invalid(&key("cron"), problem))?;
        let timezone = schedule::zone_name(self.timezone.as_deref().unwrap_or("UTC").trim());
        let problem = "is not a time zone. Give an IANA name, like \"Europe/Berlin\".";
        let timezone = timezone.ok_or_else(|| ApiError::invalid(&key("timezone"), problem))?;

        let schedule = Schedule { cron, timezone };
        let fires = Slots::of(std::slice::from_ref(&schedule)).after(now).is_some();
        ensure(fires, &key("cron"), "never fires. Choose a day that its month has.")?;
        schedules.push(schedule);
        let problem = format!("is one schedule more than the {MAX_SCHEDULES} allowed. Merge two.");
        ensure(schedules.len() <= MAX_SCHEDULES, &key("cron"), &problem)?;
        let problem = "could fire less than 15 minutes after the app's last run. Space the \
                       schedule out, like \"*/15 * * * *\", or use a webhook.";
        ensure(!Slots::of(schedules).crowd(now), &key("cron"), problem)
    }

    fn endpoint(self, kind: TriggerType, key: Keys) -> Result<Endpoint> {
        let name = required(&key("name"), self.name, "name = \"price-changed\"")?;
        let name = plain_name(&key("name"), name)?;
        let folder = if kind == TriggerType::Upload { "uploads" } else { "ingest" };
        let dir = self.dir.unwrap_or_else(|| format!("{folder}/{name}"));
        fields::name(&key("dir"), &dir)?;
        let schema = self.schema.map(|schema| match schema {
            Value::String(text) => text.trim().to_owned(),
            table => table.to_string(),
        });
        if let Some(schema) = &schema {
            payload_schema::check(schema).map_err(|why| ApiError::invalid(&key("schema"), why))?;
        }
        ensure(self.max_bytes != Some(0), &key("max_bytes"), "must be at least 1.")?;
        Ok(Endpoint {
            kind,
            name,
            mode: self.mode.unwrap_or(TriggerMode::Run),
            dir: WorkspacePath::parse_entry(&key("dir"), &dir)?,
            docs: prose(&key("docs"), self.docs)?,
            schema,
            max_bytes: self.max_bytes,
        })
    }
}

impl WrittenAssets {
    fn check(self, limits: &Limits) -> Result<Assets> {
        let base_dir = WorkspacePath::parse("assets.base_dir", &self.base_dir)?;
        at_most("assets.files", self.files.len(), limits.published_files as usize)?;
        let mut files = Vec::new();
        for (index, file) in self.files.iter().enumerate() {
            let file = asset(&format!("assets.files[{index}]"), file)?;
            files.extend((!files.contains(&file)).then_some(file));
        }
        let by_default = files.iter().find(|file| *file == "index.html").or(files.first());
        let problem = "lists nothing. Add: files = [\"index.html\"]";
        let by_default = by_default.ok_or_else(|| ApiError::invalid("assets.files", problem))?;
        let main = asset("assets.main", self.main.as_ref().unwrap_or(by_default))?;
        ensure(files.contains(&main), "assets.main", "is not in `files`. Add it there.")?;
        Ok(Assets { base_dir, main, files })
    }
}

impl Email {
    fn check(self) -> Result<AppEmail> {
        let example = "purpose = \"Tell me when a price moves\"";
        let purpose = required("email.purpose", self.purpose, example)?;
        fields::at_most("email.purpose", &purpose, MAX_PROSE_CHARS)?;
        // The space at its end is meant.
        fields::name("email.subject_prefix", &format!("-{}-", self.subject_prefix))?;
        let Self { subject_prefix, notify_on_failure, .. } = self;
        Ok(AppEmail { purpose, subject_prefix, notify_on_failure })
    }
}

fn asset(key: &str, path: &str) -> Result<String> {
    let problem = "must be one file's path, relative to `base_dir` and without `*`.";
    ensure(!path.starts_with('/') && !path.contains('*'), key, problem)?;
    Ok(WorkspacePath::parse_entry(key, path)?.to_string())
}

fn secrets(mut keys: Vec<String>) -> Result<Vec<String>> {
    at_most("secrets.keys", keys.len(), MAX_SECRETS)?;
    for (index, key) in keys.iter().enumerate() {
        plain_name(&format!("secrets.keys[{index}]"), key.clone())?;
    }
    keys.sort();
    keys.dedup();
    Ok(keys)
}

fn hosts(mut hosts: Vec<String>, kv: &BTreeMap<String, Value>) -> Result<Vec<String>> {
    let wants_all = hosts.extract_if(.., |host| host.trim() == network::EVERY_HOST).count() > 0;
    network::normalize("network.hosts", &mut hosts, MAX_HOSTS)?;
    kv.values().for_each(|value| add_hosts_of_urls(value, &mut hosts));
    hosts.sort();
    hosts.dedup();
    network::normalize("kv", &mut hosts, MAX_HOSTS)?;
    Ok(if wants_all { vec![network::EVERY_HOST.to_owned()] } else { hosts })
}

fn add_hosts_of_urls(value: &Value, hosts: &mut Vec<String>) {
    match value {
        Value::String(text) => {
            let words = text.split(|c: char| c.is_whitespace() || c == ',');
            let urls = words.filter_map(|word| Url::parse(word).ok());
            let urls = urls.filter(|url| matches!(url.scheme(), "http" | "https"));
            let named = urls.filter_map(|url| url.host_str().map(str::to_owned));
            // A template such as `https://{region}.example.com` names no host.
            hosts.extend(named.filter(|host| ongoing_gateway::Target::parse_host(host).is_some()));
        }
        Value::Array(items) => items.iter().for_each(|item| add_hosts_of_urls(item, hosts)),
        Value::Object(fields) => fields.values().for_each(|item| add_hosts_of_urls(item, hosts)),
        _ => {}
    }
}

/// A name that is safe in a URL, a path and a command.
fn plain_name(key: &str, name: String) -> Result<String> {
    let is_plain = (1..=MAX_NAME_BYTES).contains(&name.len())
        && !name.starts_with('-')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    let problem =
        format!("must be up to {MAX_NAME_BYTES} letters, digits, `-` and `_`. Rename it.");
    ensure(is_plain, key, &problem).map(|()| name)
}

fn required(key: &str, text: Option<String>, example: &str) -> Result<String> {
    let problem = format!("is missing or empty. Add a line like: {example}");
    Ok(trimmed(text).ok_or_else(|| ApiError::invalid(key, problem))?)
}

fn prose(key: &str, text: Option<String>) -> Result<Option<String>> {
    fields::at_most(key, text.as_deref().unwrap_or_default(), MAX_PROSE_CHARS)?;
    Ok(trimmed(text))
}

fn trimmed(text: Option<String>) -> Option<String> {
    text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn at_most(key: &str, count: usize, most: usize) -> Result<()> {
    ensure(count <= most, key, &format!("has {count} entries. Keep to {most}."))
}

fn ensure(holds: bool, key: &str, problem: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(ApiError::invalid(key, problem).into()) }
}
