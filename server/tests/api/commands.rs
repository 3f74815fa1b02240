//! The command line and the settings.

use crate::support::*;

const SETUP: Setup = Setup { agent: "claude", database: Database::Sqlite };

#[tokio::test]
async fn a_wrong_setting_is_named_with_its_source() {
    let mut installation = SETUP.prepare().await;
    assert_fails(installation.command().args(["serve", "--listen", "7800"]), "--listen: ");
    assert_fails(
        installation.command().arg("serve").env("ONGOING_LISTN", "x"),
        "ONGOING_LISTN: unknown setting; there are `data_dir`",
    );
    assert_fails(
        installation.command().arg("serve").env("ONGOING_SANDBOX_CPUS", "many"),
        "ONGOING_SANDBOX_CPUS: ",
    );

    let valid = installation.settings.clone();
    for (setting, words) in [
        ("sandbox.memory = 1", "`sandbox.memory` in "),
        ("public_url = 'https://example.com/ongoing'", "no path"),
        ("database_url = 'mysql://localhost/db'", "postgres://"),
        ("banner = 'unclosed", "line 3"),
        ("log_format = 'xml'", "`text`, `json`"),
        ("public_url = 'ongoing.example.com'", "like https://"),
        ("max_file_mib = '1GB'", "must be a whole number"),
        ("sandbox.cpus = '1,5'", "like 1.5"),
        ("regions = [{ id = '' }]", "like `eu-1`"),
        ("regions = [{ id = 'a', docker_host = 'ssh://example.com' }]", "unix:// or tcp://"),
        ("trusted_proxies = ['nginx']", "like `127.0.0.1`"),
        ("metrics_listen = '9100'", "like 127.0.0.1:7800"),
    ] {
        installation.settings = format!("{valid}{setting}");
        assert_fails(installation.command().arg("serve"), words);
    }
}

#[tokio::test]
async fn settings_saved_on_windows_are_read_and_a_variable_wins() {
    let mut installation = SETUP.prepare().await;
    installation.settings =
        format!("\u{FEFF}{}{NO_DOCKER}banner = 'File'\n", installation.settings)
            .replace('\n', "\r\n");
    installation.start().await;
    assert_eq!(installation.anonymous().get("installation").await["banner"], "File");
    assert_fails(
        installation.command().args(["serve", "--listen", "127.0.0.1:0"]),
        "another server is using",
    );

    installation.kill();
    installation.start_with(&[("ONGOING_BANNER", "Variable")]).await;
    assert_eq!(installation.anonymous().get("installation").await["banner"], "Variable");
    installation.anonymous().get("/healthz").await;
}

#[tokio::test]
async fn a_path_may_start_at_the_home_folder() {
    let (mut installation, home) = (SETUP.prepare().await, tempfile::tempdir().unwrap());
    std::fs::write(home.path().join("key"), [7; 32]).unwrap();
    installation.settings +=
        &format!("{NO_DOCKER}secret_key_file = '~/key'\nblobs.folder = '~/blobs'");
    let variables = [("HOME", home.path().to_str().unwrap()), ("ONGOING_DATA_DIR", "~/data")];
    let mut doctor = installation.command();
    assert_fails(doctor.arg("doctor").envs(variables), "ok    blob store");
    assert!(
        ["data/ongoing.db", "blobs/installation"].iter().all(|it| home.path().join(it).exists())
    );
}

#[tokio::test]
async fn user_add_is_repeatable_and_never_moves_a_user() {
    let installation = SETUP.prepare().await;
    let (first, again) = (
        installation.add_user("a@example.com", "One", &[]),
        installation.add_user("A@example.com", "one", &[]),
    );
    assert_eq!(first["userId"], again["userId"]);
    assert_ne!(first["apiKey"], again["apiKey"]);
    assert_fails(
        installation.command().args(["user", "add", "a@example.com", "--org", "Two"]),
        "belongs to “One”",
    );
    assert_fails(
        installation.command().args(["user", "add", "nobody", "--org", "Two"]),
        "you@example.com",
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn doctor_says_what_works_and_how_to_mend_the_rest() {
    let (mut installation, admin) = SETUP.start().await;
    let printed = assert_succeeds(installation.command().arg("doctor"));
    for part in ["engine", "image", "database", "provider"] {
        assert_has(&printed, &format!("ok    {part}"));
    }
    for (variable, value, words) in [
        ("ONGOING_SANDBOX_BASE_IMAGE", "unprepared:1", "Run `ongoing image`"),
        ("ONGOING_REGIONS", "[{id=\"a\",runtime=\"absent\"}]", "no runtime `absent`"),
        ("ONGOING_DATABASE_URL", "postgres:///db?host=/nonexistent", "that PostgreSQL runs"),
    ] {
        assert_fails(installation.command().arg("doctor").env(variable, value), words);
    }

    let path = format!("gateway/providers/{}", text(&SETUP.provider(&admin).await["id"]));
    admin.patch(&path, json!({ "apiKey": "sk-wrong-0123456789" })).await;
    installation.settings += NO_DOCKER;
    for words in ["ok    database", "FAIL  engine", "Enter a valid key"] {
        assert_fails(installation.command().arg("doctor"), words);
    }
}
