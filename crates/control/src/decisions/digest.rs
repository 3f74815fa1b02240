//! The digest. A person's first unanswered decision opens a window, and when it closes they get one
//! mail that lists whatever is still open.

use std::time::Duration;

use ongoing_types::{Decision, Priority, Timestamp, UserId};

use super::waiting;
use crate::{
    Control, Result, fields,
    mail::{self, Block, Letter},
    threads::Edit,
};

const WINDOW: Duration = Duration::from_hours(2);
const MAX_LISTED: u32 = 200;

pub(super) async fn open_window(edit: &mut Edit<'_>) -> Result<()> {
    let closes_at = edit.now + WINDOW;
    let statement = sql!(
        "INSERT INTO digest_windows VALUES ($1, $2) ON CONFLICT DO NOTHING",
        edit.thread.owner_id,
        closes_at
    );
    statement.run(&mut edit.tx).await?;
    edit.set_alarm(closes_at);
    Ok(())
}

/// A window is closed and its mail queued in one transaction, so there is never a second.
pub async fn close_due_windows(control: &Control) -> Result<()> {
    let now = control.now();
    let due = sql!(
        "SELECT user_id, email, removed_at FROM digest_windows JOIN users ON id = user_id
         WHERE closes_at <= $1",
        now
    );
    let due: Vec<(UserId, String, Option<Timestamp>)> =
        due.all(&mut *control.store.read().await?).await?;
    for (user, email, removed_at) in due {
        let mut tx = control.store.write().await?;
        let closed =
            sql!("DELETE FROM digest_windows WHERE user_id = $1 AND closes_at <= $2", user, now)
                .run(&mut tx)
                .await?;
        let mut open = waiting::open_of(&mut tx, &user, MAX_LISTED).await?;
        let unlisted =
            waiting::badges_of(&mut tx, &user).await?.open_decisions as usize - open.len();
        open.retain(|decision| decision.expires_at > now);
        if closed == 1 && removed_at.is_none() && !open.is_empty() {
            mail::enqueue(
                control,
                &mut tx,
                letter(email, &open, unlisted, &control.options.origin, now),
            )
            .await?;
        }
        tx.commit().await?;
    }
    Ok(())
}

/// `open` is in order of urgency, and each thread stands where its most urgent decision does.
fn letter(to: String, open: &[Decision], unlisted: usize, origin: &str, now: Timestamp) -> Letter {
    let subject = match open.len() + unlisted {
        1 => format!("A decision is waiting for you: {}", open[0].question.title),
        count => format!("{count} decisions are waiting for you"),
    };
    let mut blocks = vec![Block::Paragraph(
        "Your agents have asked, and carry on with their defaults if nobody answers.".into(),
    )];
    let mut rest: Vec<_> = open.iter().collect();
    while let Some(first) = rest.first() {
        let thread = first.thread.clone();
        blocks.push(Block::Heading(thread.thread_title));
        let of_thread =
            rest.extract_if(.., |decision| decision.thread.thread_id == thread.thread_id);
        blocks.extend(of_thread.map(|decision| item(decision, origin, now)));
    }
    let more = if unlisted > 0 { format!("And {unlisted} more.") } else { String::new() };
    blocks.push(Block::Link {
        text: "Open all approvals".into(),
        url: format!("{origin}/approvals"),
        detail: more,
    });
    Letter { to, subject, blocks }
}

fn item(decision: &Decision, origin: &str, now: Timestamp) -> Block {
    let Decision { id, thread, question, .. } = decision;
    let priority = match question.priority {
        Priority::High => "High priority. ",
        Priority::Normal => "",
        Priority::Low => "Low priority. ",
    };
    // The reader's time zone is not known, so the time is relative.
    let left = match decision.expires_at.since(now).as_secs() / 60 {
        0..2 => "a minute".to_owned(),
        minutes @ 2..120 => format!("{minutes} minutes"),
        minutes @ 120..2_880 => format!("{} hours", minutes / 60),
        minutes => format!("{} days", minutes / 1_440),
    };
    Block::Link {
        text: question.title.clone(),
        url: format!("{origin}/threads/{}/approvals/{id}", thread.thread_id),
        detail: format!(
            "{priority}If unanswered within {left} of this mail, {} proceeds with: {}",
            thread.agent.name(),
            fields::shorten(&question.default, 300)
        ),
    }
}
