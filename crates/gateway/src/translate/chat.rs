//! A Chat Completions request, in the plainest form that there is for each thing, since servers
//! differ in what else they take.

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::{reasoning::Reasoning, text::Text, tools::Tools};
use crate::tokens::BYTES_PER_TOKEN;

const TOKENS_PER_ATTACHMENT: usize = 1_600;

#[derive(Default, Serialize)]
pub struct Request<'a> {
    pub model: Text<'a>,
    pub messages: Vec<Message<'a>>,
    #[serde(flatten)]
    pub tools: Tools<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_completion_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top_p: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stop: Vec<Text<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_effort: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response_format: Option<Format<'a>>,
    pub stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stream_options: Option<StreamOptions>,
}

#[derive(Serialize)]
pub struct StreamOptions {
    pub include_usage: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", content = "json_schema", rename_all = "snake_case")]
pub enum Format<'a> {
    JsonObject,
    JsonSchema { name: Text<'a>, schema: &'a RawValue, strict: bool },
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum Message<'a> {
    System {
        content: Text<'a>,
    },
    User {
        #[serde(serialize_with = "text_or_parts")]
        content: Vec<Part<'a>>,
    },
    Assistant(Assistant<'a>),
    Tool {
        tool_call_id: String,
        content: Text<'a>,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Part<'a> {
    Text { text: Text<'a> },
    ImageUrl { image_url: Image<'a> },
    File { file: File<'a> },
}

#[derive(Serialize)]
pub struct Image<'a> {
    pub url: Text<'a>,
}

#[derive(Serialize)]
pub struct File<'a> {
    pub filename: Text<'a>,
    pub file_data: Text<'a>,
}

#[derive(Default, Serialize)]
pub struct Assistant<'a> {
    #[serde(serialize_with = "text_or_null")]
    pub content: Text<'a>,
    #[serde(flatten)]
    pub reasoning: Reasoning<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
pub struct ToolCall<'a> {
    pub id: String,
    pub function: Invocation<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extra_content: Option<serde_json::Value>,
}

#[derive(Serialize)]
pub struct Invocation<'a> {
    pub name: String,
    pub arguments: Text<'a>,
}

impl<'a> Request<'a> {
    pub fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a request is plain data")
    }

    /// A rough count, from the length of its JSON. Chat Completions has no way to ask for one.
    pub fn estimate_tokens(&mut self, json_bytes: usize) -> u64 {
        let (mut text_bytes, mut attachments) = (json_bytes, 0);
        for part in self.parts() {
            if let Part::ImageUrl { image_url: Image { url: data } }
            | Part::File { file: File { file_data: data, .. } } = part
            {
                text_bytes -= data.escaped().len();
                attachments += 1;
            }
        }
        tokens_in(text_bytes) + (attachments * TOKENS_PER_ATTACHMENT) as u64
    }

    pub fn parts(&mut self) -> impl Iterator<Item = &mut Part<'a>> {
        self.messages.iter_mut().flat_map(|message| match message {
            Message::User { content } => content.as_mut_slice(),
            _ => &mut [],
        })
    }

    pub fn answers(&mut self) -> impl Iterator<Item = &mut Assistant<'a>> {
        self.messages.iter_mut().filter_map(|message| match message {
            Message::Assistant(answer) => Some(answer),
            _ => None,
        })
    }
}

impl<'a> Part<'a> {
    pub fn image(url: Text<'a>) -> Self {
        Self::ImageUrl { image_url: Image { url } }
    }

    pub fn file(name: Text<'a>, file_data: Text<'a>) -> Self {
        let filename = if name.is_empty() { Text::plain("document.pdf") } else { name };
        Self::File { file: File { filename, file_data } }
    }

    /// Tells the model of what it does not get, so that it does not make the content up.
    pub fn left_out(what: &str) -> Self {
        Text::plain(&format!("[{what} was left out here, because this model cannot take it.]"))
            .into()
    }
}

impl<'a> From<Text<'a>> for Part<'a> {
    fn from(text: Text<'a>) -> Self {
        Self::Text { text }
    }
}

/// The nearest of the levels that servers commonly know.
pub fn effort(level: &str) -> Option<&'static str> {
    match level {
        "none" => Some("none"),
        "minimal" | "low" => Some("low"),
        "medium" => Some("medium"),
        "high" | "xhigh" | "max" => Some("high"),
        _ => None,
    }
}

pub fn tokens_in(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as u64
}

fn text_or_parts<S: Serializer>(parts: &[Part], serializer: S) -> Result<S::Ok, S::Error> {
    match parts {
        [Part::Text { text }] => text.serialize(serializer),
        _ => parts.serialize(serializer),
    }
}

fn text_or_null<S: Serializer>(text: &Text, serializer: S) -> Result<S::Ok, S::Error> {
    (!text.is_empty()).then_some(text).serialize(serializer)
}
