//! Reading a log: by pages, as server-sent events, and over the WebSocket.

use futures::{SinkExt, StreamExt, future::join_all};
use tokio_tungstenite::{connect_async, tungstenite::client::IntoClientRequest};

use crate::support::*;

/// The unfinished block, as a client builds it from deltas.
pub fn draft(log: &Log) -> String {
    log.all("assistant.delta").into_iter().fold(String::new(), |draft, delta| {
        (if delta["reset"] == true { String::new() } else { draft }) + text(&delta["text"])
    })
}

async fn rename_often(chat: &Chat, times: usize) {
    for _ in 0..times / 50 {
        join_all((0..50).map(async |_| {
            chat.post("thread.title", json!({ "title": "A title" })).await.expect(202)
        }))
        .await;
    }
}

scenarios! {
    async fn a_reader_who_joins_in_the_middle_of_a_block_gets_the_text_so_far(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        chat.send("stream: 50\nhold: gate\nstream: 3").await;
        let early = chat.until_event("the last chunk", |event| event["payload"]["text"] == "50 ").await;

        let mut late = Chat::new(&admin, &chat.id);
        let joined = late.until("assistant.delta").await;
        assert_eq!(draft(&joined), draft(&early));
        assert!(joined.last().unwrap().get("seq").is_none());

        installation.model.release("gate");
        assert!(text(&late.next_of("assistant.text").await["text"]).starts_with(draft(&early).trim_end()));
        assert!(chat.history().await.all("assistant.delta").is_empty());
    }

    async fn history_pages_in_both_directions(setup) {
        let (_installation, admin) = setup.start_without_docker().await;
        let mut chat = setup.thread(&admin).await;
        chat.until_state("spawn_failed").await;
        rename_often(&chat, 50).await;
        let page = async |query: &str| {
            let page = admin.get(&format!("{}/events?{query}", chat.path)).await;
            let seqs = page["items"].as_array().unwrap().iter().map(|event| event["seq"].as_u64().unwrap());
            (Vec::from_iter(seqs), page["nextCursor"].as_str().map(|cursor| format!("limit=3&cursor={cursor}")))
        };

        let (first, next) = page("since=46&limit=3").await;
        assert_eq!((first, page(&next.unwrap()).await), (vec![47, 48, 49], (vec![50, 51, 52], None)));
        let (last, earlier) = page("before=6&limit=3").await;
        assert_eq!((last, page(&earlier.unwrap()).await), (vec![3, 4, 5], (vec![1, 2], None)));
        assert_eq!(page("before=9999&limit=2").await.0, [51, 52]);
        assert_eq!(page("since=4&before=7").await.0, [5, 6]);
        assert_eq!(page("since=9999").await, (vec![], None));
    }

    async fn a_page_of_large_events_ends_early_and_says_so(setup) {
        let (_installation, admin) = setup.start_without_docker().await;
        let mut chat = setup.thread(&admin).await;
        // Each control character takes six bytes of JSON.
        for _ in 0..25 {
            chat.send(&"\u{1}".repeat(250_000)).await;
        }
        let last = chat.post("thread.title", json!({ "title": "Last" })).await.expect(202);
        let page = admin.get(&format!("{}/events?before=1000", chat.path)).await;
        assert_eq!(page["nextCursor"], format!("before-{}", page["items"][0]["seq"]));
        assert_eq!(chat.history().await.all("input.text").len(), 25);
        chat.until_event("the last", |event| event["seq"] == last["seq"]).await;
    }

    /// `Chat` itself fails on any gap or repeat.
    async fn readers_that_stall_reconnect_or_outlast_the_server_miss_nothing(setup) {
        let (mut installation, admin) = setup.start_without_docker().await;
        let mut writer = setup.thread(&admin).await;
        writer.until_state("spawn_failed").await;
        let (mut stalled, mut flaky) = (Chat::new(&admin, &writer.id), Chat::new(&admin, &writer.id));
        stalled.connect().await;

        let follow = async {
            while flaky.seen < 1_502 {
                flaky.next().await;
                if flaky.seen % 97 == 0 {
                    flaky.disconnect();
                }
            }
        };
        patiently("the events", async { tokio::join!(rename_often(&writer, 1_500), follow) }).await;
        installation.kill();
        installation.start().await;
        rename_often(&writer, 50).await;
        for reader in [&mut stalled, &mut flaky] {
            reader.until_event("the last event", |event| event["seq"] == 1_552).await;
        }
    }

    async fn one_socket_carries_the_list_and_the_chosen_threads(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let foreign = setup.thread(&installation.admin("second").await).await;
        let mut request = format!("ws://{}/api/v1/stream", installation.address).into_client_request().unwrap();
        let bearer = format!("Bearer {}", admin.key.as_ref().unwrap());
        request.headers_mut().insert("authorization", bearer.parse().unwrap());
        let (mut requests, mut messages) = connect_async(request).await.unwrap().0.split();
        let mut next = async |kind: &str| loop {
            let message = patiently(kind, messages.next()).await.unwrap().unwrap();
            let message: Value = serde_json::from_slice(&message.into_data()).unwrap();
            assert_ne!(message["thread"]["id"], foreign.id);
            if message["type"] == kind {
                break message;
            }
        };
        let mut send = async |request: Value| requests.send(request.to_string().into()).await.unwrap();

        next("ready").await;
        foreign.change(json!({ "title": "Not for you" })).await;
        let mut chat = setup.thread(&admin).await;
        assert_eq!(next("thread").await["thread"]["id"], chat.id);
        chat.until_state("spawn_failed").await;

        send(json!({ "type": "subscribe", "threadId": chat.id, "since": 1 })).await;
        assert_eq!(next("event").await["event"], chat.history().await[1]);
        let posted = chat.post("thread.title", json!({ "title": "Live" })).await.expect(202);
        assert_eq!(next("event").await["event"], posted);

        send(json!({ "type": "subscribe", "threadId": foreign.id })).await;
        assert_eq!(next("error").await["error"]["code"], "not_found");
        send(json!({ "type": "shout" })).await;
        assert_eq!(next("error").await["error"]["code"], "invalid_input");
        admin.delete(&chat.path).await;
        assert_eq!(next("threadDeleted").await["threadId"], chat.id);
    }
}
