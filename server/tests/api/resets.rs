//! Forgotten passwords.

use crate::{
    accounts::{PASSWORD, cookie, sign_in, with_cookie},
    members::{path_of, token_in},
    support::*,
};

const NEW_PASSWORD: &str = "another long password";

async fn reset(visitor: &Client, link: &Value) -> Answer {
    visitor
        .call(
            "POST",
            "auth/reset-password",
            json!({ "token": token_in(link), "password": NEW_PASSWORD }),
        )
        .await
}

scenarios! {
    async fn a_mailed_link_works_once_within_an_hour_and_tells_nobody_who_has_an_account(setup) {
        let (timed, admin) = setup.start_with_clock().await;
        let (mut mailpit, visitor, email) = (Mailpit::new(), timed.installation.anonymous(), "admin@first.example");
        mailpit.start().await;
        assert_eq!(visitor.get("auth/options").await["resetsByMail"], false);
        timed.installation.owner("first").call("PUT", "mail/smtp", mailpit.settings()).await.expect(200);
        admin.call("PUT", "me/password", json!({ "newPassword": PASSWORD })).await.expect(204);
        let session = cookie(&sign_in(&visitor, email, PASSWORD).await);
        let ask = async |email: &str| visitor.call("POST", "auth/forgot-password", json!({ "email": email })).await;

        for _ in 0..3 {
            assert_eq!(ask("nobody@example.com").await.expect(202), ask(email).await.expect(202));
        }
        for email in ["nobody@example.com", email] {
            ask(email).await.refused(429, "rate_limited", "Try again");
        }
        let stale = mailpit.received(3).await.remove(2);
        timed.clock.advance(60 * MINUTE);
        reset(&visitor, &stale["Text"]).await.refused(401, "link_expired", "Ask for a new one");
        sign_in(&visitor, email, PASSWORD).await.expect(200);

        ask(email).await.expect(202);
        ask(email).await.expect(202);
        let mails = mailpit.received(5).await;
        assert!(mails.iter().all(|mail| mail["To"][0]["Address"] == email));
        assert_eq!(visitor.get(&format!("auth/reset-password?token={}", token_in(&mails[3]["Text"]))).await["email"], email);
        let done = reset(&visitor, &mails[3]["Text"]).await;
        with_cookie(&visitor, &cookie(&done), "GET", "me", Value::Null).await.expect(200);
        with_cookie(&visitor, &session, "GET", "me", Value::Null).await.expect(401);
        for mail in &mails[3..] {
            reset(&visitor, &mail["Text"]).await.expect(401);
        }
        sign_in(&visitor, email, PASSWORD).await.expect(401);
        sign_in(&visitor, email, NEW_PASSWORD).await.expect(200);
    }

    async fn a_new_password_ends_sign_in_links_and_the_keys_if_it_is_told_to(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let (visitor, email) = (installation.anonymous(), "member@first.example");
        let works = async |client: &Client| client.call("GET", "me", Value::Null).await.status == 200;
        let added = installation.add_user(email, "first", &[]);
        let member = Client::new(&installation.address, added["apiKey"].as_str());
        let links = format!("{}/reset-link", path_of(&member).await);

        member.call("PUT", "me/password", json!({ "newPassword": PASSWORD })).await.expect(204);
        let followed = visitor.call("GET", &text(&added["signInUrl"])[visitor.origin.len()..], Value::Null).await;
        assert!(!followed.headers.contains_key("set-cookie"), "{:?}", followed.headers);
        reset(&visitor, &admin.post(&links, Value::Null).await["url"]).await.expect(200);
        assert!(works(&member).await);

        let token = token_in(&admin.post(&links, Value::Null).await["url"]).to_owned();
        assert_eq!(visitor.get(&format!("auth/reset-password?token={token}")).await["apiKeys"], 1);
        visitor.post("auth/reset-password", json!({ "token": token, "password": PASSWORD, "revokeApiKeys": true })).await;
        assert!(!works(&member).await && works(&admin).await);

        admin.call("PUT", "me/password", json!({ "newPassword": PASSWORD, "revokeApiKeys": true })).await.expect(204);
        assert!(!works(&admin).await);
    }

    async fn a_key_that_expires_makes_no_link(setup) {
        let (timed, admin) = setup.start_with_clock().await;
        let key = admin.post("api-keys", json!({ "name": "Brief", "expiresAt": timed.clock.now() + DAY })).await;
        let brief = Client::new(&timed.installation.address, key["key"].as_str());
        brief.call("POST", &format!("{}/reset-link", path_of(&admin).await), Value::Null).await.refused(403, "forbidden", "expires");
    }

    async fn an_admins_link_never_opens_the_owners_account(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let (visitor, email) = (installation.anonymous(), "member@first.example");
        let members = format!("{}/reset-link", path_of(&installation.user(email, "first")).await);
        let link = admin.call("POST", &members, Value::Null).await.expect(201);
        assert_eq!(reset(&visitor, &link["url"]).await.expect(200)["email"], email);

        let kept_for_later = admin.post(&members, Value::Null).await;
        let owner = Client::new(&installation.address, installation.add_user(email, "first", &["--owner"])["apiKey"].as_str());
        reset(&visitor, &kept_for_later["url"]).await.expect(401);
        admin.call("POST", &members, Value::Null).await.refused(403, "forbidden", "owner");

        // Nor does a link outlast its maker's role.
        let other = path_of(&installation.user("other@first.example", "first")).await;
        let link = admin.post(&format!("{other}/reset-link"), Value::Null).await;
        owner.delete(&path_of(&admin).await).await;
        reset(&visitor, &link["url"]).await.expect(401);
    }
}
