//! Git in a workspace, against a real Gitea.

use ongoing_testkit::gitea::Gitea;
use tokio::net::{TcpListener, TcpStream};

use crate::support::*;

/// A thread's git, through the API and through a shell in its sandbox.
pub trait Git {
    async fn read(&self, what: &str) -> Value;
    async fn attempt(&self, operation: &str, body: Value) -> Answer;
    fn shell(&self, installation: &Installation, script: &str) -> String;

    async fn git(&self, operation: &str, body: Value) -> Value {
        self.attempt(operation, body).await.success()
    }
}

impl Git for Chat {
    async fn read(&self, what: &str) -> Value {
        self.client.get(&format!("{}/git/{what}", self.path)).await
    }

    async fn attempt(&self, operation: &str, body: Value) -> Answer {
        let method = if body.is_null() { "GET" } else { "POST" };
        self.client.call(method, &format!("{}/git/{operation}", self.path), body).await
    }

    fn shell(&self, installation: &Installation, script: &str) -> String {
        docker(&["exec", &installation.container_of(&self.id), "sh", "-ec", script]).join("\n")
    }
}

/// An installation that may reach `address`, and whose detailed log is in its data folder.
pub async fn start_beside(setup: Setup, address: &str) -> (Installation, Client) {
    let mut installation = setup.prepare().await;
    let allowed = format!("allow_private = [{}, ", json!(address));
    installation.settings = installation.settings.replace("allow_private = [", &allowed);
    installation.log = Some(installation.scratch.path().join("server.log"));
    installation.start_with(&[("RUST_LOG", "debug,sqlx=warn")]).await;
    let admin = installation.admin("first").await;
    (installation, admin)
}

/// Looks in the sandbox's files and processes, the data folder with the log, and the database.
pub async fn assert_nowhere(installation: &Installation, chat: &Chat, secrets: &[String]) {
    let tables = match installation.scratch.database_url {
        // The search index has a type that cannot be read here, and only words of the events.
        Some(_) => {
            "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema() EXCEPT
             SELECT table_name::text FROM information_schema.columns WHERE udt_name = 'tsvector'"
        }
        None => "SELECT name FROM sqlite_master WHERE type = 'table'",
    };
    let mut database = installation.scratch.connect().await;
    let tables: Vec<String> = sqlx::query_scalar(tables).fetch_all(&mut database).await.unwrap();
    let ours = tables.iter().map(String::as_str).filter(|table| *table != "_sqlx_migrations");
    let stored = dump(installation, &Vec::from_iter(ours)).await;
    assert_has(&stored, &chat.id);
    for secret in secrets {
        assert!(!stored.contains(secret), "the database has {secret}");
        let search = format!("grep -rlsF -D skip -e {secret} /workspace /home/agent /tmp || true");
        assert_eq!(chat.shell(installation, &search), "");
        let mut search = std::process::Command::new("grep");
        let found = search.args(["-rlF", "-e", secret]).arg(installation.scratch.path()).output();
        assert_eq!(String::from_utf8_lossy(&found.unwrap().stdout), "");
    }
}

fn column<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| text(&item[field])).collect()
}

const CLAUDE: Setup = Setup { agent: "claude", database: Database::Sqlite };
const COMMIT: &str = "git -c user.name=Ann -c user.email=ann@example.com commit -q";

