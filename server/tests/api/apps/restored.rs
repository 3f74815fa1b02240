//! Apps in an installation that was restored from a backup.

use super::*;
use crate::backups::{back_up, restore, successor};

const TABLES: &str = "
[[triggers]]
type = 'webhook'
name = 'changed'
[assets]
files = ['index.html']
[secrets]
keys = ['TOKEN']";

scenarios! {
    async fn an_app_keeps_its_page_token_and_secret(setup) {
        let (mut original, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let instruction = [
            &tool("secret", json!({ "key": "TOKEN" })),
            "run: until [ ! -e stall ]; do sleep 0.1; done; wc -c < /dev/shm/ongoing-secrets/TOKEN >> index.html\n",
            &tool("publish", json!({ "name": "watch" })),
            OK,
        ];
        let app = App::register(&mut chat, "watch", &instruction.concat(), TABLES).await;
        admin.call("PUT", &format!("{}/secrets/TOKEN", app.path), json!({ "value": "supplier-7f3a9c2e" })).await.expect(200);
        let token = app.token("changed").await;
        assert_eq!(app.run(&mut chat).await.last_payload()["status"], "ok");

        // The backup is made in the middle of a second run.
        put_file(&chat, "stall", "").await;
        app.act("run").await;
        chat.until_event("its command", |event| event["payload"]["action"]["command"].is_string()).await;
        let backup = back_up(&original, &[]);
        original.wipe();
        let mut restored = successor(&original, setup.database).await;
        assert_succeeds(&mut restore(&restored, &backup));
        restored.start().await;

        let admin = Client::new(&restored.address, admin.key.as_deref());
        let mut chat = Chat::new(&admin, &chat.id);
        chat.until_state("idle").await;
        let app = App::named(&chat, "watch").await;
        let url = text(&app.get().await["url"]).to_owned();
        assert_eq!(curl(&[&url]).await.expect(200), 17);

        admin.delete(&format!("{}/files/content?path=stall", chat.path)).await;
        let hook = Client::new(&restored.address, Some(&token));
        hook.call("POST", &format!("hooks/apps/{}", app.id), json!({})).await.expect(202);
        assert_eq!(next_run(&mut chat).await.last_payload()["status"], "ok");
        assert_eq!(curl(&[&url]).await.expect(200), "17\n17\n");
        assert_eq!(app.statuses().await, ["ok", "failed", "ok"]);
    }
}
