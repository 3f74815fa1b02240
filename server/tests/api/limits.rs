//! Input past a limit is refused before it is read, by a server that has little memory to spare.

use std::{
    convert::Infallible,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use crate::{apps::App, authorization::operations, support::*};

const MIB: usize = 1024 * 1024;
const SPARE_MEMORY: usize = 256 * MIB;
/// The largest limit, what is read after a refusal, and the sockets' buffers.
const MOST_TAKEN: usize = 128 * MIB;

scenarios! {
    async fn an_endless_body_is_refused_wherever_it_is_sent(setup) {
        let (installation, admin) = setup.start_with("max_file_mib = 4").await;
        let mut chat = setup.thread(&admin).await;
        let triggers = "[[triggers]]\ntype = 'webhook'\nname = 'hook'\n[[triggers]]\ntype = 'upload'\nname = 'files'";
        let app = App::register(&mut chat, "intake", "Wait.", triggers).await;
        let provider = setup.provider(&admin).await;
        let mut targets = vec![
            admin.request("POST", &format!("/gateway/{}/v1/messages", text(&provider["id"]))),
            admin.request("PUT", &format!("{}/files/content?path=endless", chat.path)),
            installation.anonymous().request("POST", &format!("hooks/apps/{}", app.id)).bearer_auth(app.token("hook").await),
            installation.anonymous().request("POST", &format!("uploads/apps/{}", app.id)).bearer_auth(app.token("files").await),
        ];
        let with_bodies = operations(setup, &admin).await.into_iter().filter(|it| !it.body.is_null());
        targets.extend(with_bodies.map(|it| admin.request(&it.method, &it.path)));
        cap_memory(installation.process_id());

        for target in targets {
            let (taken, name) = (Arc::new(AtomicUsize::new(0)), format!("{target:?}"));
            let counted = taken.clone();
            let spaces = futures::stream::repeat_with(move || {
                counted.fetch_add(MIB / 16, Ordering::Relaxed);
                Ok::<_, Infallible>(&[b' '; MIB / 16][..])
            });
            // A client that is still sending may meet the closed connection before the answer.
            if let Ok(answer) = patiently(&name, target.body(reqwest::Body::wrap_stream(spaces)).send()).await {
                assert!(answer.status().is_client_error(), "{name} answered {}", answer.status());
            }
            assert!(taken.load(Ordering::Relaxed) < MOST_TAKEN, "{name} took {taken:?} bytes");
        }
        assert_has(chat.turn("run: ls").await.output(), "app.toml");
    }
}

/// From now on, the process dies if it asks for much more than it has.
fn cap_memory(process: u32) {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let data = status.lines().find_map(|line| line.strip_prefix("VmData:")).unwrap();
    let kib: usize = data.trim_end_matches("kB").trim().parse().unwrap();
    let cap = format!("--data={}", kib * 1024 + SPARE_MEMORY);
    assert_succeeds(Command::new("prlimit").args([&format!("--pid={process}"), &cap]));
}