scenarios! {
    async fn a_private_repository_is_cloned_changed_reviewed_and_pushed(setup) {
        let gitea = Gitea::start().await;
        let (installation, admin) = start_beside(setup, &gitea.address).await;
        let mut chat = setup.thread_with(&admin, json!({ "network": { "policy": "closed", "hosts": [] } })).await;
        let with_token = json!({ "token": gitea.token });

        let url = gitea.url.replace("://", &format!("://owner:{}@", gitea.token));
        let status = chat.attempt("clone", json!({ "url": url })).await.expect(201);
        assert_eq!([&status["repo"], &status["upstream"], &status["remoteUrl"]], ["shop", "origin/main", &gitea.url]);
        assert_eq!(chat.read("repositories").await["items"], json!([{ "path": "shop", "branch": "main" }]));

        chat.git("branch", json!({ "name": "feature/greeting" })).await;
        let log = chat.turn(
            "run: cd shop && echo one > agent.txt && git add . && git commit -qm 'By the agent' && git log -1 --format='%an <%ae> %ce'\n\
             write: /workspace/shop/hello.txt Hello",
        ).await;
        assert_has(log.output(), "<admin@first.example> admin@first.example");
        chat.sleep().await;

        let diff = chat.read("diff").await;
        assert_eq!((column(&diff["files"], "path"), column(&diff["files"], "diff")), (vec!["hello.txt"], vec!["@@ -0,0 +1 @@\n+Hello\n"]));
        let commit = chat.git("commit", json!({ "message": "--amend\n\n# Greets" })).await;
        assert_eq!([&commit["message"], &commit["authorEmail"]], ["--amend\n\n# Greets", "admin@first.example"]);
        let status = chat.git("push", with_token.clone()).await;
        assert_eq!((text(&status["upstream"]), &status["ahead"]), ("origin/feature/greeting", &json!(0)));
        assert_eq!(gitea.repository.git(&["rev-parse", "feature/greeting"]), commit["id"]);
        assert_eq!(chat.get().await["state"], "idle");

        gitea.add_file("news.txt", "News").await;
        chat.git("checkout", json!({ "ref": "main" })).await;
        chat.git("pull", with_token).await;
        assert_eq!(chat.turn("run: cat shop/news.txt; echo ' more' >> shop/news.txt && echo ' edited'").await.output().matches("News edited").count(), 1);
        assert_nowhere(&installation, &chat, std::slice::from_ref(&gitea.token)).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_failure_has_its_code_and_leaves_the_workspace_as_it_was() {
    let gitea = Gitea::start().await;
    let (installation, admin) = start_beside(CLAUDE, &gitea.address).await;
    let chat = CLAUDE.thread(&admin).await;
    let shell = |script: &str| chat.shell(&installation, script);
    let (url, token) = (&gitea.url, &gitea.token);
    let with_token = || json!({ "token": token });

    chat.attempt("status", Value::Null).await.refused(404, "not_a_repository", "Clone one");
    shell("ln -s /tmp outside");
    let missing = url.replace("shop", "missing");
    // This server's own port is a loopback address that its operator has not listed.
    let private = format!("{}/a.git", admin.origin);
    for (clone, status, code, words) in [
        (json!({ "url": url, "path": "deep/er" }), 422, "credentials_refused", "`token`"),
        (json!({ "url": url, "token": "wrong" }), 422, "credentials_refused", "refused the token"),
        (json!({ "url": missing, "token": token }), 422, "remote_unreachable", "no repository"),
        (json!({ "url": private }), 422, "remote_unreachable", "allow_private"),
        (json!({ "url": url, "token": token, "branch": "none" }), 400, "invalid_input", "`branch`"),
        (json!({ "url": "git@example.com:a/b.git" }), 400, "invalid_input", "SSH"),
        (json!({ "url": "--upload-pack=id" }), 400, "invalid_input", "`url`"),
        (json!({ "url": url, "path": "../up" }), 400, "outside_workspace", "`path`"),
        (json!({ "url": url, "path": "outside/in" }), 400, "outside_workspace", "link"),
    ] {
        chat.attempt("clone", clone).await.refused(status, code, words);
        assert_eq!(shell("ls -A"), "outside");
    }
    let clone = json!({ "url": url, "token": token, "path": "-my shop" });
    chat.git("clone", clone.clone()).await;
    chat.attempt("clone", clone).await.refused(409, "destination_exists", "-my shop");
    let shell = |script: &str| shell(&format!("cd './-my shop'; {script}"));

    for (operation, body, status, code, words) in [
        ("commit", json!({ "message": "Nothing" }), 409, "nothing_to_commit", "no file"),
        ("commit", json!({ "message": "A", "paths": ["*"] }), 400, "invalid_input", "`paths`"),
        ("commit", json!({ "message": " " }), 400, "invalid_input", "`message`"),
        ("branch", json!({ "name": "main" }), 409, "conflict", "exists"),
        ("branch", json!({ "name": "--force" }), 400, "invalid_input", "`name`"),
        ("checkout", json!({ "ref": "--orphan=a" }), 400, "invalid_input", "`ref`"),
        ("checkout", json!({ "ref": "README.md" }), 400, "invalid_input", "`ref`"),
        ("push", json!({ "remote": "other" }), 400, "invalid_input", "origin"),
        ("push", json!({}), 422, "credentials_refused", "write to"),
        ("pull", json!({ "token": token, "branch": "none" }), 422, "git_failed", "no branch"),
        ("pull-request", json!({ "title": "A" }), 409, "no_github_app", "Settings"),
        ("log?ref=--output=a", Value::Null, 400, "invalid_input", "`ref`"),
        ("diff?path=../a", Value::Null, 400, "invalid_input", "`path`"),
        ("status?repo=.", Value::Null, 404, "not_a_repository", "top folder"),
    ] {
        chat.attempt(operation, body).await.refused(status, code, words);
    }

    gitea.add_file("price.txt", "Theirs").await;
    shell("echo Ours > price.txt");
    chat.attempt("pull", with_token()).await.refused(409, "local_changes", "price.txt");
    chat.git("commit", json!({ "message": "Set the price" })).await;
    chat.attempt("push", with_token()).await.refused(409, "push_rejected", "Pull");
    let state =
        "git status --porcelain=v2 --branch; cat price.txt README.md; ls .git | grep -v ORIG";
    shell("echo Unfinished >> README.md");
    let before = shell(state);
    chat.attempt("pull", with_token()).await.refused(409, "merge_conflict", "price.txt");
    assert_eq!(shell(state), before);
    let status = chat.read("status").await;
    assert_eq!([&status["ahead"], &status["behind"]], [1, 1]);

    shell("git -c user.name=Ann -c user.email=ann@example.com merge origin/main || true");
    assert_eq!(chat.read("status").await["conflicts"], json!(["price.txt"]));
    assert_eq!(column(&chat.read("diff").await["files"], "status"), ["modified", "conflicted"]);
    chat.attempt("commit", json!({ "message": "A" })).await.refused(409, "merge_conflict", "price");
    shell("echo Both > price.txt; git add price.txt");
    chat.git("commit", json!({ "message": "Merge" })).await;

    gitea.add_file("more.txt", "More").await;
    assert_eq!(chat.git("pull", with_token()).await["behind"], 0);
    gitea.protect("main").await;
    chat.attempt("push", with_token()).await.refused(409, "push_rejected", "protected");

    // More than git sends in one piece.
    shell("head -c 3000000 /dev/urandom > large.bin");
    chat.git("branch", json!({ "name": "large" })).await;
    chat.git("commit", json!({ "message": "Large" })).await;
    chat.git("push", with_token()).await;
    chat.git("checkout", json!({ "ref": "main" })).await;
    shell("git branch -D large");
    assert_eq!(chat.git("checkout", json!({ "ref": "origin/large" })).await["branch"], "large");
    shell("echo more >> large.bin");
    let checkout = chat.attempt("checkout", json!({ "branch": "main" })).await;
    checkout.refused(409, "local_changes", "large.bin");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_goes_only_to_the_address_that_the_person_saw() {
    let (gitea, other) = (Gitea::start().await, TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (installation, admin) = start_beside(CLAUDE, &gitea.address).await;
    let chat = CLAUDE.thread(&admin).await;
    let (url, token) = (&gitea.url, &gitea.token);
    chat.git("clone", json!({ "url": url, "token": token })).await;
    let set = |key: &str, url: &str| {
        chat.shell(&installation, &format!("git -C shop config remote.origin.{key} '{url}'"))
    };

    let elsewhere = format!("http://{}/", other.local_addr().unwrap());
    let misleading = url.replace("http://", &format!("{}\\@", elsewhere.trim_end_matches('/')));
    for (pulled, pushed) in [(&elsewhere, url), (&misleading, &misleading)] {
        set("url", pulled);
        set("pushurl", pushed);
        assert!(text(&chat.read("status").await["pullUrl"]).starts_with(&elsewhere));
        let unnamed = chat.attempt("pull", json!({ "token": token })).await;
        unnamed.refused(400, "invalid_input", &elsewhere);
        let named = chat.attempt("pull", json!({ "token": token, "url": url })).await;
        named.refused(409, "conflict", &elsewhere);
    }
    set("url", url);
    chat.git("pull", json!({ "token": token, "url": url })).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pull_leaves_alone_a_merge_that_began_while_it_fetched() {
    // The test carries the fetch to Gitea, once it has begun the merge.
    let (gitea, carrier) = (Gitea::start().await, TcpListener::bind("127.0.0.1:0").await.unwrap());
    let address = carrier.local_addr().unwrap().to_string();
    let (installation, admin) = start_beside(CLAUDE, &address).await;
    let chat = CLAUDE.thread(&admin).await;
    chat.read("repositories").await;
    let shell = |script: &str| chat.shell(&installation, script);
    shell(&format!(
        "git init -qb main; git remote add origin {}; {COMMIT} --allow-empty -m First
         git switch -qc side; touch side; git add side; {COMMIT} -m Side; git switch -q main",
        gitea.url.replace(&gitea.address, &address)
    ));

    let carry = async {
        let mut next = carrier.accept().await;
        shell("git -c user.name=Ann -c user.email=ann@example.com merge --no-ff --no-commit side");
        while let Ok((mut from, _)) = next {
            let mut to = TcpStream::connect(&gitea.address).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut from, &mut to).await });
            next = carrier.accept().await;
        }
    };
    tokio::select! {
        pull = chat.attempt("pull", json!({ "token": gitea.token })) => {
            pull.refused(409, "local_changes", "merge is under way");
        }
        () = carry => panic!("the carrier stopped"),
    }
    assert_eq!(shell("git rev-parse MERGE_HEAD; ls"), shell("git rev-parse side; echo side"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repositorys_configuration_runs_nothing_for_a_reader_and_sees_no_token() {
    let gitea = Gitea::start().await;
    let (installation, admin) = start_beside(CLAUDE, &gitea.address).await;
    let chat = CLAUDE.thread(&admin).await;
    let shell = |script: &str| chat.shell(&installation, script);
    chat.git("clone", json!({ "url": gitea.url, "token": gitea.token, "path": "." })).await;
    shell(
        r#"cat > /tmp/record <<'END'
#!/bin/sh
echo "$1" >> /tmp/ran
cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline >> /tmp/seen 2> /dev/null
cat
END
        chmod +x /tmp/record
        for hook in pre-commit pre-push post-merge post-index-change reference-transaction; do
            cp /tmp/record .git/hooks/$hook
        done
        echo '* filter=a=b diff=any' > .git/info/attributes
        for key in core.fsmonitor credential.helper diff.external diff.any.textconv; do
            git config $key "/tmp/record $key"
        done
        git config filter.a=b.clean '/tmp/record filter'
        git config filter.a=b.smudge '/tmp/record filter'
        git config filter.a=b.required true
        git config url.http://localhost:1/.insteadOf http://
        git config url.http://localhost:1/.pushInsteadOf http://
        git config http.proxy http://localhost:1
        touch README.md /tmp/ran; echo new > new.txt"#,
    );

    let reader = Chat::new(&installation.user("member@first.example", "first"), &chat.id);
    for what in ["status", "diff", "diff?commit=HEAD", "log", "branches", "repositories"] {
        reader.read(what).await;
    }
    assert_eq!(shell("cat /tmp/ran"), "");

    gitea.add_file("news.txt", "News").await;
    chat.git("commit", json!({ "message": "New" })).await;
    for operation in ["pull", "push"] {
        chat.git(operation, json!({ "token": gitea.token })).await;
    }
    assert_eq!(gitea.repository.git(&["show", "main:new.txt"]), "new");
    assert_eq!(shell("sort -u /tmp/ran"), "filter");
    assert_nowhere(&installation, &chat, std::slice::from_ref(&gitea.token)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn every_kind_of_change_is_shown_and_long_lists_are_bounded() {
    let (installation, admin) = CLAUDE.start().await;
    let chat = CLAUDE.thread(&admin).await;
    chat.read("repositories").await;
    let shell =
        |script: &str| chat.shell(&installation, &format!("mkdir -p a/b; cd a/b; {script}"));
    let summary = async |what: &str| {
        let diff = chat.read(what).await;
        let line = |file: &Value| {
            let [path, status] = ["path", "status"].map(|field| text(&file[field]));
            format!("{status} {path} +{} -{} {}", file["added"], file["removed"], file["binary"])
        };
        Vec::from_iter(diff["files"].as_array().unwrap().iter().map(line))
    };

    shell("git init -qb main; seq 50 > moved; echo a > gone; echo a > 'é \"x\"'; echo a > '*'");
    assert_eq!(summary("diff?path=gone").await, ["untracked gone +1 -0 false"]);
    assert_eq!(chat.read("log").await["items"], json!([]));
    let first = chat.git("commit", json!({ "message": "First", "paths": ["*"] })).await;
    assert_eq!(summary("diff?commit=HEAD").await, ["added * +1 -0 false"]);
    chat.git("commit", json!({ "message": "Second" })).await;

    shell("mv moved there; git rm -q gone; echo b > 'é \"x\"'; printf 'a\\0' > image; touch ./*");
    let changes = [
        "deleted gone +0 -1 false",
        "untracked image +0 -0 true",
        "renamed there +0 -0 false",
        "modified é \"x\" +1 -1 false",
    ];
    let before = shell("git status --porcelain");
    assert_eq!(summary("diff").await, changes);
    assert_eq!(shell("git status --porcelain"), before);
    chat.git("commit", json!({ "message": "Third", "paths": ["gone", "image"] })).await;
    let left = chat.read("status").await;
    assert_eq!(column(&left["files"], "status"), ["deleted", "modified", "untracked"]);
    chat.git("commit", json!({ "message": "Fourth" })).await;
    assert_eq!(chat.read("diff?commit=HEAD").await["files"][0]["oldPath"], "moved");

    let page = chat.read("log?limit=3").await;
    assert_eq!(column(&page["items"], "message"), ["Fourth", "Third", "Second"]);
    shell(&format!("{COMMIT} --allow-empty -m Meanwhile"));
    let rest = chat.read(&format!("log?limit=3&cursor={}", text(&page["nextCursor"]))).await;
    assert_eq!(rest, json!({ "items": [first], "nextCursor": null }));

    shell("seq 200000 > 0-long; seq 1200 | xargs touch; git branch other; git init -q ../../c");
    chat.attempt("status", Value::Null).await.refused(400, "invalid_input", "a/b, c");
    for (what, shown) in [("status", 1_000), ("diff", 300)] {
        let answer = chat.read(&format!("{what}?repo=a/b")).await;
        assert_eq!(
            (column(&answer["files"], "path").len(), &answer["totalFiles"]),
            (shown, &json!(1_201))
        );
    }
    let long = &chat.read("diff?repo=a/b&path=0-long").await["files"][0];
    assert_eq!((&long["added"], &long["truncated"]), (&json!(200_000), &json!(true)));
    assert_eq!(column(&chat.read("branches?repo=a/b").await["items"], "name"), ["main", "other"]);
}
