//! The store's guarantees, on both databases.

use std::sync::Arc;

use futures::{FutureExt, future::join_all};
use ongoing_testkit::harness::{Database, Scratch, patiently};
use ongoing_types::ErrorCode;
use parking_lot::Mutex;

use super::*;

macro_rules! on_both_databases {
    ($($test:ident),*) => {$(
        mod $test {
            #[tokio::test(flavor = "multi_thread")]
            async fn sqlite() {
                super::$test(&super::Scratch::new(super::Database::Sqlite).await).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn postgres() {
                super::$test(&super::Scratch::new(super::Database::Postgres).await).await;
            }
        }
    )*};
}

on_both_databases!(
    a_failed_transaction_spares_its_batch,
    failed_transactions_do_not_hold_a_commit_back,
    a_commit_after_a_failed_statement_tells_the_truth,
    two_processes_never_lose_an_update,
    hooks_run_in_commit_order_and_only_after_a_commit,
    any_text_survives_as_json,
    reopening_keeps_the_identity_and_the_key
);

async fn open(scratch: &Scratch) -> Store {
    let key = KeySource::in_folder(scratch.path());
    let store = Store::open(scratch.path(), scratch.database_url.as_deref(), &key).await.unwrap();
    store
        .execute(sql!("CREATE TABLE IF NOT EXISTS things (id BIGINT PRIMARY KEY, value TEXT)"))
        .await
        .unwrap();
    store
}

async fn ids(store: &Store) -> Vec<i64> {
    let rows =
        sql!("SELECT id FROM things ORDER BY id").all(&mut store.read().await.unwrap()).await;
    rows.unwrap().into_iter().map(|(id,)| id).collect()
}

fn insert(id: i64) -> Sql {
    sql!("INSERT INTO things (id) VALUES ($1)", id)
}

async fn a_failed_transaction_spares_its_batch(scratch: &Scratch) {
    let store = open(scratch).await;
    join_all((0..300).map(async |id| {
        let mut tx = match id % 2 {
            0 => store.write().await.unwrap(),
            _ => {
                let (tx, echo) = store.write_with(sql!("SELECT 1 + $1", id)).await.unwrap();
                assert_eq!(echo, Some((id + 1,)));
                tx
            }
        };
        insert(id).run(&mut tx).await.unwrap();
        match id % 3 {
            0 => tx.commit().await.unwrap(),
            1 => assert!(insert(id).run(&mut tx).await.is_err()),
            _ => drop(tx),
        }
    }))
    .await;
    assert_eq!(ids(&store).await, Vec::from_iter((0..300).step_by(3)));
}

async fn failed_transactions_do_not_hold_a_commit_back(scratch: &Scratch) {
    let store = open(scratch).await;
    let first = store.write().await.unwrap();
    // Each joins the queue and leaves. The last stays, and would never end the batch.
    (0..100).for_each(|_| assert!(store.write().now_or_never().is_none()));
    let mut last = Box::pin(store.write());
    assert!(last.as_mut().now_or_never().is_none());
    patiently("the commit", first.commit()).await.unwrap();
}

async fn a_commit_after_a_failed_statement_tells_the_truth(scratch: &Scratch) {
    let store = open(scratch).await;
    let mut tx = store.write().await.unwrap();
    tx.spare_memos();
    insert(1).run(&mut tx).await.unwrap();
    insert(1).run(&mut tx).await.unwrap_err();
    assert_eq!(tx.commit().await.is_ok(), ids(&store).await == [1]);
}

async fn two_processes_never_lose_an_update(scratch: &Scratch) {
    let stores = [open(scratch).await, open(scratch).await];
    stores[0].execute(insert(0)).await.unwrap();
    join_all(stores.iter().cycle().take(100).map(async |store| {
        let mut tx = store.write().await.unwrap();
        let (count,): (i64,) = sql!("SELECT id FROM things").one(&mut tx).await.unwrap();
        sql!("UPDATE things SET id = $1", count + 1).run(&mut tx).await.unwrap();
        tx.commit().await.unwrap();
    }))
    .await;
    assert_eq!(ids(&stores[1]).await, [100]);
}

async fn hooks_run_in_commit_order_and_only_after_a_commit(scratch: &Scratch) {
    let (store, heard) = (open(scratch).await, Arc::new(Mutex::new(Vec::new())));
    join_all((0..200).map(async |attempt| {
        let mut tx = store.write().await.unwrap();
        let (next,): (i64,) = sql!("SELECT COUNT(*) FROM things").one(&mut tx).await.unwrap();
        insert(next).run(&mut tx).await.unwrap();
        let heard = heard.clone();
        tx.after_commit(move || heard.lock().push(next));
        if attempt % 2 == 0 {
            tx.commit().await.unwrap();
        }
    }))
    .await;
    assert_eq!(*heard.lock(), Vec::from_iter(0..100));
}

async fn any_text_survives_as_json(scratch: &Scratch) {
    let (store, text) = (open(scratch).await, "\0 '; DROP TABLE things; -- $1 \\ \u{1F600} \r\n");
    store.execute(sql!("INSERT INTO things VALUES ($1, $2)", i64::MAX, Json(text))).await.unwrap();
    let read = sql!("SELECT id, value FROM things").one(&mut store.read().await.unwrap()).await;
    assert_eq!(read.ok(), Some((i64::MAX, Json(text.to_owned()))));
}

async fn reopening_keeps_the_identity_and_the_key(scratch: &Scratch) {
    let (first, second) = (open(scratch).await, open(scratch).await);
    assert_eq!(first.installation_id, second.installation_id);
    let sealed = first.vault.seal("row", "a secret");
    assert_eq!(second.vault.unseal("row", &sealed).as_deref(), Some("a secret"));
    assert_eq!(second.vault.unseal("another row", &sealed), None);
}

#[tokio::test]
async fn a_full_database_says_so_loses_nothing_and_recovers() {
    let scratch = Scratch::new(Database::Sqlite).await;
    let store = open(&scratch).await;
    store.execute(sql!("PRAGMA max_page_count = 100")).await.unwrap();
    let fill = async |id| {
        store.execute(sql!("INSERT INTO things VALUES ($1, $2)", id, "x".repeat(20_000))).await
    };

    let mut stored = Vec::new();
    let refusal = loop {
        match fill(stored.len() as i64).await {
            Ok(_) => stored.push(stored.len() as i64),
            Err(refusal) => break refusal,
        }
    };
    assert_eq!(refusal.0.code, ErrorCode::StorageFull);
    assert_eq!(ids(&store).await, stored);

    store.execute(sql!("PRAGMA max_page_count = 100000")).await.unwrap();
    fill(-1).await.unwrap();
}
