//! The tool with which an agent names its thread.

use ongoing_types::{Actor, EventBody};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, Tool};
use crate::{Result, fields};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetTitle {
    /// Three to six words, in the person's language.
    title: String,
}

impl Tool for SetTitle {
    const NAME: &str = "og_thread_title";
    const DESCRIPTION: &str = "Name this thread, so that the person finds it among their others. Call it \
        as soon as you know what the work is, and again only if that changes.";

    async fn call(self, call: &Call) -> Result<Value> {
        let title = fields::name("title", &self.title)?;
        let mut edit = call.edit().await?;
        if edit.thread.renamed {
            return Ok(
                json!({ "title": edit.thread.title, "message": "The person chose this title, so it stays." }),
            );
        }
        if edit.thread.title != title {
            edit.thread.title = title.clone();
            edit.log(Actor::Agent, EventBody::Title { title: title.clone() });
            edit.commit().await?;
        }
        Ok(json!({ "title": title }))
    }
}
