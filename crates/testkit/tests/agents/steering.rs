//! Messages and interrupts during a turn.

use ongoing_link::protocol::{Item, Report};
use ongoing_types::{
    Agent,
    TurnStatus::{Completed, Interrupted},
};

use crate::{pick, sandbox::Sandbox};

for_both_agents!(
    a_message_joins_the_running_turn,
    an_interrupt_keeps_the_text_and_the_waiting_message,
    an_interrupt_ends_commands_and_sub_agents,
    an_interrupt_withdraws_the_request,
    an_interrupt_right_behind_its_message_ends_that_turn,
);

async fn a_message_joins_the_running_turn(agent: Agent) {
    let mut sandbox = Sandbox::start(agent).await;
    sandbox.send("run: until test -f go; do sleep 0.05; done\nsay: First plan");
    sandbox.until_asked().await;
    sandbox.send("say: Second plan");
    sandbox.sh("touch go").await;
    let reports = sandbox.settled().await;
    assert_eq!((reports.texts(), reports.statuses()), (vec!["Second plan"], vec![Completed]));

    sandbox.send("say: Writing\nhold: gate");
    sandbox.until_draft("Writing").await;
    sandbox.send("say: Next");
    sandbox.model.release("gate");
    assert_eq!(sandbox.settled().await.texts(), ["Writing", "Next"]);
}

async fn an_interrupt_keeps_the_text_and_the_waiting_message(agent: Agent) {
    let mut sandbox = Sandbox::start(agent).await;
    sandbox.send("say: Half a\nhold: never");
    sandbox.until_draft("Half a").await;
    sandbox.send("say: Instead");
    sandbox.deliver(Item::Interrupt);
    let reports = sandbox.settled().await;
    assert_eq!(reports.texts(), ["Half a", "Instead"]);
    assert_eq!(reports.statuses(), [Interrupted, Completed]);
    assert_eq!(sandbox.last_request().text.matches("say: Instead").count(), 1);
}

async fn an_interrupt_ends_commands_and_sub_agents(agent: Agent) {
    let mut sandbox = Sandbox::start(agent).await;
    sandbox.send("background: sleep 901 > a\ndelegate: run: sleep 902 > b\nrun: sleep 903 > c");
    for _ in 0..3 {
        sandbox.until_asked().await;
    }
    sandbox.sh_until("test $(pgrep -cfx 'sleep 90.') = 3").await;
    sandbox.deliver(Item::Interrupt);
    assert_eq!(sandbox.settled().await.statuses(), [Interrupted]);
    sandbox.sh_until("! pgrep -fx 'sleep 90.'").await;

    sandbox.send("background: sleep 904");
    sandbox.until(|report| matches!(report, Report::TurnCompleted { .. }).then_some(())).await;
    sandbox.deliver(Item::Interrupt);
    assert_eq!(sandbox.settled().await.statuses(), [Completed]);
    sandbox.sh_until("! pgrep -fx 'sleep 90.'").await;
    assert_eq!(sandbox.turn("say: Still here").await.texts(), ["Still here"]);
}

async fn an_interrupt_withdraws_the_request(agent: Agent) {
    let mut sandbox = Sandbox::start(agent).await;
    sandbox.skip_permissions = false;
    for script in ["run: touch a", "write: a text"] {
        sandbox.send(script);
        let key = sandbox.until_asked().await;
        sandbox.deliver(Item::Interrupt);
        let reports = sandbox.settled().await;
        assert_eq!(pick!(reports, Report::PermissionWithdrawn { key } => key), [&key]);
        assert_eq!(reports.statuses(), [Interrupted]);
    }
    assert_eq!(sandbox.sh("ls").await, "");
}

async fn an_interrupt_right_behind_its_message_ends_that_turn(agent: Agent) {
    let mut sandbox = Sandbox::start(agent).await;
    for _ in 0..3 {
        sandbox.deliver(Item::Interrupt);
        sandbox.send("hold: never");
        sandbox.deliver(Item::Interrupt);
        sandbox.deliver(Item::Interrupt);
        sandbox.send("say: After");
        let reports = sandbox.settled().await;
        assert_eq!(
            (reports.texts(), reports.statuses()),
            (vec!["After"], vec![Interrupted, Completed])
        );
    }
}
