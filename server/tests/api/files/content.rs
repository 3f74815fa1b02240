//! Listing, reading, writing, moving and deleting.

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn files_of_any_name_are_written_read_moved_and_deleted() {
    let (installation, admin) = ANY.start().await;
    let (chat, files) = visited(&admin).await;
    for name in ["two words.txt", "café", "日本語", "-rf", "a+b&c=%41?#\"'\\", "line\nbreak"] {
        let entry = files.put(&format!("/workspace/new/deep/{name}"), name).await.expect(200);
        let path = format!("new/deep/{name}");
        assert_eq!((text(&entry["path"]), &entry["size"]), (&*path, &json!(name.len())));
        assert_eq!(files.read(&path).await, name);
        assert_eq!(files.rename(&path, &format!("moved/{name}")).await.success()["name"], name);
        assert_eq!(files.names("moved").await, [name]);
        files.delete(&format!("moved/{name}")).await.expect(204);
        files.get(&path).await.refused(404, "file_not_found", "does not exist");
    }

    files.put("new/run.sh", "old").await.success();
    shell(&installation, &chat, "chmod 750 new/run.sh; chmod 555 new/deep");
    files.put("new/run.sh", "replaced").await.success();
    assert_eq!(shell(&installation, &chat, "stat -c '%a %U' new/run.sh"), ["750 agent"]);
    let start = files.request_with("GET", "files/content", "new/run.sh", "&limit=3");
    assert_eq!(Answer::to(start).await.success(), "rep");
    files.put("empty", "").await.success();
    assert_eq!(files.read("empty").await, "");

    files.get("new").await.refused(409, "not_a_file", "is a folder");
    files.put("new", vec![0; 4 * MIB]).await.refused(409, "not_a_file", "is a folder");
    files.put("empty/below", "x").await.refused(409, "not_a_folder", "a folder is needed");
    files.put("new/deep/x", "x").await.refused(409, "file_protected", "permissions");
    files.put(&"n".repeat(256), "x").await.refused(400, "invalid_input", "`path` is too long");
    files.list("empty").await.refused(409, "not_a_folder", "a folder is needed");
    files.rename("empty", "new/run.sh").await.refused(409, "file_exists", "exists already");
    files.rename("absent", "a/b").await.refused(404, "file_not_found", "absent");
    files.rename("new", "new/a/b").await.refused(400, "invalid_input", "`to` lies inside");
    files.delete("/workspace").await.refused(400, "invalid_input", "`path` must name");
    files.delete("absent").await.refused(404, "file_not_found", "absent");
    assert_eq!(files.names("new").await, ["deep", "run.sh"]);

    files.delete("new").await.expect(204);
    assert_eq!(shell(&installation, &chat, "ls -A"), ["empty", "moved"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_listing_pages_with_folders_first_while_files_come_and_go() {
    let (installation, admin) = ANY.start().await;
    let (chat, files) = visited(&admin).await;
    shell(
        &installation,
        &chat,
        r#"mkdir z Y; touch a B c "$(printf 'd\377')" e; ln -s a f; mkfifo g"#,
    );
    let page = async |more: &str| Answer::to(files.request_with("GET", "files", "", more)).await;

    let (mut listed, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = page(&format!("&limit=2{cursor}")).await.success();
        listed.extend(
            page["items"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| format!("{} {}", text(&it["kind"]), text(&it["name"]))),
        );
        let Some(next) = page["nextCursor"].as_str() else { break };
        cursor = format!("&cursor={next}");
        shell(&installation, &chat, "rm -rf z; mkdir -p early");
    }
    let expected = "folder Y,folder z,file a,file B,file c,file d\u{fffd},file e,link f,other g";
    assert_eq!(listed.join(","), expected);
    page("&cursor=é").await.refused(400, "invalid_input", "`cursor`");
    page("&limit=0").await.refused(400, "invalid_input", "`limit`");
}

#[tokio::test(flavor = "multi_thread")]
async fn paths_and_links_stay_inside_the_workspace() {
    let (installation, admin) = ANY.start().await;
    let (chat, files) = visited(&admin).await;
    files.put("real/file", "inside").await.success();
    shell(
        &installation,
        &chat,
        "echo private > ~/note; ln -s ~ home; ln -s ../home/agent/note up; ln -s ~/new dangling
         ln -s /workspace/real absolute; ln -s ../real/file real/back; ln -s loop loop; mkfifo pipe",
    );

    for path in [
        "../home/agent/note",
        "real/../..",
        "/home/agent/note",
        "/workspaces",
        "home/note",
        "up",
        "dangling",
    ] {
        files.get(path).await.refused(400, "outside_workspace", "/workspace");
        files.put(path, "changed").await.refused(400, "outside_workspace", "/workspace");
        files.list(path).await.refused(400, "outside_workspace", "/workspace");
    }
    files.delete("home/note").await.refused(400, "outside_workspace", "link");
    files.rename("home/note", "mine").await.refused(400, "outside_workspace", "link");
    files.rename("real", "home/real").await.refused(400, "outside_workspace", "link");
    files.get("loop").await.refused(400, "invalid_input", "circle");
    files.get("pipe").await.refused(409, "not_a_file", "pipe");
    files.put("pipe", "x").await.refused(409, "not_a_file", "pipe");
    files.list("pipe").await.refused(409, "not_a_folder", "folder");

    files.put("absolute/back", "through links").await.success();
    assert_eq!(files.read("real/file").await, "through links");
    assert_eq!(files.names("absolute").await, ["back", "file"]);

    let archive = files.request("GET", "files/archive", "").send().await.unwrap();
    assert_has(archive.headers()["content-disposition"].to_str().unwrap(), "workspace.tar");
    files.put("all.tar", archive.bytes().await.unwrap()).await.success();
    let unpack = "tar -xf all.tar -C /tmp; cd /tmp/workspace; ls; readlink home; cat real/back";
    let expected = "absolute dangling home loop real up /home/agent through links";
    assert_eq!(shell(&installation, &chat, unpack).join(" "), expected);

    files.delete("home").await.expect(204);
    assert_eq!(shell(&installation, &chat, "test ! -e ~/new; cat ~/note"), ["private"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn content_is_never_active() {
    let (_installation, admin) = ANY.start().await;
    let (_chat, files) = visited(&admin).await;
    for (name, more, media_type, disposition) in [
        (
            "a page.html",
            "&inline=true",
            "application/octet-stream",
            "attachment; filename*=UTF-8''a%20page.html",
        ),
        ("a.svg", "&inline=true", "application/octet-stream", "attachment"),
        ("a.png", "", "application/octet-stream", "attachment"),
        ("a.PNG", "&inline=true", "image/png", "inline"),
    ] {
        files.put(name, "<script>document.title = 'ran'</script>").await.success();
        let answer = Answer::to(files.request_with("GET", "files/content", name, more)).await;
        assert_eq!(answer.header("content-type"), media_type);
        assert!(answer.header("content-disposition").starts_with(disposition));
        assert_eq!(answer.header("x-content-type-options"), "nosniff");
        assert_has(answer.header("content-security-policy"), "sandbox;");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_upload_that_is_too_large_or_cut_off_changes_nothing() {
    let (installation, admin) = ANY.start_with("max_file_mib = 1\n").await;
    let (chat, files) = visited(&admin).await;
    files.put("kept", vec![0; MIB]).await.success();
    files.put("kept", "old").await.success();

    let announce = async |bytes: usize, sent: &str| {
        let mut socket = TcpStream::connect(&installation.address).await.unwrap();
        let request = format!(
            "PUT /api/v1/{}/files/content?path=kept HTTP/1.1\r\nHost: localhost\r\n\
             Authorization: Bearer {}\r\nContent-Length: {bytes}\r\n\r\n{sent}",
            chat.path,
            admin.key.as_ref().unwrap(),
        );
        socket.write_all(request.as_bytes()).await.unwrap();
        socket
    };
    let mut status = [0; 12];
    announce(MIB + 1, "").await.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");
    let (mut broken, mut answer) = (announce(100, "only a part").await, String::new());
    broken.shutdown().await.unwrap();
    patiently("the answer", broken.read_to_string(&mut answer)).await.unwrap();
    assert_has(answer, "upload_broken");

    let unannounced = futures::stream::iter((0..8).map(|_| std::io::Result::Ok(vec![0; MIB])));
    for (path, body) in
        [("kept", Body::from(vec![0; 8 * MIB])), ("a/b", Body::wrap_stream(unannounced))]
    {
        files.put(path, body).await.refused(413, "file_too_large", "limit of 1 MiB");
    }
    assert_eq!(files.read("kept").await, "old");
    assert_eq!(shell(&installation, &chat, "ls -A"), ["kept"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_crash_during_an_upload_leaves_the_old_file_and_nothing_else() {
    let (installation, admin) = ANY.start().await;
    let (chat, files) = visited(&admin).await;
    files.put("kept", "old").await.success();
    // As a crash leaves it on a file system whose files must have names.
    shell(&installation, &chat, "touch .ongoing-upload-0");

    let Unfinished { parts, answer } = files.begin_upload("kept").await;
    assert_eq!(files.read("kept").await, "old");
    docker(&["kill", &installation.container_of(&chat.id)]);
    drop(parts);
    assert!(!answer.await.unwrap().is_ok_and(|answer| answer.status().is_success()));

    assert_eq!(files.names("").await, ["kept"]);
    assert_eq!(files.read("kept").await, "old");
    assert_eq!(shell(&installation, &chat, "ls -A"), ["kept"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_volume_says_so() {
    let (installation, admin) = ANY.start().await;
    let (chat, _) = visited(&admin).await;
    // The engine uses a volume that it has already, so a small one can wait for the next project.
    let project = admin.post("agents/projects", json!({ "name": "Small" })).await;
    let first = text(&chat.get().await["projectId"]).to_owned();
    let volume = installation.volumes().into_iter().find(|name| name.ends_with(&first)).unwrap();
    let label =
        docker(&["volume", "inspect", "-f", "{{index .Labels \"ongoing.installation\"}}", &volume]);
    let create = format!(
        "volume create -o type=tmpfs -o device=tmpfs -o o=size=1m --label ongoing.installation={} {}",
        label[0],
        volume.replace(&first, text(&project["id"])),
    );
    docker(&Vec::from_iter(create.split(' ')));

    let files = Files::of(&ANY.thread_with(&admin, json!({ "projectId": project["id"] })).await);
    files.put("kept", "old").await.success();
    files.put("kept", vec![0; 4 * MIB]).await.refused(507, "storage_full", "disk is full");
    files.put("fits", vec![0; MIB / 2]).await.success();
    assert_eq!(files.read("kept").await, "old");
}
