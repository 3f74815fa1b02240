//! Files that come with a message.

use std::collections::HashSet;

use futures::{StreamExt, stream};

use super::*;

scenarios! {
    async fn the_agent_is_told_of_attachments_and_can_edit_them(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let files = Files::of(&chat);
        assert_eq!(files.attach("notes/to do.txt", "first\n").await, "attachments/notes/to do.txt");
        let second = files.attach("notes/to do.txt", "second\n").await;
        assert_eq!(second, "attachments/notes/to do-2.txt");

        let script = "run: cd attachments/notes && echo edited >> 'to do-2.txt' && mv 'to do.txt' done";
        let sent = chat.post("input.text", json!({ "text": script, "attachments": [second] })).await.expect(202);
        assert_eq!(sent["payload"]["text"], script);
        assert_eq!(sent["payload"]["attachments"], json!([{ "path": second, "size": 7 }]));
        chat.until("thread.settled").await;
        patiently("the path", installation.model.wait_for_request(&format!("/workspace/{second}"))).await;
        assert_eq!(files.read(&second).await, "second\nedited\n");

        let done = json!(["/workspace/attachments/notes/done"]);
        let mut next = setup.thread_with(&admin, json!({ "attachments": done })).await;
        assert_eq!(next.get().await["title"], "done");
        assert_eq!(next.until("thread.settled").await.only("input.text")["attachments"][0]["size"], 6);
        let missing = json!({ "agent": setup.agent, "attachments": ["absent"] });
        admin.call("POST", "agents/threads", missing).await.refused(404, "file_not_found", "absent");
        assert_eq!(admin.list("agents/threads").await.len(), 2);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_message_takes_500_attachments_that_exist() {
    let (_installation, admin) = ANY.start().await;
    let (chat, files) = visited(&admin).await;
    let uploads = stream::iter(0..501).map(|number| files.attach("same.txt", format!("{number}")));
    let paths: Vec<_> = uploads.buffered(40).collect().await;
    assert_eq!(HashSet::<&String>::from_iter(&paths).len(), 501);

    let send = |paths: Value| chat.post("input.text", json!({ "text": "", "attachments": paths }));
    send(json!(paths)).await.refused(400, "too_many_attachments", "limit is 500");
    send(json!([paths[0], "absent"])).await.refused(404, "file_not_found", "absent");
    send(json!(["attachments"])).await.refused(409, "not_a_file", "folder");
    send(json!(["../x"])).await.refused(400, "outside_workspace", "`payload.attachments`");
    send(json!([])).await.refused(400, "invalid_input", "empty");
    let escaping = Answer::to(files.request("POST", "attachments", "../x")).await;
    escaping.refused(400, "outside_workspace", "`path`");
    assert_eq!(chat.get().await["state"], "idle");

    let sent = send(json!(paths[..500])).await.expect(202);
    assert_eq!(sent["payload"]["attachments"].as_array().unwrap().len(), 500);

    for _ in 0..2 {
        let request = files.request("POST", "attachments", "once").header("idempotency-key", "key");
        assert_eq!(Answer::to(request.body("x")).await.expect(201)["path"], "attachments/once");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn images_are_known_by_their_content_and_the_first_twenty_go_to_the_model() {
    let (installation, admin) = ANY.start().await;
    let (chat, files) = visited(&admin).await;
    let mut paths = vec![files.attach("fake.png", "words").await];
    for number in 1..=21 {
        paths.push(files.attach(&format!("image{number}"), "GIF89a").await);
    }
    // No CLI takes the message, so it can be seen as it would get it.
    shell(&installation, &chat, BREAK_THE_CLI);
    chat.post("input.text", json!({ "text": "", "attachments": paths })).await.expect(202);
    let images = Vec::from_iter(paths[1..=20].iter().map(|path| format!("/workspace/{path}")));
    assert_has(dump(&installation, &["inbox"]).await, &format!("\"images\":{}", json!(images)));
}
