//! The runner's adapters, with the real CLIs in real sandboxes, against the scripted model. To run
//! these alone, `eval "$(scripts/env)"` and `scripts/dev-assets runner` first.

/// Runs each test once for each agent.
macro_rules! for_both_agents {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn claude() {
                super::$test(ongoing_types::Agent::Claude).await;
            }

            #[tokio::test]
            async fn codex() {
                super::$test(ongoing_types::Agent::Codex).await;
            }
        }
    )*};
}

mod failures;
mod memory;
mod permissions;
mod relay;
mod sandbox;
mod steering;
mod tools;
mod turns;
