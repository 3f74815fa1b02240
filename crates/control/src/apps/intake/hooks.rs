//! A webhook's call, which starts a run or adds a line to the workspace.

use ongoing_types::{Accepted, ErrorCode, IngestId, TriggerMode, TriggerType};
use serde_json::{Value, json};

use super::{Sender, parcels};
use crate::{
    Control, Result,
    apps::{
        limits::{self, Rate},
        manifest::payload_schema::Schema,
        runs::{self, Cause},
    },
    threads::Edit,
    tokens::new_id,
};

pub async fn fire(control: &Control, mut sender: Sender, body: &[u8]) -> Result<Accepted> {
    // Before the transaction, and judged in it: a repeat gets its first answer in any case.
    let payload = payload(control, &sender, body).await;
    let mut edit = sender.open(control).await?;
    let receipt = sender.receipt(control);
    let accepted = match receipt.recall(&mut edit.tx).await? {
        Some(first) => first,
        None => accept(&mut edit, &sender, &payload?).await?,
    };
    receipt.keep(&mut edit.tx, &accepted).await?;
    edit.commit().await.map(|_| accepted)
}

/// The sender's own JSON on one line, so that no number loses digits and no key its place.
async fn payload(control: &Control, sender: &Sender, body: &[u8]) -> Result<String> {
    let malformed = |why: String| {
        ErrorCode::MalformedJson.because(format!("The payload is not valid JSON: {why}."))
    };
    let text = str::from_utf8(body).map_err(|why| malformed(why.to_string()))?;
    let text = Some(text.trim_start_matches('\u{FEFF}').trim()).filter(|text| !text.is_empty());
    let text = text.unwrap_or("{}");
    let value: Value = serde_json::from_str(text).map_err(|why| malformed(why.to_string()))?;
    if let Some(schema) = &sender.endpoint.schema
        && let compile = async { Ok(Schema::new(schema)) }
        && let Some(mismatch) =
            control.apps.schemas.get(control, schema, compile).await?.mismatch(&value)
    {
        let message = format!("The payload does not fit the trigger's schema: {mismatch}.");
        return Err(ErrorCode::SchemaMismatch.because(message).into());
    }
    Ok(text.replace(['\n', '\r'], " "))
}

async fn accept(edit: &mut Edit<'_>, sender: &Sender, payload: &str) -> Result<Accepted> {
    let Sender { app, endpoint, .. } = sender;
    if endpoint.mode == TriggerMode::Run {
        runs::require_active(app)?;
    }
    limits::count(edit.control, &mut edit.tx, &app.id, Rate::Trigger(endpoint.mode)).await?;
    if endpoint.mode == TriggerMode::Run {
        let cause = Cause {
            trigger: TriggerType::Webhook,
            name: Some(endpoint.name.clone()),
            input: Some(runs::of_payload(payload)),
            due_at: edit.now,
        };
        let run = runs::admit(edit, app, cause).await?;
        return Ok(Accepted { run_id: Some(run), ..Accepted::default() });
    }

    let (id, hook): (IngestId, _) = (new_id(), json!(endpoint.name));
    let line = format!("{{\"ts\":\"{}\",\"hook\":{hook},\"payload\":{payload}}}\n", edit.now);
    let path = sender.path(edit.now, |time| format!("{:02}.jsonl", time.hour()))?;
    parcels::add(edit, app, id.as_str(), &path, parcels::Content::Line(line)).await?;
    Ok(Accepted { ingest_id: Some(id), ..Accepted::default() })
}
