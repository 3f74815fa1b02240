//! `ongoing migrate-database`.

use std::{collections::BTreeMap, process::Command};

use ongoing_testkit::push::PushService;
use sqlx::AssertSqlSafe;

use crate::{
    accounts::{PASSWORD, cookie, sign_in, with_cookie},
    apps::{self, App},
    decisions,
    support::*,
};

const SETUP: Setup = Setup { agent: "claude", database: Database::Sqlite };

/// PostgreSQL cannot index so long a key, in a table that is among the last.
const SPOIL_USERS: &str = "UPDATE users SET email = hex(randomblob(9000))";
const MEND_USERS: &str = "UPDATE users SET email = 'admin@first.example'";

const APP_TABLES: &str = "
[[triggers]]
type = 'cron'
cron = '0 0 29 2 *'
[assets]
files = ['index.html']
[kv]
seen = 0
[secrets]
keys = ['TOKEN']";

#[tokio::test(flavor = "multi_thread")]
async fn an_installation_carries_on_in_postgres() {
    let (mut installation, push) = (SETUP.prepare().await, PushService::start().await);
    installation.allow_private(&push.address);
    installation.start().await;
    let (admin, visitor) = (installation.admin("first").await, installation.anonymous());
    admin.call("PUT", "me/password", json!({ "newPassword": PASSWORD })).await.expect(204);
    let session = cookie(&sign_in(&visitor, "admin@first.example", PASSWORD).await);
    let mut device = push.subscription("phone");
    device["name"] = json!("Phone");
    admin.post("push/subscriptions", device).await;

    let mut asleep = SETUP.thread(&admin).await;
    asleep.turn("The code word is word-heron.\nrun: echo kept > notes.txt").await;
    let decision = decisions::ask(&mut asleep, "Go ahead?", json!({})).await;
    let app = app_with_a_page(&mut asleep).await;
    asleep.sleep().await;

    let mut working =
        Setup { agent: "codex", ..SETUP }.thread_with(&admin, json!({ "title": "Work" })).await;
    working.turn("say: A heron stands.").await;
    let container = installation.container_of(&working.id);

    let mut paths = Vec::from_iter(
        "me members api-keys organization push/key push/subscriptions gateway/providers \
         agents/decisions?status=open agents/apps"
            .split(' ')
            .map(str::to_owned),
    );
    paths.extend(["", "/events?limit=1000", "/turns"].map(|it| format!("{}{it}", asleep.path)));
    paths.extend(["", "/runs", "/secrets", "/versions"].map(|it| format!("{}{it}", app.path)));
    let before = answers(&admin, &paths).await;
    let found = found_herons(&admin).await;
    assert!(found.len() > 1);

    // A turn runs through the move, and a message waits behind it.
    working.send("run: touch started; until [ -e go ]; do sleep 0.1; done\nsay: Done.").await;
    docker(&["exec", &container, "sh", "-c", "until [ -e started ]; do sleep 0.1; done"]);
    working.send("say: And the next.").await;
    installation.kill();
    let target = Scratch::new(Database::Postgres).await;
    let tables = row_counts(&installation.scratch, table_names(&installation.scratch).await).await;
    assert!(["inbox", "sessions", "push_subscriptions"].iter().all(|it| tables[*it] > 0));

    let said = assert_succeeds(&mut migrate(&installation, &target));
    assert_has(&said, &format!("Moved {} rows", tables.values().sum::<i64>()));
    assert_has(&said, "Set `database_url`");
    assert_eq!(row_counts(&target, tables.keys().cloned()).await, tables);
    assert_eq!(row_counts(&installation.scratch, tables.keys().cloned()).await, tables);

    switch(&mut installation, &target).await;
    assert_eq!(answers(&admin, &paths).await, before);
    assert_eq!(found_herons(&admin).await, found);
    with_cookie(&visitor, &session, "GET", "me", Value::Null).await.expect(200);
    assert_eq!(page(&app).await, 17);

    docker(&["exec", &container, "touch", "go"]);
    working.until_event("the next", |event| event["payload"]["text"] == "And the next.").await;
    assert_eq!(installation.container_of(&working.id), container);

    admin.post(&format!("{decision}/answer"), json!({ "approved": true })).await;
    asleep.until("thread.settled").await;
    let read_values = apps::tool("kv_get", json!({ "name": "watch" }));
    let log = asleep.turn(&format!("recall: word-\nrun: cat notes.txt\n{read_values}")).await;
    assert_has(log.text(), "word-heron");
    assert!(["kept", "an-egret"].iter().all(|it| log.output().contains(it)), "{log:?}");
    assert_eq!(app.run(&mut asleep).await.last_payload()["status"], "ok");
    assert_eq!(page(&app).await, "17\n17\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_blobs_move_to_a_bucket_with_the_rows_or_not_at_all() {
    let (s3, (mut installation, admin)) = tokio::join!(S3::start(), SETUP.start());
    let app = app_with_a_page(&mut SETUP.thread(&admin).await).await;
    installation.kill();
    let target = Scratch::new(Database::Postgres).await;

    let strangers = target.path();
    std::fs::write(strangers.join("photo.jpg"), "").unwrap();
    let mut into_strangers = migrate(&installation, &target);
    assert_fails(into_strangers.env("ONGOING_BLOBS_FOLDER", strangers), "is not empty");

    installation.settings += &s3.settings("moved");
    execute(&installation.scratch, SPOIL_USERS).await;
    assert_fails(&mut migrate(&installation, &target), "Blobs copied: 1 of 1");
    assert_eq!(s3.count("moved").await, 0);
    execute(&installation.scratch, MEND_USERS).await;

    assert_has(assert_succeeds(&mut migrate(&installation, &target)), "Copied 1 blobs");
    std::fs::remove_dir_all(installation.scratch.path().join("blobs")).unwrap();
    switch(&mut installation, &target).await;
    assert_eq!(page(&app).await, 17);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_move_that_cannot_be_whole_changes_nothing() {
    let (mut installation, admin) = SETUP.start_without_docker().await;
    let target = Scratch::new(Database::Postgres).await;
    assert_fails(&mut migrate(&installation, &target), "server is using");
    installation.kill();
    assert_fails(installation.command().arg("migrate-database"), "--to");
    let mut elsewhere = migrate(&installation, &target);
    assert_fails(elsewhere.arg("--data-dir").arg(target.path()), "there is no ongoing.db");

    execute(&target, "CREATE TABLE strangers (name TEXT)").await;
    assert_fails(&mut migrate(&installation, &target), "is not empty");
    execute(&target, "DROP TABLE strangers").await;

    execute(&installation.scratch, SPOIL_USERS).await;
    assert_fails(&mut migrate(&installation, &target), "nothing was moved: cannot fill `users`");
    execute(&installation.scratch, MEND_USERS).await;

    installation.start().await;
    admin.get("me").await;
    installation.kill();
    assert_succeeds(&mut migrate(&installation, &target));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_old_file_is_refused_until_the_operator_goes_back() {
    let (mut installation, admin) = SETUP.start_without_docker().await;
    installation.kill();
    let target = Scratch::new(Database::Postgres).await;
    let mut by_setting = installation.command();
    by_setting.env("ONGOING_DATABASE_URL", target.database_url.as_ref().unwrap());
    assert_has(assert_succeeds(by_setting.arg("migrate-database")), "Keep `database_url`");

    let another = Scratch::new(Database::Postgres).await;
    assert_fails(&mut migrate(&installation, &another), "has moved to PostgreSQL");
    for command in ["serve --listen 127.0.0.1:0", "backup -", "user add a@example.com --org A"] {
        assert_fails(installation.command().args(command.split(' ')), "has moved to PostgreSQL");
    }

    std::fs::remove_file(installation.scratch.path().join("moved-to-postgresql.txt")).unwrap();
    installation.start().await;
    admin.get("me").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn text_that_only_sqlite_stores_is_mended_and_reported() {
    let (mut installation, admin) = SETUP.start_without_docker().await;
    admin.post("agents/projects", json!({ "name": "Größe 🪶", "instructions": "" })).await;
    let projects = admin.list("agents/projects").await;
    installation.kill();
    execute(&installation.scratch, "UPDATE users SET name = CAST(x'410042ff43' AS TEXT)").await;

    let target = Scratch::new(Database::Postgres).await;
    assert_has(assert_succeeds(&mut migrate(&installation, &target)), "In `users`, 1 of the rows");
    switch(&mut installation, &target).await;
    assert_eq!(admin.get("me").await["name"], "A\u{FFFD}B\u{FFFD}C");
    assert_eq!(admin.list("agents/projects").await, projects);
}

fn migrate(installation: &Installation, target: &Scratch) -> Command {
    let mut command = installation.command();
    command.args(["migrate-database", "--to", target.database_url.as_ref().unwrap()]);
    command
}

async fn switch(installation: &mut Installation, target: &Scratch) {
    installation.scratch.database_url.clone_from(&target.database_url);
    installation.settings += &format!("database_url = {}\n", json!(target.database_url));
    installation.start().await;
}

/// Each run adds its secret's length to its page. It has run once.
async fn app_with_a_page(chat: &mut Chat) -> App {
    let instruction = [
        &apps::tool("secret", json!({ "key": "TOKEN" })),
        &apps::tool("kv_set", json!({ "name": "watch", "key": "seen", "value": "an-egret" })),
        "run: wc -c < /dev/shm/ongoing-secrets/TOKEN >> index.html\n",
        &apps::tool("publish", json!({ "name": "watch" })),
        apps::OK,
    ];
    let app = App::register(chat, "watch", &instruction.concat(), APP_TABLES).await;
    let secret = json!({ "value": "supplier-7f3a9c2e" });
    chat.client.call("PUT", &format!("{}/secrets/TOKEN", app.path), secret).await.expect(200);
    assert_eq!(app.run(chat).await.last_payload()["status"], "ok");
    app
}

async fn page(app: &App) -> Value {
    apps::curl(&[text(&app.get().await["url"])]).await.expect(200)
}

async fn answers(client: &Client, paths: &[String]) -> BTreeMap<String, Value> {
    let mut answers = BTreeMap::new();
    for path in paths {
        answers.insert(path.clone(), client.get(path).await);
    }
    answers
}

/// Sorted, since an index that is made again takes the threads in an order of its own.
async fn found_herons(client: &Client) -> Vec<String> {
    let search = "agents/search?q=heron";
    eventually("the index", async || client.get(search).await["indexing"] == false).await;
    let mut found = Vec::from_iter(client.list(search).await.iter().map(Value::to_string));
    found.sort();
    found
}

/// Of a SQLite database, without those that each database makes for itself.
async fn table_names(scratch: &Scratch) -> Vec<String> {
    let names = sqlx::query_scalar(
        "SELECT name FROM sqlite_master
         WHERE type = 'table' AND name NOT LIKE 'search_%' AND name != '_sqlx_migrations'",
    );
    names.fetch_all(&mut scratch.connect().await).await.unwrap()
}

async fn row_counts(
    scratch: &Scratch,
    tables: impl IntoIterator<Item = String>,
) -> BTreeMap<String, i64> {
    let (mut connection, mut counts) = (scratch.connect().await, BTreeMap::new());
    for table in tables {
        let count = sqlx::query_scalar(AssertSqlSafe(format!("SELECT COUNT(*) FROM {table}")));
        counts.insert(table, count.fetch_one(&mut connection).await.unwrap());
    }
    counts
}

async fn execute(scratch: &Scratch, statement: &'static str) {
    sqlx::raw_sql(statement).execute(&mut scratch.connect().await).await.unwrap();
}
