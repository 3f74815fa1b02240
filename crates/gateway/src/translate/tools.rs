//! Offers every kind of tool as a plain function, and remembers what each function stands for.

use std::collections::HashMap;

use aws_lc_rs::digest::{SHA256, digest};
use data_encoding::HEXLOWER;
use ongoing_types::ApiError;
use serde::Serialize;
use serde_json::{Value, json, value::RawValue};

use super::text::Text;

const MAX_NAME_BYTES: usize = 64;
const NO_PARAMETERS: &str = r#"{"type":"object","properties":{}}"#;
const FREEFORM_PARAMETERS: &str = r#"{"type":"object","properties":{"input":{"type":"string","description":"The tool's whole input, as raw text."}},"required":["input"]}"#;

/// The part of a request that is about tools.
#[derive(Default, Serialize)]
pub struct Tools<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Offer<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parallel_tool_calls: Option<bool>,
    #[serde(skip)]
    pub names: Names,
    /// A tool that the vendor's own servers would run.
    #[serde(skip)]
    hosted: Option<String>,
}

/// A tool as the client knows it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tool {
    pub namespace: Option<String>,
    pub name: String,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Function,
    /// Takes text rather than JSON.
    Freeform,
    /// Codex's search among the tools that it has not offered yet.
    Search,
}

pub enum Choice {
    Auto,
    None,
    Required,
    Only(Tool),
}

/// The tools, by the names of their functions.
#[derive(Clone, Default)]
pub struct Names(HashMap<String, Tool>);

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Offer<'a> {
    function: Function<'a>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: String,
    description: Text<'a>,
    parameters: &'a RawValue,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    strict: bool,
}

impl<'a> Tools<'a> {
    pub fn offer(
        &mut self,
        tool: Tool,
        description: Text<'a>,
        schema: Option<&'a RawValue>,
        strict: bool,
    ) {
        let standard =
            if tool.kind == Kind::Freeform { FREEFORM_PARAMETERS } else { NO_PARAMETERS };
        let parameters =
            schema.unwrap_or_else(|| serde_json::from_str(standard).expect("valid JSON"));
        let name = tool.function_name();
        if !self.names.0.contains_key(&name) {
            self.names.0.insert(name.clone(), tool);
            self.tools.push(Offer { function: Function { name, description, parameters, strict } });
        }
    }

    pub fn leave_out(&mut self, hosted: &str) {
        self.hosted = Some(hosted.chars().take(MAX_NAME_BYTES).collect());
    }

    /// A request that depends on a hosted tool is refused, since the model would make its results up.
    pub fn choose(&mut self, choice: Choice, in_parallel: bool) -> Result<(), ApiError> {
        let has_what_it_needs = match &choice {
            Choice::None => true,
            Choice::Only(tool) => self.names.0.contains_key(&tool.function_name()),
            Choice::Auto | Choice::Required => !self.tools.is_empty(),
        };
        if let Some(hosted) = self.hosted.as_ref().filter(|_| !has_what_it_needs) {
            let problem = format_args!(
                "asks for `{hosted}`, which a Chat Completions provider cannot run. Use another tool."
            );
            return Err(ApiError::invalid("tools", problem));
        }
        if !self.tools.is_empty() {
            self.parallel_tool_calls = (!in_parallel).then_some(false);
            self.tool_choice = match choice {
                Choice::Auto => None,
                Choice::None => Some("none".into()),
                Choice::Required => Some("required".into()),
                Choice::Only(tool) => Some(
                    json!({ "type": "function", "function": { "name": tool.function_name() } }),
                ),
            };
        }
        Ok(())
    }
}

impl Tool {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    /// It depends on nothing but the tool, so a call in the history has the name that it had then.
    pub fn function_name(&self) -> String {
        let full = match self.namespace.as_deref() {
            None | Some("functions") => self.name.clone(),
            Some(namespace) => format!("{}__{}", namespace.trim_end_matches('_'), self.name),
        };
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
        if (1..=MAX_NAME_BYTES).contains(&full.len()) && full.chars().all(is_plain) {
            return full;
        }
        let hash = HEXLOWER.encode(&digest(&SHA256, full.as_bytes()).as_ref()[..4]);
        let plain = full.replace(|letter| !is_plain(letter), "_");
        // Of a long name, the end says most.
        let start = plain.len().saturating_sub(MAX_NAME_BYTES - hash.len() - "t__".len());
        format!("t_{}_{hash}", &plain[start..])
    }
}

impl Names {
    /// Prompts speak of tools by their own names, so a model may call one by that.
    pub fn tool(&self, function: &str) -> Tool {
        let mut namesakes = self.0.values().filter(|tool| tool.name == function);
        let tool = self
            .0
            .get(function)
            .or_else(|| namesakes.next().filter(|_| namesakes.next().is_none()));
        tool.cloned().unwrap_or_else(|| Tool::named(function))
    }
}
