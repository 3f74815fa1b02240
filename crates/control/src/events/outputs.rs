//! Tool outputs that are too long for an event. They are stored in pieces, in the transactions that
//! acknowledge them to the runner, so a restart in the middle of one loses nothing.

use async_stream::try_stream;
use futures::Stream;
use ongoing_types::{ApiError, OutputId, ThreadId, ToolResult, limits};

use crate::{
    Caller, Control, Result,
    threads::{Edit, ThreadRow},
    tokens::new_id,
};

pub async fn download(
    control: &Control,
    caller: &Caller,
    thread: &ThreadId,
    output: &OutputId,
) -> Result<impl Stream<Item = Result<String>> + Send + use<>> {
    ThreadRow::find(&mut *control.store.read().await?, caller, thread).await?;
    let mut part = part_after(control, thread, output, 0).await?;
    if part.is_none() {
        return Err(ApiError::not_found("output").into());
    }
    let (control, thread, output) = (control.clone(), thread.clone(), output.clone());
    Ok(try_stream! {
        while let Some((position, text)) = part {
            yield text;
            part = part_after(&control, &thread, &output, position).await?;
        }
    })
}

/// Pieces past the limit on one output are dropped.
pub(crate) async fn add_part(edit: &mut Edit<'_>, call_id: &str, text: &str) -> Result<()> {
    let text = take_open_end(edit, call_id).await? + text;
    let text = edit.scrubber.text(&text);
    let statement = sql!(
        "INSERT INTO output_parts (thread_id, call_id, position, bytes, text)
         SELECT $1, $2, $3, $4, $5 WHERE $6 >= $4 + (
             SELECT COALESCE(SUM(bytes), 0) FROM output_parts WHERE thread_id = $1 AND output_id IS NULL
         )",
        edit.thread.id,
        call_id,
        edit.thread.last_report,
        text.len(),
        text,
        limits::OUTPUT_BYTES,
    );
    statement.run(&mut edit.tx).await.map(drop)
}

/// The result of a call, with a link to the pieces that came before it, if any did.
pub(crate) async fn finish(
    edit: &mut Edit<'_>,
    call_id: String,
    output: String,
    is_error: bool,
) -> Result<ToolResult> {
    let id: OutputId = new_id();
    let statement = sql!(
        "UPDATE output_parts SET output_id = $1
         WHERE thread_id = $2 AND output_id IS NULL AND call_id = $3 RETURNING bytes",
        id,
        edit.thread.id,
        call_id,
    );
    let sizes: Vec<(i64,)> = statement.all(&mut edit.tx).await?;
    let output_bytes = sizes.into_iter().map(|(bytes,)| bytes as u64).reduce(|a, b| a + b);
    let output_url =
        output_bytes.map(|_| format!("/api/v1/agents/threads/{}/outputs/{id}", edit.thread.id));
    Ok(ToolResult { call_id, output, is_error, output_url, output_bytes })
}

/// Drops the pieces whose result will never come.
pub(crate) async fn abandon(edit: &mut Edit<'_>) -> Result<()> {
    let statement =
        sql!("DELETE FROM output_parts WHERE thread_id = $1 AND output_id IS NULL", edit.thread.id);
    statement.run(&mut edit.tx).await.map(drop)
}

/// Takes back the end of the previous piece, if a secret may start there and go on in the next.
async fn take_open_end(edit: &mut Edit<'_>, call_id: &str) -> Result<String> {
    let previous = sql!(
        "SELECT position, text FROM output_parts
         WHERE thread_id = $1 AND output_id IS NULL AND call_id = $2 ORDER BY position DESC LIMIT 1",
        edit.thread.id,
        call_id,
    );
    let (position, mut text): (i64, String) =
        previous.optional(&mut edit.tx).await?.unwrap_or_default();
    let open_end = text.split_off(edit.scrubber.open_end(&text));
    if !open_end.is_empty() {
        let statement = sql!(
            "UPDATE output_parts SET text = $1, bytes = $2 WHERE thread_id = $3 AND output_id IS NULL AND position = $4",
            text,
            text.len(),
            edit.thread.id,
            position,
        );
        statement.run(&mut edit.tx).await?;
    }
    Ok(open_end)
}

async fn part_after(
    control: &Control,
    thread: &ThreadId,
    output: &OutputId,
    position: i64,
) -> Result<Option<(i64, String)>> {
    let query = sql!(
        "SELECT position, text FROM output_parts
         WHERE thread_id = $1 AND output_id = $2 AND position > $3 ORDER BY position LIMIT 1",
        thread,
        output,
        position,
    );
    Ok(control.store.read_apart(query).await?.pop())
}
