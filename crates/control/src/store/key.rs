//! The installation's key: where it comes from, and whether it is the right one.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use data_encoding::BASE64;

use super::{Connection, Store, Vault};
use crate::tokens;

pub const KEY_FILE: &str = "secret.key";
const FORM: &str = "32 bytes in base64, as `openssl rand -base64 32` prints";
/// The name of a value that only the installation's key gives.
const KEY_CHECK: &str = "key_check";

pub type Key = [u8; 32];

pub enum KeySource {
    /// In the data folder. It is made at the first start.
    Own(PathBuf),
    File(PathBuf),
    Text(String),
}

impl KeySource {
    pub fn in_folder(data_dir: &Path) -> Self {
        Self::Own(data_dir.join(KEY_FILE))
    }

    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::Own(path) | Self::File(path) => Some(path),
            Self::Text(_) => None,
        }
    }

    pub fn read(&self) -> Result<Key> {
        let decode = |text: &[u8]| BASE64.decode(text.trim_ascii()).ok()?.try_into().ok();
        let (path, setting) = match self {
            Self::Own(path) => (path, "--data-dir"),
            Self::File(path) => (path, "`secret_key_file`"),
            Self::Text(text) => {
                return decode(text.as_bytes())
                    .with_context(|| format!("`secret_key` must be {FORM}"));
            }
        };
        let bytes =
            fs::read(path).with_context(|| format!("cannot read {self}; check {setting}"))?;
        Key::try_from(&bytes[..]).ok().or_else(|| decode(&bytes)).with_context(|| {
            format!("{} is damaged; restore it from a backup. A new one is {FORM}", path.display())
        })
    }

    /// The key becomes the installation's if that has none yet, or is to `adopt` it.
    pub(super) async fn open_vault(&self, db: &mut Connection, adopt: bool) -> Result<Vault> {
        let is_known = !adopt && self.require_own(db).await?;
        if let Some(path) = self.file().filter(|_| self.is_still_to_make()) {
            create(path).with_context(|| format!("cannot create {self}"))?;
        }
        let key = self.read()?;
        if !is_known {
            Store::put(KEY_CHECK, &check_of(&key)).run(db).await?;
        }
        Ok(Vault::new(&key))
    }

    /// Refuses any key but the one that the installation began with. Says whether it has one.
    pub(super) async fn require_own(&self, db: &mut Connection) -> Result<bool> {
        let remedy = "give every server the same key, with `secret_key` or `secret_key_file`. If it \
                      is lost, run `ongoing adopt-key`, and enter the stored secrets again";
        let query = sql!("SELECT value FROM installation WHERE name = $1", KEY_CHECK);
        let Some((expected,)) = query.optional::<(String,)>(db).await? else { return Ok(false) };
        ensure!(
            !self.is_still_to_make(),
            "this installation has a key, and {self} is missing; {remedy}"
        );
        ensure!(
            expected == check_of(&self.read()?),
            "{self} is not this installation's key; {remedy}"
        );
        Ok(true)
    }

    fn is_still_to_make(&self) -> bool {
        matches!(self, Self::Own(path) if !path.exists())
    }
}

impl std::fmt::Display for KeySource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.file() {
            Some(path) => path.display().fmt(f),
            None => f.write_str("`secret_key`"),
        }
    }
}

fn check_of(key: &Key) -> String {
    tokens::hash(Vault::new(key).key_for(KEY_CHECK))
}

fn create(path: &Path) -> std::io::Result<()> {
    let draft = path.with_extension("new");
    let mut file =
        File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    file.write_all(&rand::random::<Key>())?;
    file.sync_all()?;
    fs::rename(draft, path)?;
    File::open(path.with_file_name("."))?.sync_all()
}
