//! A real S3 server, SeaweedFS, with one bucket.

use std::{
    fs,
    net::TcpListener,
    process::{Child, Command, Stdio},
};

use serde_json::json;
use tempfile::TempDir;

use super::{Answer, Client, eventually};

pub const S3_SECRET: &str = "dummy-secret-0123456789";
const ACCESS_KEY_ID: &str = "dummy";
const BUCKET: &str = "ongoing";
/// Each has one port for HTTP and one for gRPC.
const PARTS: [&str; 4] = ["master", "volume", "filer", "s3"];

/// Dropping it stops the server.
pub struct S3 {
    ports: [[u16; 2]; 4],
    server: Child,
    _folder: TempDir,
}

impl S3 {
    pub async fn start() -> Self {
        let free = || TcpListener::bind("127.0.0.1:0").expect("a free port");
        let port = |listener: TcpListener| listener.local_addr().expect("an address").port();
        let ports = PARTS.map(|_| [free(), free()]).map(|listeners| listeners.map(port));
        let folder = tempfile::tempdir().expect("a temporary folder");
        let keys = json!({ "accessKey": ACCESS_KEY_ID, "secretKey": S3_SECRET });
        let user = json!({ "name": "test", "credentials": [keys], "actions": ["Admin"] });
        fs::write(folder.path().join("users.json"), json!({ "identities": [user] }).to_string())
            .expect("a writable folder");

        let mut command =
            Command::new(std::env::var_os("OG_WEED").expect("OG_WEED, from `scripts/env`"));
        command.env_clear().current_dir(&folder).stdout(Stdio::null()).stderr(Stdio::null());
        command.args(["server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]);
        command.args([
            "-master.peers=none",
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=64",
        ]);
        command.args(["-volume.max=32", "-volume.minFreeSpace=0", "-filer.localSocket=filer.sock"]);
        command.args([
            "-s3",
            "-s3.config=users.json",
            "-s3.port.iceberg=0",
            "-s3.localSocket=s3.sock",
        ]);
        for (part, [http, grpc]) in PARTS.iter().zip(ports) {
            command.args([format!("-{part}.port={http}"), format!("-{part}.port.grpc={grpc}")]);
        }
        let s3 = Self { ports, server: command.spawn().expect("SeaweedFS"), _folder: folder };

        let status = async |request: reqwest::RequestBuilder| {
            Some(request.send().await.ok()?.status().as_u16())
        };
        let (files, bucket) = (s3.part(2), format!("/buckets/{BUCKET}/"));
        eventually("the bucket", async || {
            status(files.request("POST", &bucket)).await == Some(201)
        })
        .await;
        let first = || files.request("PUT", "/ready").body("A volume takes it.");
        eventually("a volume", async || status(first()).await == Some(201)).await;
        eventually("S3", async || status(s3.part(3).request("GET", "/")).await == Some(403)).await;
        s3
    }

    /// Those of an installation that keeps its blobs below `prefix`, as variables.
    pub fn variables(&self, prefix: &str) -> Vec<(String, String)> {
        let variable = |(name, value): (&str, String)| {
            (format!("ONGOING_BLOBS_{}", name.to_uppercase()), value)
        };
        self.pairs(prefix).map(variable).into()
    }

    /// The same as TOML.
    pub fn settings(&self, prefix: &str) -> String {
        self.pairs(prefix).map(|(name, value)| format!("blobs.{name} = '{value}'\n")).concat()
    }

    /// How many objects are below `prefix`, as the server itself says.
    pub async fn count(&self, prefix: &str) -> usize {
        let list = self.part(2).request("GET", &format!("/buckets/{BUCKET}/{prefix}/"));
        let list = Answer::to(list.header("accept", "application/json")).await;
        list.body["Entries"].as_array().map_or(0, Vec::len)
    }

    fn pairs(&self, prefix: &str) -> [(&'static str, String); 5] {
        [
            ("endpoint", self.part(3).origin),
            ("bucket", BUCKET.to_owned()),
            ("prefix", prefix.to_owned()),
            ("access_key_id", ACCESS_KEY_ID.to_owned()),
            ("secret_access_key", S3_SECRET.to_owned()),
        ]
    }

    fn part(&self, index: usize) -> Client {
        Client::new(&format!("127.0.0.1:{}", self.ports[index][0]), None)
    }
}

impl Drop for S3 {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
        // No setting moves these.
        for (part, [_, grpc]) in PARTS.iter().zip(self.ports) {
            let _ = fs::remove_file(format!("/tmp/seaweedfs-{part}-grpc-{grpc}.sock"));
        }
    }
}
