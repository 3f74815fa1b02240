//! `ongoing backup` and `ongoing restore`.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use crate::support::*;

const SETUP: Setup = Setup { agent: "claude", database: Database::Sqlite };

const MAKE_FILES: &str = "run: echo kept > notes.txt; mkdir -p bin empty; echo true > bin/tool; \
    chmod 4751 bin/tool; ln -s /etc/passwd soft; ln notes.txt hard; touch closed 'größe 1'; \
    chmod 0 closed; truncate -s 1G sparse; head -c 9M /dev/urandom > big; echo mine > ~/memory";
const DESCRIBE_FILES: &str = "run: find . -printf '%p %y %m %U:%G %l %Ts\\n' | sort; \
    stat -c '%h %s' notes.txt sparse; sha256sum big; cat notes.txt ~/memory";

scenarios! {
    async fn a_restored_thread_goes_on_without_its_old_volumes(setup) {
        let (mut original, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        chat.turn(&format!("The code word is word-heron.\n{MAKE_FILES}")).await;
        let files = chat.turn(DESCRIBE_FILES).await.output();
        assert_has(&files, "./bin/tool f 4751 1000:1000");
        let (backup, history) = (back_up(&original, &[]), chat.history().await);
        assert_eq!(fs::metadata(&backup).unwrap().permissions().mode() & 0o777, 0o600);
        original.wipe();
        assert!(original.volumes().is_empty());

        let mut restored = successor(&original, setup.database).await;
        assert_succeeds(&mut restore(&restored, &backup));
        restored.start().await;
        let mut chat = Chat::new(&Client::new(&restored.address, admin.key.as_deref()), &chat.id);
        let log = chat.until_state("idle").await;
        assert_eq!(log[..history.len()], history[..]);
        assert_has(text(&log.last_payload()["reason"]), "restored");

        let log = chat.turn(&format!("recall: word-\n{DESCRIBE_FILES}")).await;
        assert_has(log.text(), "word-heron");
        assert!(log.all("notice").is_empty(), "the agent's own memory was lost: {log:?}");
        assert_eq!(log.output(), files);
        assert_has(chat.turn("run: touch new ~/new && echo writable").await.output(), "writable");
    }

    async fn a_damaged_backup_leaves_nothing_behind(setup) {
        let (original, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        chat.turn("run: head -c 1M /dev/urandom > ~/noise").await;
        let backup = back_up(&original, &[]);
        let (whole, copy) = (fs::read(&backup).unwrap(), backup.with_file_name("copy"));
        let mut altered = whole.clone();
        altered[whole.len() - 6] ^= 1;

        let mut restored = successor(&original, setup.database).await;
        for (bytes, words) in [
            (&whole[..whole.len() - 100_000], "cut short"),
            (&whole[..whole.len() - 1], "cut short"),
            (&altered, "damaged"),
            (b"Some other file.", "not a file that `ongoing backup` wrote"),
            (b"", "not a file that `ongoing backup` wrote"),
        ] {
            fs::write(&copy, bytes).unwrap();
            assert_fails(&mut restore(&restored, &copy), words);
            assert_eq!(fs::read_dir(restored.scratch.path()).unwrap().count(), 0);
            let homes = docker(&["volume", "ls", "--quiet", "--filter", &format!("name={}", chat.id)]);
            assert_eq!(homes.len(), 1, "only the original's stays");
        }
        assert_succeeds(&mut restore(&restored, &backup));
        assert_fails(&mut restore(&restored, &backup), "is not empty");
        restored.start().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_copy_made_in_mid_turn_runs_beside_its_original() {
    let (original, admin) = SETUP.start().await;
    let mut chat = SETUP.thread(&admin).await;
    chat.send(
        "run: echo first > log; until [ -e go ]; do head -c 200K /dev/zero > busy; rm busy; sleep 0.01; done\nsay: Done.",
    )
    .await;
    chat.until("tool.call").await;
    let container = original.container_of(&chat.id);
    docker(&["exec", &container, "sh", "-c", "until [ -e log ]; do sleep 0.1; done"]);

    // Through a pipe, and from one kind of database into the other.
    let mut copy = successor(&original, Database::Postgres).await;
    let mut backup =
        original.command().args(["backup", "-"]).stdout(Stdio::piped()).spawn().unwrap();
    assert_succeeds(restore(&copy, Path::new("-")).stdin(backup.stdout.take().unwrap()));
    assert!(backup.wait().unwrap().success());
    copy.start().await;

    let its_admin = Client::new(&copy.address, admin.key.as_deref());
    let mut its_chat = Chat::new(&its_admin, &chat.id);
    assert_eq!(its_chat.until_state("idle").await.only("turn.completed")["status"], "interrupted");
    assert_has(its_chat.turn("run: cat log; echo second >> log").await.output(), "first");
    its_admin.delete(&its_chat.path).await;
    eventually("the copy's home to go", async || {
        copy.volumes().iter().all(|volume| !volume.contains(&chat.id))
    })
    .await;

    docker(&["exec", &container, "touch", "go"]);
    assert_has(chat.until("thread.settled").await.text(), "Done.");
    assert_eq!(chat.turn("run: cat log").await.output().trim(), "first");
    assert_eq!(original.container_of(&chat.id), container);
}

#[tokio::test(flavor = "multi_thread")]
async fn neither_command_harms_what_is_there() {
    let setup = Setup { database: Database::Postgres, ..SETUP };
    let (original, admin) = setup.start_without_docker().await;
    admin.post("agents/projects", json!({ "name": "Kept" })).await;
    let projects = admin.list("agents/projects").await;
    let backup = back_up(&original, &["--without-volumes"]);
    let earlier = fs::read(&backup).unwrap();
    assert_fails(original.command().arg("backup").arg(&backup), "Docker does not answer");
    let mut with_another_key = original.command();
    with_another_key.env("ONGOING_SECRET_KEY", format!("{}=", "A".repeat(43)));
    assert_fails(with_another_key.arg("backup").arg(&backup), "is not this installation's key");
    assert_eq!(fs::read(&backup).unwrap(), earlier);

    let mut other = successor(&original, Database::Sqlite).await;
    let nowhere = other.scratch.path().join("nowhere");
    assert_fails(
        original.command().args(["backup", "-", "--data-dir"]).arg(&nowhere),
        "--data-dir",
    );
    let in_use = original.scratch.database_url.as_ref().unwrap();
    assert_fails(restore(&other, &backup).env("ONGOING_DATABASE_URL", in_use), "is not empty");

    assert_succeeds(&mut restore(&other, &backup));
    other.settings += NO_DOCKER;
    other.start().await;
    let its_admin = Client::new(&other.address, admin.key.as_deref());
    assert_eq!(its_admin.list("agents/projects").await, projects);
}

pub fn back_up(installation: &Installation, flags: &[&str]) -> PathBuf {
    let file = installation.scratch.path().join("backup.tar.gz");
    assert_succeeds(installation.command().arg("backup").arg(&file).args(flags));
    file
}

/// An empty installation that may reach the original's model.
pub async fn successor(original: &Installation, database: Database) -> Installation {
    let mut successor = Installation::new(BINARY, database).await;
    let address = |of: &Installation| of.model.url().trim_start_matches("http://").to_owned();
    successor.settings = successor.settings.replace(&address(&successor), &address(original));
    successor
}

/// Without the settings file, which the harness keeps in the data folder.
pub fn restore(into: &Installation, backup: &Path) -> Command {
    let mut command = Command::new(BINARY);
    command.arg("restore").arg(backup).arg("--data-dir").arg(into.scratch.path());
    command.envs(into.scratch.database_url.iter().map(|url| ("ONGOING_DATABASE_URL", url)));
    command
}
