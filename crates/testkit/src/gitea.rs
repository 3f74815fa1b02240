//! A real git host on loopback, with one user and one private repository.

use std::{
    env, fs, io,
    net::SocketAddr,
    os::unix::{fs::MetadataExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    git::Bare,
    harness::{Answer, Client, eventually, reserve_port},
};

const USER: &str = "owner";
const NOBODY: u32 = 65_534;

/// Dropping it stops the server.
pub struct Gitea {
    /// For `network.allow_private`.
    pub address: String,
    /// Of the repository, whose branch `main` has a `README.md`.
    pub url: String,
    pub token: String,
    /// The repository as the host has it.
    pub repository: Bare,
    server: Child,
    _folder: TempDir,
}

impl Gitea {
    pub async fn start() -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        let (_reserved, port) = reserve_port();
        let address = SocketAddr::from(([127, 0, 0, 1], port));
        let gitea = prepare(folder.path(), port);
        let run = |arguments: &str| {
            let output = gitea().args(arguments.split(' ')).output().expect("Gitea");
            assert!(output.status.success(), "gitea {arguments}: {output:?}");
            String::from_utf8_lossy(&output.stdout).into_owned()
        };
        run("migrate");
        let created = run(&format!(
            "admin user create --username {USER} --email {USER}@example.com --random-password \
             --must-change-password=false --access-token"
        ));
        let token = created.split_whitespace().rfind(|word| word.len() == 40).expect("a token");

        let server = gitea().arg("web").stdout(io::stderr()).spawn().expect("Gitea");
        let mut gitea = Self {
            address: address.to_string(),
            url: format!("http://{address}/{USER}/shop.git"),
            token: token.to_owned(),
            repository: Bare(folder.path().join(format!("repositories/{USER}/shop.git"))),
            server,
            _folder: folder,
        };
        let client = Client::new(&gitea.address, Some(token));
        eventually("Gitea", async || {
            assert!(matches!(gitea.server.try_wait(), Ok(None)), "Gitea has exited");
            Answer::if_any(client.request("GET", "user")).await.is_ok_and(|it| it.status == 200)
        })
        .await;
        gitea
            .post("user/repos", json!({ "name": "shop", "private": true, "auto_init": true }))
            .await;
        gitea
    }

    /// Makes the host refuse pushes to this branch.
    pub async fn protect(&self, branch: &str) {
        let path = format!("repos/{USER}/shop/branch_protections");
        self.post(&path, json!({ "rule_name": branch })).await;
    }

    /// Commits a new file to `main`, as somebody else would.
    pub async fn add_file(&self, path: &str, text: &str) {
        let content = data_encoding::BASE64.encode(text.as_bytes());
        self.post(&format!("repos/{USER}/shop/contents/{path}"), json!({ "content": content }))
            .await;
    }

    async fn post(&self, path: &str, body: Value) {
        Client::new(&self.address, Some(&self.token)).post(path, body).await;
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

/// Writes the settings, and gives what makes a `gitea` command with them.
fn prepare(folder: &Path, port: u16) -> impl Fn() -> Command + use<> {
    let settings = format!(
        "[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = http://127.0.0.1:{port}/\n\
         DISABLE_SSH = true\nOFFLINE_MODE = true\n[database]\nDB_TYPE = sqlite3\n\
         SQLITE_JOURNAL_MODE = WAL\n[repository]\nROOT = {}/repositories\n[security]\n\
         INSTALL_LOCK = true\nPASSWORD_HASH_ALGO = pbkdf2_v1\n[oauth2]\nENABLED = false\n\
         [actions]\nENABLED = false\n[cron.update_checker]\nENABLED = false\n[indexer]\n\
         ISSUE_INDEXER_TYPE = db\n[log]\nLEVEL = Error\n",
        folder.display()
    );
    let file = folder.join("app.ini");
    fs::write(&file, settings).expect("a writable folder");
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path).map(|folder| folder.join("gitea")).find(|it| it.exists());
    let mut program: PathBuf = found.expect("`gitea`, which `scripts/env` installs");

    // Gitea does not run as root, and another user may not reach root's copy of it.
    let is_root = file.metadata().is_ok_and(|file| file.uid() == 0);
    if is_root {
        let own = folder.join("gitea");
        let placed = fs::hard_link(&program, &own).or_else(|_| fs::copy(&program, &own).map(drop));
        placed.expect("room for Gitea");
        program = own;
        for path in [folder, &file] {
            std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).expect("root may");
        }
    }
    let folder = folder.to_owned();
    move || {
        let mut command = Command::new(&program);
        command.env_clear().env("PATH", &path).env("HOME", &folder).current_dir(&folder);
        command.arg("--config").arg(&file).arg("--work-path").arg(&folder);
        if is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}
