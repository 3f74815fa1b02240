//! Tells a thread of each finding once, though every request repeats the whole conversation.

use std::collections::HashSet;

use ongoing_gateway::guardrails::Sighting;
use ongoing_types::{Actor, EventBody, GuardrailAction, GuardrailFinding, GuardrailRule, ThreadId};

use crate::{
    Control, Result,
    secrets::Scrubber,
    store::{Connection, Json},
    threads::Edit,
};

/// How many fingerprints are kept beside those of the latest request.
const MAX_OLDER: usize = 1_000;

/// Logs the findings that have a value which is new to the thread, and returns them.
pub async fn record(
    control: &Control,
    thread: &ThreadId,
    sightings: &[Sighting],
) -> Result<Vec<GuardrailFinding>> {
    if sightings.is_empty()
        || news(sightings, &known(&mut *control.store.read().await?, thread).await?).is_empty()
    {
        return Ok(Vec::new());
    }
    let Some(mut edit) = Edit::by_platform(control, thread).await? else { return Ok(Vec::new()) };
    let known = known(&mut edit.tx, thread).await?;
    let news = news(sightings, &known);
    for finding in &news {
        edit.log(Actor::Platform, event(finding.clone()));
    }
    let latest: HashSet<_> = sightings.iter().flat_map(|it| &it.fingerprints).collect();
    let older = known.iter().filter(|known| !latest.contains(known)).take(MAX_OLDER);
    sql!(
        "INSERT INTO guardrail_sightings VALUES ($1, $2)
         ON CONFLICT (thread_id) DO UPDATE SET fingerprints = $2",
        thread,
        Json(Vec::from_iter(latest.iter().copied().chain(older)))
    )
    .run(&mut edit.tx)
    .await?;
    edit.commit().await?;
    Ok(news)
}

/// A stored secret is taken out of a message before the agent gets it, so no request would show it.
pub(crate) fn hidden_in_message(scrubber: &Scrubber, text: &str) -> Vec<EventBody> {
    let event = |name: &str| EventBody::Guardrail {
        rule: GuardrailRule::Secrets,
        name: name.to_owned(),
        action: GuardrailAction::Mask,
        message: format!("Hidden from the agent and the model: {name}"),
    };
    scrubber.names_in(text).into_iter().map(event).collect()
}

async fn known(db: &mut Connection, thread: &ThreadId) -> Result<Vec<String>> {
    let query = sql!("SELECT fingerprints FROM guardrail_sightings WHERE thread_id = $1", thread);
    Ok(query.optional(db).await?.map(|(Json(known),)| known).unwrap_or_default())
}

fn news(sightings: &[Sighting], known: &[String]) -> Vec<GuardrailFinding> {
    let known: HashSet<_> = known.iter().collect();
    let is_new = |it: &&Sighting| it.fingerprints.iter().any(|print| !known.contains(print));
    sightings.iter().filter(is_new).map(|it| it.finding.clone()).collect()
}

fn event(GuardrailFinding { rule, name, action }: GuardrailFinding) -> EventBody {
    let message = match action {
        GuardrailAction::Mask => format!("Masked for the model: {name}"),
        GuardrailAction::Block => format!("Blocked by a guardrail: {name}"),
        GuardrailAction::Log | GuardrailAction::Off => {
            format!("Sent to the model unmasked: {name}")
        }
    };
    EventBody::Guardrail { rule, name, action, message }
}
