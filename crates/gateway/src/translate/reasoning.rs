//! Gives a model its own reasoning back, which DeepSeek, Gemini and others demand between tool calls.
//!
//! The gateway keeps nothing. What it must know again travels with the client, as the signature of
//! a thinking block or the encrypted content of a reasoning item.

use std::collections::BTreeMap;

use data_encoding::BASE64;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::text::{Text, read};

/// Tells these tokens from a vendor's.
pub const MARK: &str = "ongoingchat+";

/// The fields of an assistant's message in which it goes back.
#[derive(Default, Serialize)]
pub struct Reasoning<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_content: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reasoning_details: Vec<Value>,
    #[serde(skip)]
    pub of_calls: BTreeMap<String, Value>,
}

/// Where a server puts the text of its reasoning.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Field {
    /// DeepSeek, llama.cpp, SGLang and older versions of vLLM.
    ReasoningContent,
    /// Ollama, OpenRouter and vLLM.
    Reasoning,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Token {
    /// Goes with the text.
    Text(Field),
    /// OpenRouter's `reasoning_details`, and Gemini's `extra_content` by the id of its call.
    Opaque { details: Vec<Value>, of_calls: BTreeMap<String, Value> },
}

impl<'a> Reasoning<'a> {
    /// Another provider's reasoning is of no use to this model, and is dropped.
    pub fn restore(&mut self, token: &Text, text: Text<'a>) {
        let field = match Token::decode(&token.unescaped()) {
            Some(Token::Text(Field::ReasoningContent)) => &mut self.reasoning_content,
            Some(Token::Text(Field::Reasoning)) => &mut self.reasoning,
            Some(Token::Opaque { details, of_calls }) => {
                self.reasoning_details.extend(details);
                return self.of_calls.extend(of_calls);
            }
            None => return,
        };
        field.get_or_insert_default().append(text);
    }

    pub fn is_empty(&self) -> bool {
        self.reasoning_content.is_none()
            && self.reasoning.is_none()
            && self.reasoning_details.is_empty()
    }
}

impl Token {
    pub fn encode(&self) -> String {
        format!("{MARK}{}", BASE64.encode(&serde_json::to_vec(self).expect("plain data")))
    }

    fn decode(token: &str) -> Option<Self> {
        read("token", &BASE64.decode(token.strip_prefix(MARK)?.as_bytes()).ok()?).ok()
    }
}

/// Joins a streamed piece of `reasoning_details` to the entry that it continues.
pub fn add_detail(details: &mut Vec<Value>, piece: &Value) {
    let is_continued = |last: &&mut Value| {
        last["type"] == piece["type"] && last["index"] == piece["index"] && piece["data"].is_null()
    };
    let (Some(Value::Object(last)), Some(fields)) =
        (details.last_mut().filter(is_continued), piece.as_object())
    else {
        return details.push(piece.clone());
    };
    for (name, value) in fields.iter().filter(|(_, value)| !value.is_null() && *value != "") {
        match (name.as_str(), last.entry(name).or_insert(Value::Null), value) {
            ("text" | "summary", Value::String(text), Value::String(more)) => text.push_str(more),
            (_, old, new) => *old = new.clone(),
        }
    }
}
