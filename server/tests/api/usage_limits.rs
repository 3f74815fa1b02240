//! Work that waits for a provider's usage limit to reset.

use crate::support::*;

const HOUR: u64 = 3_600;

async fn run_into_limit(timed: &Timed, chat: &mut Chat) {
    timed.installation.model.limit(Some(HOUR));
    chat.send("The word is word-heron.").await;
    let log = chat.until_state("idle").await;
    assert_has(log.joined("notice", "message"), "continues by itself");
    for words in ["The provider “Scripted” answered 429", "used up its allowance"] {
        assert_has(text(&log.only("turn.completed")["error"]), words);
    }
    assert!(log.all("thread.settled").is_empty(), "{log:?}");
    let hold = chat.get().await["hold"].take();
    assert!(hold["reason"] == "usage_limit" && hold["until"].is_string(), "{hold}");
}

scenarios! {
    async fn the_thread_sleeps_and_continues_once_after_a_restart(setup) {
        let (mut timed, admin) = setup.start_with_clock().await;
        let mut chat = setup.thread(&admin).await;
        run_into_limit(&timed, &mut chat).await;
        assert_eq!(timed.installation.model.requests().len(), 1);

        timed.installation.model.limit(None);
        timed.restart_after(MINUTE * 30).await;
        assert_eq!(chat.get().await["state"], "idle");
        timed.clock.advance(MINUTE * 31);
        assert_eq!(chat.until("thread.settled").await.only("turn.completed")["status"], "completed");
        let requests = timed.installation.model.requests();
        assert!(requests.len() == 2 && requests[1].contains("word-heron") && requests[1].contains("cut short"));
        assert_eq!(chat.get().await["hold"], Value::Null);
    }

    async fn a_limit_that_has_not_reset_is_not_waited_for_again(setup) {
        let (timed, admin) = setup.start_with_clock().await;
        let mut chat = setup.thread(&admin).await;
        run_into_limit(&timed, &mut chat).await;
        timed.clock.advance(MINUTE * 61);
        assert_eq!(chat.until("thread.settled").await.only("turn.completed")["status"], "failed");
        assert_eq!(chat.get().await["hold"], Value::Null);
    }

    async fn the_person_cancels(setup) {
        let (timed, admin) = setup.start_with_clock().await;
        let mut chat = setup.thread(&admin).await;
        run_into_limit(&timed, &mut chat).await;
        chat.post("input.interrupt", json!({})).await.expect(202);
        assert_has(chat.until("thread.settled").await.joined("notice", "message"), "will not continue");
        assert_eq!(chat.get().await["hold"], Value::Null);

        timed.installation.model.limit(None);
        timed.clock.advance(DAY);
        assert_eq!(chat.turn("say: Back").await.text(), "Back");
        assert!(timed.installation.model.requests().iter().all(|request| !request.contains("cut short")));
    }
}
