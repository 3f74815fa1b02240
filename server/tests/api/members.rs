//! Joining an organization, roles, and being removed.

use futures::{StreamExt, future::join, stream};
use tokio_tungstenite::{connect_async, tungstenite::client::IntoClientRequest};

use crate::{
    accounts::{PASSWORD, cookie, sign_in, with_cookie},
    apps::App,
    decisions::ask,
    support::*,
};

const MEMBER: &str = "member@first.example";

/// The token of the first link in `text`.
pub fn token_in(text: &Value) -> &str {
    let rest = text.as_str().and_then(|text| text.split("token=").nth(1)).expect("a link");
    rest.split_whitespace().next().unwrap()
}

pub async fn path_of(user: &Client) -> String {
    format!("members/{}", text(&user.get("me").await["id"]))
}

async fn accept(visitor: &Client, link: &Value) -> Answer {
    let acceptance = json!({ "token": token_in(link), "password": PASSWORD, "name": "New Member" });
    visitor.call("POST", "auth/invitation", acceptance).await
}

async fn invite(admin: &Client, email: &str) -> Value {
    admin.post("invitations", json!({ "email": email, "mail": false })).await["url"].take()
}

scenarios! {
    async fn a_mailed_invitation_makes_a_member_once(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let (mut mailpit, visitor) = (Mailpit::new(), installation.anonymous());
        // It is not running yet, so the mail stays in the queue.
        let owner = installation.owner("other");
        owner.call("PUT", "mail/smtp", mailpit.settings()).await.expect(200);
        admin.patch("me", json!({ "name": "<b>Admin</b>" })).await;
        let made = admin.call("POST", "invitations", json!({ "email": " Member@First.example" })).await.expect(201);
        assert_eq!((&made["email"], &made["mailed"]), (&json!(MEMBER), &json!(true)));
        eventually("a failed attempt", async || owner.get("mail").await["details"]["waiting"] == 1).await;
        let kept = admin.get("invitations").await.to_string() + &dump(&installation, &["invitations", "mail_queue", "audit_entries"]).await;
        assert!(!kept.contains(token_in(&made["url"])));

        mailpit.start().await;
        owner.call("PUT", "mail/smtp", mailpit.settings()).await.expect(200);
        let mail = mailpit.received(1).await.remove(0);
        assert_eq!((&mail["To"][0]["Address"], &mail["Subject"]), (&json!(MEMBER), &json!("Join first on Ongoing")));
        assert_has(text(&mail["HTML"]), "&lt;b&gt;Admin");
        let offer = visitor.get(&format!("auth/invitation?token={}", token_in(&mail["Text"]))).await;
        assert_eq!((&offer["orgName"], &offer["role"]), (&json!("first"), &json!("member")));

        let short = json!({ "token": token_in(&mail["Text"]), "password": "short" });
        visitor.call("POST", "auth/invitation", short).await.refused(400, "invalid_input", "password");
        let (one, other) = join(accept(&visitor, &mail["Text"]), accept(&visitor, &mail["Text"])).await;
        let (joined, late) = if one.status == 201 { (one, other) } else { (other, one) };
        late.refused(401, "link_expired", "already used");
        let me = with_cookie(&visitor, &cookie(&joined), "GET", "me", Value::Null).await.expect(200);
        assert_eq!((&me["name"], &me["role"], &me["orgName"]), (&json!("New Member"), &json!("member"), &json!("first")));
        sign_in(&visitor, MEMBER, PASSWORD).await.expect(200);
        assert_eq!((admin.list("invitations").await.len(), admin.list("members").await.len()), (0, 2));
        admin.call("POST", "invitations", json!({ "email": MEMBER })).await.refused(409, "conflict", "member already");
    }

    async fn an_invitation_ends_when_it_expires_is_revoked_or_replaced_or_its_admin_goes(setup) {
        let (timed, admin) = setup.start_with_clock().await;
        let visitor = timed.installation.anonymous();
        let is_dead = async |link: &Value| accept(&visitor, link).await.refused(401, "link_expired", "Ask for a new one");
        for expires_at in [timed.clock.now(), timed.clock.now() + 31 * DAY] {
            let new = json!({ "email": MEMBER, "expiresAt": expires_at });
            admin.call("POST", "invitations", new).await.refused(400, "invalid_input", "expiresAt");
        }
        let expiring = invite(&admin, MEMBER).await;
        timed.clock.advance(7 * DAY);
        is_dead(&expiring).await;
        assert_eq!(admin.list("invitations").await[0]["expired"], true);

        let (replaced, revoked) = (invite(&admin, MEMBER).await, invite(&admin, MEMBER).await);
        is_dead(&replaced).await;
        admin.delete(&format!("invitations/{}", text(&admin.list("invitations").await[0]["id"]))).await;
        is_dead(&revoked).await;

        let deputy = timed.installation.user("deputy@first.example", "first");
        admin.patch(&path_of(&deputy).await, json!({ "role": "admin" })).await;
        let theirs = invite(&deputy, MEMBER).await;
        admin.patch(&path_of(&deputy).await, json!({ "role": "member" })).await;
        is_dead(&theirs).await;

        // An invitation gives no way into an account that exists.
        timed.installation.owner("second");
        accept(&visitor, &invite(&admin, "owner@second.example").await).await.refused(409, "conflict", "already has an account");
        sign_in(&visitor, "owner@second.example", PASSWORD).await.expect(401);
    }

    async fn an_organization_keeps_an_admin_and_the_owner_stays_one(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let deputy = installation.user(MEMBER, "first");
        let (admins, deputys, down) = (path_of(&admin).await, path_of(&deputy).await, json!({ "role": "member" }));
        admin.call("PATCH", &admins, down.clone()).await.refused(409, "last_admin", "someone else");
        admin.call("DELETE", &admins, Value::Null).await.refused(409, "last_admin", "someone else");

        admin.patch(&deputys, json!({ "role": "admin" })).await;
        let (one, other) = join(admin.call("PATCH", &deputys, down.clone()), deputy.call("PATCH", &admins, down.clone())).await;
        assert_eq!((one.status.min(other.status), one.status.max(other.status)), (200, 403));

        let (left, owners) = (if one.status == 200 { admin } else { deputy }, path_of(&installation.owner("first")).await);
        left.call("PATCH", &owners, down).await.refused(403, "forbidden", "owner");
        left.call("DELETE", &owners, Value::Null).await.refused(403, "forbidden", "owner");
    }

    async fn a_removed_member_loses_every_way_in_and_all_that_is_open(setup) {
        let (installation, admin) = setup.start().await;
        let added = installation.add_user(MEMBER, "first", &[]);
        let (member, visitor) = (Client::new(&installation.address, added["apiKey"].as_str()), installation.anonymous());
        member.call("PUT", "me/password", json!({ "newPassword": PASSWORD })).await.expect(204);
        let session = cookie(&sign_in(&visitor, MEMBER, PASSWORD).await);
        let path = path_of(&member).await;
        let reset = admin.post(&format!("{path}/reset-link"), Value::Null).await;

        let project = admin.post("agents/projects", json!({ "name": "Shared", "team": true })).await;
        let mut chat = setup.thread_with(&admin, json!({ "projectId": project["id"] })).await;
        let endless = stream::iter([std::io::Result::Ok("A start")]).chain(stream::pending());
        let upload = member.request("PUT", &format!("{}/files/content?path=late", chat.path));
        let upload = tokio::spawn(Answer::to(upload.body(reqwest::Body::wrap_stream(endless))));
        // Larger than what the sockets between them hold.
        chat.turn("run: truncate -s 500M large").await;
        let open = async |path: &str| member.request("GET", &format!("{}/{path}", chat.path)).send().await.unwrap().error_for_status().unwrap();
        let (events, download, archive) = (open("stream").await, open("files/content?path=large").await, open("files/archive").await);
        let mut request = format!("ws://{}/api/v1/stream", installation.address).into_client_request().unwrap();
        request.headers_mut().insert("cookie", session.parse().unwrap());
        let socket = connect_async(request).await.unwrap().0;

        admin.delete(&path).await;
        chat.change(json!({ "title": "After the removal" })).await;
        let heard = patiently("the socket to close", socket.collect::<Vec<_>>()).await;
        let heard = format!("{heard:?}") + &patiently("the stream to end", events.text()).await.unwrap();
        assert!(heard.contains("ready") && heard.contains("truncate") && !heard.contains("After the removal"), "{heard}");
        upload.await.unwrap().refused(400, "upload_broken", "nothing was changed");
        for download in [download, archive] {
            assert!(patiently("the download to break", download.bytes()).await.is_err());
        }

        member.call("GET", "me", Value::Null).await.refused(401, "unauthenticated", "revoked");
        with_cookie(&visitor, &session, "GET", "me", Value::Null).await.expect(401);
        sign_in(&visitor, MEMBER, PASSWORD).await.expect(401);
        visitor.call("GET", &format!("auth/reset-password?token={}", token_in(&reset["url"])), Value::Null).await.expect(401);
        let link = visitor.call("GET", &format!("/sign-in/link?token={}", token_in(&added["signInUrl"])), Value::Null).await;
        assert_eq!(link.header("location"), "/sign-in?link=expired");
        assert!(!dump(&installation, &["sessions", "api_keys", "links", "password_resets"]).await.contains(text(&added["userId"])));
    }

    async fn a_revoked_key_ends_its_own_streams_and_no_others(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let key = admin.post("api-keys", json!({ "name": "Brief" })).await;
        let (holder, mut chat) = (Client::new(&installation.address, key["key"].as_str()), setup.thread(&admin).await);
        chat.until_state("spawn_failed").await;
        let stream = holder.request("GET", &format!("{}/stream", chat.path)).send().await.unwrap();
        let others = admin.request("GET", &format!("{}/stream", chat.path)).send().await.unwrap();

        admin.delete(&format!("api-keys/{}", text(&key["id"]))).await;
        chat.change(json!({ "title": "After the revocation" })).await;
        assert!(!patiently("the stream to end", stream.text()).await.unwrap().contains("After the revocation"));
        let hears = others.bytes_stream().any(async |part| String::from_utf8_lossy(&part.unwrap()).contains("After the revocation"));
        assert!(patiently("the event", hears).await);
    }

    async fn a_removed_members_work_stops_and_an_admin_takes_it_over(setup) {
        let (installation, admin) = setup.start().await;
        let member = installation.user(MEMBER, "first");
        let (path, mut theirs) = (path_of(&member).await, setup.thread(&member).await);
        theirs.turn("run: echo kept > notes.txt").await;
        let app = App::register(&mut theirs, "nightly", "run: sleep 600", "").await;
        let decision = ask(&mut theirs, "Go on?", json!({})).await;
        app.act("run").await;
        app.act("run").await;
        theirs.until("tool.call").await;
        let take_over = format!("{path}/take-over");
        admin.call("POST", &take_over, Value::Null).await.refused(409, "conflict", "former member");

        admin.delete(&path).await;
        let mut chat = Chat::new(&admin, &theirs.id);
        chat.seen = theirs.seen;
        assert_has(text(&chat.until_state("idle").await.last_payload()["reason"]), "removed");
        assert_eq!(admin.get(&decision).await["status"], "cancelled");
        let (view, runs) = (admin.get(&app.path).await, admin.list(&format!("{}/runs", app.path)).await);
        assert_eq!([&view["state"], &runs[1]["status"], &runs[0]["status"]], ["paused", "failed", "skipped"]);
        assert_eq!(view["granted"], false);
        chat.seen = chat.get().await["lastSeq"].as_u64().unwrap();
        chat.disconnect();
        chat.post("input.text", json!({ "text": "Hello" })).await.refused(403, "forbidden", "owner");
        let former = admin.list("members").await.remove(1);
        assert!(former["removedAt"].is_string() && former["projects"] == 1 && former["threads"] == 1, "{former}");
        assert_eq!(admin.list("members?counted=false").await[1], former);

        admin.post(&take_over, Value::Null).await;
        assert_has(chat.turn("run: cat notes.txt").await.output(), "kept");
        assert_eq!(admin.post(&format!("{}/resume", app.path), Value::Null).await["state"], "active");
        let project = admin.get(&format!("agents/projects/{}", text(&chat.get().await["projectId"]))).await;
        let me = admin.get("me").await;
        assert_eq!((&project["ownerId"], &project["name"], &project["isDefault"]), (&me["id"], &json!("From member"), &json!(false)));
        assert_eq!((&admin.get(&decision).await["ownerId"], admin.list("members").await.len()), (&me["id"], 1));
    }

    async fn a_member_who_is_removed_as_they_start_a_thread_gets_no_spare(setup) {
        let (installation, admin) = setup.start().await;
        let member = installation.user(MEMBER, "first");
        let path = path_of(&member).await;
        setup.thread(&member).await;
        admin.delete(&path).await;
        // The spare would follow the thread by half a second.
        tokio::time::sleep(std::time::Duration::from_secs(2)).await;
        eventually("their sandboxes to go", async || installation.sandboxes().is_empty()).await;
    }

    async fn a_removed_member_can_return_or_join_another_organization(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let (member, visitor) = (installation.user(MEMBER, "first"), installation.anonymous());
        let (path, thread) = (path_of(&member).await, setup.thread(&member).await.get().await);
        admin.delete(&path).await;
        assert_eq!(accept(&visitor, &invite(&admin, MEMBER).await).await.expect(201)["id"], thread["ownerId"]);
        member.call("GET", "me", Value::Null).await.expect(401);

        admin.delete(&path).await;
        let elsewhere = accept(&visitor, &invite(&installation.admin("second").await, MEMBER).await).await;
        let threads = with_cookie(&visitor, &cookie(&elsewhere), "GET", "agents/threads?mine=true", Value::Null).await;
        assert_eq!(threads.expect(200)["items"], json!([]));
    }

    async fn the_owner_founds_organizations_and_sets_their_plans(setup) {
        let (installation, admin) = setup.start_without_docker().await;
        let (owner, all) = (installation.owner("first"), "installation/organizations");
        let found = async |name: &str, email: &str| owner.call("POST", all, json!({ "name": name, "adminEmail": email, "plan": "free" })).await;
        found("First", "boss@second.example").await.refused(409, "conflict", "taken");
        found("Second", "boss").await.refused(400, "invalid_input", "adminEmail");
        let mistaken = found("Second", "typo@second.example").await.expect(201);
        let second = found("Second", "boss@second.example").await.expect(201);
        accept(&installation.anonymous(), &mistaken["invitation"]["url"]).await.expect(401);
        let boss = accept(&installation.anonymous(), &second["invitation"]["url"]).await.expect(201);
        assert_eq!((&boss["role"], &boss["orgId"]), (&json!("admin"), &second["id"]));
        found("Second", "another@second.example").await.refused(409, "conflict", "taken");

        let plans = async || Vec::from_iter(owner.list(all).await.iter().map(|it| format!("{} {}", text(&it["plan"]), it["members"])));
        assert_eq!(plans().await, ["pro 2", "free 1"]);
        let changed = owner.patch(&format!("{all}/{}", text(&second["id"])), json!({ "plan": "plus" })).await;
        assert_eq!(changed["admins"], json!(["boss@second.example"]));
        assert_eq!(plans().await, ["pro 2", "plus 1"]);
        owner.call("PATCH", &format!("{all}/org_0"), json!({ "plan": "plus" })).await.refused(404, "not_found", "organization");
        assert!(admin.list("invitations").await.is_empty());
    }
}
