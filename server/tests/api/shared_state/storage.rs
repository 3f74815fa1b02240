//! The blob store, on a real S3 server, and the installation's key.

use std::{fs, process::Command};

use super::*;
use crate::{
    apps::{App, OK, curl, put_file, tool},
    backups::{back_up, restore, successor},
};

const KEY: &str = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";
const OTHER_KEY: &str = "ZmVkY2JhOTg3NjU0MzIxMGZlZGNiYTk4NzY1NDMyMTA=";
const APP: &str = "
[assets]
base_dir = 'site'
main = 'home.html'
files = ['home.html', 'more.txt']
[[triggers]]
type = 'upload'
name = 'lists'
mode = 'ingest'
dir = 'lists'";

fn serve(installation: &Installation) -> Command {
    let mut command = installation.command();
    command.args(["serve", "--listen", "127.0.0.1:0"]);
    command
}

fn doctor(installation: &Installation, variables: &[(&str, &str)]) -> String {
    let output = installation.command().arg("doctor").envs(variables.iter().copied()).output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

async fn page(client: &Client, app: &App, path: &str) -> Value {
    curl(&[&format!("{}{path}", text(&client.get(&app.path).await["url"]))]).await.expect(200)
}

#[tokio::test(flavor = "multi_thread")]
async fn pages_and_uploads_go_through_s3_and_a_backup_carries_them() {
    let s3 = S3::start().await;
    let pair = Pair::start(&format!("secret_key = '{KEY}'\n{}", s3.settings("first"))).await;
    let mut chat = SETUP.thread(&pair.here).await;
    put_file(&chat, "site/home.html", "Home").await;
    put_file(&chat, "site/more.txt", "More").await;
    let app = App::register(&mut chat, "page", OK, APP).await;
    chat.turn(&tool("publish", json!({ "name": "page" }))).await;
    assert_eq!(page(&pair.there, &app, "").await, "Home");
    assert_eq!(page(&pair.here, &app, "more.txt").await, "More");
    assert!(!pair.first.scratch.path().join("blobs").exists());

    // Large enough for several parts.
    let file = pair.first.scratch.path().join("to-send");
    fs::write(&file, "0123456789\n".repeat(1_100_000)).unwrap();
    let uploader = Client::new(&pair.first.address, Some(&app.token("lists").await));
    let grant =
        uploader.post(&format!("uploads/apps/{}", app.id), json!({ "filename": "big.txt" })).await;
    let [key, policy] =
        ["key", "Policy"].map(|name| format!("{name}={}", text(&grant["fields"][name])));
    let send = async |to: &Client| {
        let (file, url) =
            (format!("file=@{}", file.display()), format!("{}/api/v1/uploads/files", to.origin));
        curl(&["-F", &key, "-F", &policy, "-F", &file, &url]).await
    };
    send(&pair.there).await.expect(202);
    send(&pair.here).await.refused(409, "upload_used", "new ones");
    eventually("only the page and the mark to be left", async || s3.count("first").await == 2)
        .await;
    assert_has(chat.turn("run: cat lists/*/*/*/* | uniq -c").await.output(), "1100000 0123456789");

    let backup = back_up(&pair.second, &["--without-volumes"]);
    let (whole, cut) = (fs::read(&backup).unwrap(), backup.with_file_name("cut"));
    fs::write(&cut, &whole[..whole.len() - 1]).unwrap();
    let mut copy = successor(&pair.first, Database::Sqlite).await;
    assert_fails(restore(&copy, &backup).envs(s3.variables("first")), "is not empty");
    assert_fails(
        restore(&copy, &backup).envs(s3.variables("copy")).env("ONGOING_SECRET_KEY", OTHER_KEY),
        "not the backup's key",
    );
    assert_fails(restore(&copy, &cut).envs(s3.variables("copy")), "cut short");
    assert_eq!((s3.count("first").await, s3.count("copy").await), (2, 0));
    assert_succeeds(restore(&copy, &backup).envs(s3.variables("copy")));
    copy.settings += &format!("{NO_DOCKER}{}", s3.settings("copy"));
    copy.start().await;
    assert_eq!(page(&copy.client(&pair.here), &app, "more.txt").await, "More");

    let (_held, nowhere) = closed_port();
    assert_has(doctor(&copy, &[]), "ok    blob store");
    for (variable, value, words) in [
        ("ONGOING_BLOBS_PREFIX", "first", "is another installation's"),
        ("ONGOING_BLOBS_PREFIX", "empty", "is not this installation's blob store"),
        ("ONGOING_BLOBS_SECRET_ACCESS_KEY", "wrong-secret", "cannot use the blob store s3://"),
        ("ONGOING_BLOBS_ENDPOINT", &nowhere, "cannot use the blob store s3://"),
    ] {
        let found = doctor(&copy, &[(variable, value)]);
        assert!(
            found.contains("FAIL  blob store")
                && found.contains(words)
                && !found.contains(S3_SECRET),
            "{found}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_with_another_key_or_blob_store_does_not_start() {
    let (mut first, admin) = SETUP.start_without_docker().await;
    let mut second = first.peer().await;
    let (folder, elsewhere) = (second.scratch.path().to_owned(), tempfile::tempdir().unwrap());
    let key = folder.join("key");
    fs::rename(folder.join("secret.key"), &key).unwrap();
    assert_fails(&mut serve(&second), "secret.key is missing; give every server the same key");
    assert_fails(serve(&second).env("ONGOING_SECRET_KEY", KEY), "is not this installation's key");
    assert_fails(serve(&second).env("ONGOING_SECRET_KEY", "short"), "32 bytes in base64");

    second.settings += &format!("secret_key_file = {}\n", json!(key));
    assert_fails(serve(&second).env("ONGOING_SECRET_KEY", KEY), "not both");
    let mut backup = second.command();
    backup.arg("backup").arg(folder.join("backup"));
    for mut command in [serve(&second), backup] {
        assert_fails(
            command.env("ONGOING_BLOBS_FOLDER", elsewhere.path()),
            "is not this installation's blob store",
        );
    }
    second.start().await;
    let (there, provider) = (second.client(&admin), SETUP.provider(&admin).await);
    ask_model(&there, &provider, "say: Hello").await.expect(200);

    first.kill();
    second.kill();
    fs::write(&key, format!("{KEY}\n")).unwrap();
    assert_succeeds(second.command().arg("adopt-key"));
    assert_fails(&mut serve(&first), "is not this installation's key");
    second.start().await;
    let refusal = ask_model(&second.client(&admin), &provider, "say: Hello").await;
    assert_has(refusal.body.to_string(), "Enter it again");
}

#[tokio::test(flavor = "multi_thread")]
async fn servers_that_start_together_on_an_empty_database_make_one_installation() {
    let (mut first, blobs) = (SETUP.prepare().await, tempfile::tempdir().unwrap());
    first.settings +=
        &format!("{NO_DOCKER}secret_key = '{KEY}'\nblobs.folder = {}\n", json!(blobs.path()));
    let (mut second, mut third) = (first.peer().await, first.peer().await);
    tokio::join!(first.start(), second.start(), third.start());

    let claim = async |at: &Installation, link: &str| {
        let token = link.split("token=").nth(1).unwrap();
        let owner = json!({ "token": token, "email": "owner@example.com", "password": crate::accounts::PASSWORD });
        at.anonymous().call("POST", "auth/setup", owner).await
    };
    claim(&second, &first.link).await.success();
    claim(&third, &third.link).await.refused(401, "link_expired", "already has its owner");
}
