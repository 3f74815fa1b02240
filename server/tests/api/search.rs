//! Searching titles and messages.

use crate::{
    backups::{back_up, restore, successor},
    support::*,
};

async fn page(client: &Client, q: &str, more: &str) -> Value {
    let q: String = url::form_urlencoded::byte_serialize(q.as_bytes()).collect();
    client.get(&format!("agents/search?q={q}{more}")).await
}

/// With each match in brackets.
fn snippets(page: &Value) -> Vec<String> {
    let part = |part: &Value| match part["isMatch"] == true {
        true => format!("[{}]", text(&part["text"])),
        false => text(&part["text"]).to_owned(),
    };
    let line = |item: &Value| item["snippet"].as_array().unwrap().iter().map(part).collect();
    page["items"].as_array().unwrap().iter().map(line).collect()
}

async fn found(client: &Client, q: &str) -> Vec<String> {
    snippets(&page(client, q, "").await)
}

async fn indexed(client: &Client) {
    eventually("the index", async || page(client, "", "").await["indexing"] == false).await;
}

scenarios! {
    async fn what_was_just_said_is_found_with_its_place(setup) {
        let (installation, admin) = setup.start().await;
        let mut chat = setup.thread_with(&admin, json!({ "title": "Herons" })).await;
        let log = chat.turn("think: A heron thought.\nrun: echo heron-tool\nsay: One heron stands.").await;
        let reply = log.iter().find(|event| event["kind"] == "assistant.text").unwrap();

        let member = installation.user("member@first.example", "first");
        let all = page(&member, "heron", "").await;
        assert_eq!(snippets(&all), [
            "[Heron]s",
            "One [heron] stands.",
            "think: A [heron] thought. run: echo [heron]-tool say: One [heron] stands.",
        ]);
        let agent = if setup.agent == "claude" { "Claude" } else { "Codex" };
        let places = all["items"].as_array().unwrap().iter().map(|it| json!([it["kind"], it["seq"], it["author"], it["threadId"], it["threadTitle"]]));
        assert_eq!(Vec::from_iter(places), [
            json!(["title", null, null, chat.id, "Herons"]),
            json!(["message", reply["seq"], agent, chat.id, "Herons"]),
            json!(["message", log[0]["seq"], "admin", chat.id, "Herons"]),
        ]);
        assert_eq!(snippets(&page(&admin, "heron", "&kind=title").await), ["[Heron]s"]);
        assert!(found(&installation.admin("second").await, "heron").await.is_empty());

        chat.post("thread.title", json!({ "title": "Storks" })).await.expect(202);
        assert_eq!(found(&admin, "stork").await, ["[Stork]s"]);
        assert_eq!(found(&admin, "heron").await.len(), 2);

        admin.delete(&chat.path).await;
        assert!(found(&admin, "heron").await.is_empty());
        let mut db = installation.scratch.connect().await;
        let left = "SELECT (SELECT COUNT(*) FROM search_messages) + (SELECT COUNT(*) FROM search_titles)";
        assert_eq!(sqlx::query_scalar::<_, i64>(left).fetch_one(&mut db).await.unwrap(), 0);
        // Its entries' numbers are used again, with nothing left of their terms.
        setup.thread_with(&admin, json!({ "title": "Cranes", "message": "Two cranes" })).await;
        assert!(found(&admin, "heron").await.is_empty() && found(&admin, "stork").await.is_empty());
        assert_eq!(found(&admin, "crane").await, ["[Crane]s", "Two [crane]s"]);
    }

    async fn any_text_is_a_query_and_words_match_as_people_type_them(setup) {
        let (_installation, admin) = setup.start_without_docker().await;
        let chat = setup.thread_with(&admin, json!({ "title": "-" })).await;
        let long = format!("{}needle{}", "hay ".repeat(30_000), " hay".repeat(30_000));
        let longest_word = "x".repeat(5_000);
        for message in [
            "Crème BRÛLÉE in der Straße, Łódź", "Cafe\u{301} ΟΔΌΣ Ёлка", "明日は東京都に行きますAPI", "ภาษาไทยไม่มีช่องว่าง",
            "서울에서 만나요", "हिन्दी भाषा", "this AND that, NOT \"other\"", "call parse_config_file() in src/main.rs\0<b>",
            "internationalization", &long, &longest_word,
        ] {
            chat.send(message).await;
        }
        for (query, snippet) in [
            ("brulee CREM", "[Crèm]e [BRÛLÉE] in der Straße, Łódź"),
            ("strasse lodz", "Crème BRÛLÉE in der [Straße], [Łódź]"),
            ("café οδος елк", "[Cafe\u{301}] [ΟΔΌΣ] [Ёлк]а"),
            ("東京", "明日は[東京]都に行きますAPI"),
            ("京都に ａｐｉ", "明日は東[京都に]行きます[API]"),
            ("す", "明日は東京都に行きま[す]API"),
            ("ไม่มี", "ภาษาไทย[ไม่มี]ช่องว่าง"),
            ("서울", "[서울]에서 만나요"),
            ("हिन्दी", "[हिन्दी] भाषा"),
            ("NOT \"this* AND", "[this] [AND] that, [NOT] \"other\""),
            ("config_f main.rs", "call parse_[config]_[f]ile() in src/[main].[rs] <b>"),
            (&("internationaliz ".repeat(32) + "ignored"), "[internationaliz]ation"),
            ("internationaliz", "[internationaliz]ation"),
        ] {
            assert_eq!(found(&admin, query).await, [snippet]);
        }
        let [snippet] = &found(&admin, "needle").await[..] else { panic!("one match") };
        assert!(snippet.starts_with("…hay ") && snippet.contains(" [needle] ") && snippet.ends_with('…') && snippet.len() < 250, "{snippet}");
        assert_eq!(found(&admin, &longest_word).await.len(), 1);

        for nothing in ["", " ", "*", "%", "_", "\"", "'", "\\", "\0", "§", "(", "a:* | !b <-> c", "terms:this", "NEAR(this that)", "this OR needle", "ationalization", "大阪", "🙂"] {
            assert_eq!(found(&admin, nothing).await, [""; 0], "{nothing}");
        }
        admin.call("GET", "agents/search?q=a&cursor=1-x", Value::Null).await.refused(400, "invalid_input", "cursor");
        admin.call("GET", "agents/search?q=a&limit=0", Value::Null).await.refused(400, "invalid_input", "limit");
    }

    async fn pages_give_titles_and_then_the_newest_messages(setup) {
        let (_installation, admin) = setup.start_without_docker().await;
        for number in 1..=3 {
            setup.thread_with(&admin, json!({ "title": format!("Part {number}"), "message": format!("part {number}") })).await;
        }
        let expected = ["[Part] 3", "[Part] 2", "[Part] 1", "[part] 3", "[part] 2", "[part] 1"];
        for limit in [1, 2, 3, 6] {
            let (mut all, mut cursor) = (Vec::new(), Some(String::new()));
            while let Some(from) = cursor {
                let page = page(&admin, "part", &format!("&limit={limit}{from}")).await;
                all.extend(snippets(&page));
                cursor = page["nextCursor"].as_str().map(|next| format!("&cursor={next}"));
            }
            assert_eq!(all, expected, "{limit} at a time");
        }
    }

    async fn what_was_stored_without_an_index_is_found_too(setup) {
        let (mut installation, admin) = setup.start_without_docker().await;
        let chat = setup.thread_with(&admin, json!({ "title": "Ledger", "message": "The oldest entry" })).await;
        indexed(&admin).await;
        // More than one batch holds, by their size and by their number.
        for number in 0..40 {
            chat.send(&format!("entry{number} {}", "filler ".repeat(1_000))).await;
        }
        let rename = async |_| drop(chat.post("thread.title", json!({ "title": "Ledger" })).await.expect(202));
        futures::StreamExt::for_each_concurrent(futures::stream::iter(0..1_100), 32, rename).await;
        chat.send("The newest entry").await;
        installation.kill();

        let mut restored = successor(&installation, setup.database).await;
        assert_succeeds(&mut restore(&restored, &back_up(&installation, &["--without-volumes"])));
        restored.settings += NO_DOCKER;
        for server in [&mut installation, &mut restored] {
            server.start().await;
            let admin = Client::new(&server.address, admin.key.as_deref());
            indexed(&admin).await;
            let all = snippets(&page(&admin, "entry", "&limit=1000").await);
            assert_eq!((all.len(), &*all[0], &*all[41]), (42, "The newest [entry]", "The oldest [entry]"));
            assert_eq!(found(&admin, "ledger").await, ["[Ledger]"]);
        }
    }
}
