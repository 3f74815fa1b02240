//! An app's secrets: released only in its run, and shown nowhere.

use super::*;

const VALUE: &str = "supplier-7f3a9c2e51d8";
const PATH: &str = "/dev/shm/ongoing-secrets/TOKEN";
const TABLES: &str = "[secrets]\nkeys = ['TOKEN', 'UNSET']\n[assets]\nfiles = ['index.html']";

scenarios! {
    async fn a_secret_is_a_file_during_the_run_and_nothing_shows_it(setup) {
        let (mut installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let ask = |key: &str| tool("secret", json!({ "key": key }));
        let instruction = [
            &ask("UNSET"),
            &ask("TOKEN"),
            &format!("run: wc -c < {PATH}; cat {PATH} | tee index.html; (setsid sleep 9999 >/dev/null 2>&1 &)\n"),
            &tool("publish", json!({ "name": "watch" })),
            OK,
        ];
        let app = App::register(&mut chat, "watch", &instruction.concat(), TABLES).await;
        let other = App::register(&mut chat, "other", &(ask("TOKEN") + OK), "").await;
        let put = async |key: &str, value: &str| admin.call("PUT", &format!("{}/secrets/{key}", app.path), json!({ "value": value })).await;
        put("TOKEN", VALUE).await.expect(200);
        put("OTHER", VALUE).await.refused(404, "not_found", "manifest");
        put("UNSET", "1234").await.refused(400, "invalid_input", "at least");
        assert_eq!(app.list("secrets").await, [json!({ "key": "TOKEN", "set": true }), json!({ "key": "UNSET", "set": false })]);
        installation.kill();
        installation.start().await;

        assert_has(chat.turn(&ask("TOKEN")).await.output(), "only during a run");
        assert_has(other.run(&mut chat).await.output(), "no such secret");
        let output = app.run(&mut chat).await.output();
        for part in ["UNSET has no value yet", PATH, "21\n[hidden: TOKEN]", "index.html holds a secret"] {
            assert_has(&output, part);
        }
        assert!(app.get().await["url"].is_null());
        let after = chat.turn(&format!("run: cat {PATH}; cat /proc/[0-9]*/comm | grep -c ^sleep")).await.output();
        assert!(after.contains("No such file") && after.lines().any(|line| line == "0"), "{after}");

        assert!(!installation.model.requests().iter().any(|request| request.contains(VALUE)));
        assert!(!dump(&installation, &["events", "apps", "app_secrets", "app_runs"]).await.contains(VALUE));
        admin.delete(&format!("{}/secrets/TOKEN", app.path)).await;
        assert_eq!(app.list("secrets").await[0]["set"], false);
        put("TOKEN", VALUE).await.expect(200);
        admin.delete(&app.path).await;
        assert_eq!(dump(&installation, &["app_secrets"]).await, "");
    }
}
