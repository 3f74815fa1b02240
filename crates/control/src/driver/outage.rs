//! A sandbox whose engine is out of reach. It may well run on, so it is waited for without limit.

use std::time::Duration;

use ongoing_link::Opener;
use ongoing_types::ErrorCode;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    time::{sleep, timeout},
};

use super::session::{Halt, Session};
use crate::regions::Region;

const LOOK_AGAIN: Duration = Duration::from_secs(1);
const ECHO_TIMEOUT: Duration = Duration::from_secs(5);

impl Session<'_> {
    /// Says in the thread what it waits for, until the engine answers or the sandbox is called off.
    pub async fn wait_out(&mut self, cause: &str) -> Result<(), Halt> {
        let refusal =
            ErrorCode::Unavailable.because(format!("The sandbox is out of reach. {cause}"));
        loop {
            self.refresh().await?;
            if self.thread.spare {
                return Err(Halt::Died(cause.to_owned()));
            }
            if !self.thread.awaits_region {
                let mut edit = self.edit().await?;
                edit.lost_reach(cause);
                self.thread = edit.commit().await?;
            }
            loop {
                tokio::select! {
                    _ = self.driver.roused.changed() => break,
                    () = sleep(LOOK_AGAIN) => {}
                }
                if self.region.reach().is_ok() {
                    return Ok(());
                }
                self.driver.door.refuse(&refusal);
            }
        }
    }

    /// For a sandbox that is linked again, perhaps by another server than the one that lost it.
    pub async fn end_wait(&mut self) -> Result<(), Halt> {
        if self.thread.awaits_region {
            let mut edit = self.edit().await?;
            edit.regained_reach();
            self.thread = edit.commit().await?;
        }
        Ok(())
    }
}

/// Finishes when the engine is out of reach and the runner has fallen silent with it. Such a link
/// need never close by itself. One that does not pass through the engine goes on working.
pub async fn cut_off(region: &Region, opener: Opener) {
    let echo = async || {
        let mut stream = opener.open().await?;
        stream.write_all(b"HEAD / HTTP/1.1\r\nhost: runner\r\n\r\n").await?;
        stream.read_u8().await
    };
    loop {
        region.next_outage().await;
        if timeout(ECHO_TIMEOUT, echo()).await.is_err() {
            return;
        }
    }
}
