//! Slots, their records, and how long they keep a thread.

use std::time::Duration;

use ongoing_types::Timestamp;

use super::*;

const HOURLY: &str = "[[triggers]]\ntype = 'cron'\ncron = '0 * * * *'\ntimezone = 'Asia/Kolkata'";

/// How long it is until the app's next slot.
fn until_due(timed: &Timed, app: &Value) -> Duration {
    let due: Timestamp = serde_json::from_value(app["nextRunAt"].clone()).unwrap();
    due.since(timed.clock.now())
}

/// Moves the clock to just after a slot, so that none falls due by itself during the test.
fn pass_next_slot(timed: &Timed) {
    let into_hour = (timed.clock.now().0 + 30 * 60_000) % 3_600_000;
    timed.clock.advance(Duration::from_millis((3_600_000 - into_hour) as u64));
}

scenarios! {
    async fn every_slot_gets_one_record(setup) {
        let (mut timed, admin) = setup.start_with_clock().await;
        pass_next_slot(&timed);
        let mut chat = setup.thread(&admin).await;
        let app = App::register(&mut chat, "hourly", &format!("hold: slow\n{OK}"), HOURLY).await;
        assert!(text(&app.get().await["nextRunAt"]).ends_with(":30:00.000Z"));
        chat.sleep().await;

        // A run by hand is still at work when the slot comes.
        timed.clock.advance(55 * MINUTE);
        app.act("run").await;
        chat.until("turn.started").await;
        pass_next_slot(&timed);
        eventually("the slot's record", async || app.statuses().await == ["running", "skipped"]).await;
        timed.installation.model.release("slow");
        chat.until("thread.settled").await;
        chat.sleep().await;

        pass_next_slot(&timed);
        assert_eq!(next_run(&mut chat).await[0]["payload"]["trigger"], "cron");
        app.act("pause").await;
        pass_next_slot(&timed);
        eventually("the paused slot's record", async || app.statuses().await.len() == 4).await;
        app.act("resume").await;

        timed.restart_after(3 * 60 * MINUTE).await;
        next_run(&mut chat).await;
        assert_eq!(app.statuses().await, ["ok", "skipped", "ok", "skipped", "missed", "missed", "ok"]);
        let mut slots: Vec<_> = app.list("runs").await.iter().map(|run| run["dueAt"].to_string()).collect();
        slots.dedup();
        assert_eq!(slots.len(), 7);
    }

    async fn a_schedule_keeps_its_thread_until_the_thread_is_ended(setup) {
        let (timed, admin) = setup.start_with_clock().await;
        let mut chat = setup.thread_with(&admin, json!({ "ttlSeconds": 3600 })).await;
        let app = App::register(&mut chat, "leap", OK, "[[triggers]]\ntype = 'cron'\ncron = '0 0 29 2 *'").await;
        for _ in 0..2 {
            let view = app.get().await;
            assert!(text(&chat.get().await["expiresAt"]) > text(&view["nextRunAt"]));
            timed.clock.advance(until_due(&timed, &view));
            assert_eq!(next_run(&mut chat).await.last_payload()["status"], "ok");
        }
        chat.act("end").await;
        let view = app.get().await;
        assert_eq!((&view["state"], &view["nextRunAt"]), (&json!("paused"), &Value::Null));
        admin.call("POST", &format!("{}/run", app.path), Value::Null).await.refused(409, "thread_ended", "has ended");
    }

    async fn neither_a_failure_nor_downtime_ends_the_thread_of_an_active_schedule(setup) {
        let (mut timed, admin) = setup.start_with_clock().await;
        let mut chat = setup.thread_with(&admin, json!({ "ttlSeconds": 3600 })).await;
        let app = App::register(&mut chat, "leap", FAILED, "[[triggers]]\ntype = 'cron'\ncron = '0 0 29 2 *'").await;
        chat.sleep().await;
        let downtime = until_due(&timed, &app.get().await) + 120 * MINUTE;
        timed.restart_after(downtime).await;
        assert_eq!(next_run(&mut chat).await.last_payload()["status"], "failed");

        timed.clock.advance(120 * MINUTE);
        let next = app.get().await["nextRunAt"].take();
        eventually("the thread to be kept", async || text(&chat.get().await["expiresAt"]) > text(&next)).await;
        app.act("pause").await;
        timed.clock.advance(serde_json::from_value::<Timestamp>(next).unwrap().since(timed.clock.now()) + 120 * MINUTE);
        chat.until_state("ended").await;
    }

    async fn the_owner_is_warned_once_a_week_before_a_thread_with_apps_ends(setup) {
        let (mut timed, admin) = setup.start_with_clock().await;
        let mailpit = runs::mailpit(&timed.installation).await;
        let (mut chat, mut plain) = (setup.thread(&admin).await, setup.thread(&admin).await);
        App::register(&mut chat, "by-hand", OK, "").await;
        chat.change(json!({ "title": "Prices", "ttlSeconds": 30 * DAY.as_secs() })).await;
        plain.change(json!({ "ttlSeconds": 30 * DAY.as_secs() })).await;
        let warnings = async |chat: &Chat| chat.history().await.joined("notice", "message").matches("stops its apps").count();

        timed.clock.advance(22 * DAY);
        chat.until_state("idle").await;
        assert_eq!(warnings(&chat).await, 0);
        timed.clock.advance(DAY + MINUTE);
        let mail = mailpit.received(1).await.remove(0);
        assert_eq!([&mail["To"][0]["Address"], &mail["Subject"]], ["admin@first.example", "The thread “Prices” and its apps end soon"]);
        assert_has(text(&mail["Text"]), "by-hand");

        timed.restart_after(DAY).await;
        timed.clock.advance(7 * DAY);
        chat.until_state("ended").await;
        plain.until_state("ended").await;
        assert_eq!((warnings(&chat).await, warnings(&plain).await, mailpit.received(1).await.len()), (1, 0, 1));
    }

    async fn a_crash_while_many_fall_due_leaves_one_record_for_each(setup) {
        use sqlx::Row;
        let (mut installation, admin) = setup.start().await;
        let mut chat = setup.thread(&admin).await;
        let app = App::register(&mut chat, "monthly", "hold: never", "[[triggers]]\ntype = 'cron'\ncron = '0 0 1 * *'").await;
        app.act("pause").await;
        installation.kill();

        // A hundred active copies, with every slot since January 2024 still to record.
        let mut db = installation.scratch.connect().await;
        let copies = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100)
            INSERT INTO apps SELECT 'app_' || i, thread_id, name || i, address || i, manifest, manifest_path, 'active',
            state_reason, granted, hosts, failures, 1704067200000, version_id, created_at, updated_at FROM apps, n";
        sqlx::query(copies).execute(&mut db).await.unwrap();
        let mut count = async |query: &'static str| sqlx::query(query).fetch_one(&mut db).await.unwrap().get::<i64, _>(0);
        let behind = "SELECT COUNT(*) FROM apps WHERE next_run_at = 1704067200000";
        // Each server dies as soon as it has recorded anything.
        while let left @ 1.. = count(behind).await {
            installation.start().await;
            patiently("a record", async { while count(behind).await == left {} }).await;
            installation.kill();
        }
        let slots = count("SELECT COUNT(DISTINCT due_at) FROM app_runs").await;
        assert!(slots >= 12);
        assert_eq!(count("SELECT COUNT(*) FROM app_runs").await, 100 * slots);
        assert_eq!(count("SELECT COUNT(*) FROM app_runs WHERE status <> 'missed'").await, 100);
        assert_eq!(count("SELECT COUNT(DISTINCT app_id || ' ' || due_at) FROM app_runs").await, 100 * slots);
    }
}
