//! The digest, and the mail that carries it.

use crate::{
    decisions::{ask, request},
    support::*,
};

scenarios! {
    async fn one_digest_lists_what_is_open_when_the_window_closes(setup) {
        let (mut timed, admin) = setup.start_with_clock().await;
        let mut mailpit = Mailpit::new();
        mailpit.start().await;
        timed.installation.owner("first").call("PUT", "mail/smtp", mailpit.settings()).await.expect(200);
        let mut deploy = setup.thread_with(&admin, json!({ "title": "Deploy <b>& more" })).await;
        let mut docs = setup.thread_with(&admin, json!({ "title": "Docs" })).await;
        let answered = ask(&mut deploy, "Answered in time?", json!({})).await;
        timed.clock.advance(10 * MINUTE);
        let low = ask(&mut docs, "Tidy the <img src=x> index?", json!({ "priority": "low" })).await;
        deploy.turn(&(request("Ship it?", json!({ "priority": "high" })) + &request("Soon gone?", json!({ "ttl_minutes": 5 })))).await;
        admin.post(&format!("{answered}/answer"), json!({ "approved": true })).await;

        timed.restart_after(105 * MINUTE).await;
        assert!(mailpit.received(0).await.is_empty());
        timed.clock.advance(5 * MINUTE);
        let digest = mailpit.received(1).await.remove(0);
        assert_eq!((&digest["To"][0]["Address"], &digest["Subject"]), (&json!("admin@first.example"), &json!("2 decisions are waiting for you")));
        let (plain, html) = (text(&digest["Text"]), text(&digest["HTML"]));
        let order = ["Deploy <b>& more", "Ship it?", "Docs", "Tidy the <img src=x> index?"].map(|part| plain.find(part).expect(part));
        assert!(order.is_sorted() && !plain.contains("Answered in time") && !plain.contains("Soon gone"), "{plain}");
        assert_has(html, &format!("href=\"{}/threads/{}/approvals/{}\"", admin.origin, docs.id, low.rsplit('/').next().unwrap()));
        assert!(html.contains("&lt;img src=x&gt;") && !html.contains("<b>"), "{html}");

        // Nothing nags, and a window whose decisions are all closed sends nothing.
        for decision in admin.list("agents/decisions?status=open").await {
            admin.post(&format!("agents/threads/{}/decisions/{}/cancel", text(&decision["threadId"]), text(&decision["id"])), Value::Null).await;
        }
        let mut other = setup.thread(&admin).await;
        ask(&mut other, "Brief?", json!({ "ttl_minutes": 5 })).await;
        timed.clock.advance(120 * MINUTE);
        other.until("decision.closed").await;
        other.until("thread.settled").await;
        ask(&mut other, "The next window's?", json!({})).await;
        timed.clock.advance(120 * MINUTE);
        let mails = mailpit.received(2).await;
        assert_eq!((mails.len(), &mails[1]["Subject"]), (2, &json!("A decision is waiting for you: The next window's?")));
    }

    async fn a_mail_waits_through_an_outage_and_a_restart(setup) {
        let (mut timed, admin) = setup.start_with_clock().await;
        let (mut mailpit, owner) = (Mailpit::new(), timed.installation.owner("first"));
        owner.call("PUT", "mail/smtp", mailpit.settings()).await.expect(200);
        ask(&mut setup.thread(&admin).await, "Patient?", json!({})).await;
        timed.clock.advance(120 * MINUTE);
        eventually("the failure", async || owner.get("mail").await["details"]["waiting"] == 1).await;
        assert_has(text(&owner.get("mail").await["details"]["lastError"]), "127.0.0.1");

        mailpit.start().await;
        timed.restart_after(2 * MINUTE).await;
        assert_has(text(&mailpit.received(1).await[0]["Text"]), "Patient?");
        eventually("the queue to empty", async || owner.get("mail").await["details"]["waiting"] == 0).await;
    }

    async fn the_owner_sets_mail_up_and_without_it_there_is_an_outbox(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let (mut mailpit, owner) = (Mailpit::new(), installation.owner("first"));
        mailpit.start().await;
        assert_eq!(admin.get("mail").await, json!({ "delivers": false, "details": null }));
        admin.call("PUT", "mail/smtp", mailpit.settings()).await.refused(403, "forbidden", "owner");
        assert_eq!(owner.post("mail/test", Value::Null).await["delivered"], false);
        let mut outbox = std::fs::read_dir(text(&owner.get("mail").await["details"]["outboxFolder"])).unwrap();
        assert_has(std::fs::read_to_string(outbox.next().unwrap().unwrap().path()).unwrap(), "To: owner@first.example");

        let set = async |field: &str, value: Value| {
            let mut settings = mailpit.settings();
            settings[field] = value;
            owner.call("PUT", "mail/smtp", settings).await
        };
        set("from", json!("a@example.com\r\nBcc: b@example.com")).await.refused(400, "invalid_input", "from");
        set("host", json!("smtp.example.com:587")).await.refused(400, "invalid_input", "host");
        for (field, wrong) in [("security", "starttls"), ("password", "wrong")] {
            set(field, json!(wrong)).await.expect(200);
            owner.call("POST", "mail/test", Value::Null).await.refused(502, "mail_failed", "Settings → Mail");
        }
        set("port", mailpit.settings()["port"].clone()).await.expect(200);
        let kept = set("password", Value::Null).await.expect(200).to_string() + &dump(&installation, &["installation"]).await;
        assert!(!kept.contains(text(&mailpit.settings()["password"])));
        assert_eq!(owner.post("mail/test", Value::Null).await["delivered"], true);
        assert_eq!(mailpit.received(1).await.len(), 1);
    }
}
