//! Reads a Responses request, with the kinds of items and tools that Codex adds.

use ongoing_types::ApiError;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::translate::{
    calls::is_object,
    chat::{self, Format, Part},
    conversation::Conversation,
    text::{Text, parts, read},
    tools::{Choice, Kind, Tool, Tools},
};

const SEARCH: &str = "tool_search";
/// Each of its tools holds a copy of the name.
const MAX_NAMESPACE_BYTES: usize = 256;
const FREEFORM_HINT: &str = "Here this tool is called as a function. Put the raw text that it takes \
                             into the string argument `input`.";

pub fn to_chat(body: &[u8]) -> Result<chat::Request<'_>, ApiError> {
    let request: Request = read("body", body)?;
    if request.previous_response_id.is_some() {
        return Err(not_stored("previous_response_id"));
    } else if request.conversation.is_some() {
        return Err(not_stored("conversation"));
    }
    let mut effort = request.reasoning.and_then(|reasoning| reasoning.effort);
    let (mut conversation, mut tools) = (Conversation::default(), Tools::default());
    conversation.instruct(request.instructions.unwrap_or_default());
    offer(&mut tools, None, request.tools.unwrap_or_default());
    for item in parts::<Item>("input", request.input)? {
        effort = item.reasoning.and_then(|reasoning| reasoning.effort).or(effort);
        item.add_to(&mut conversation, &mut tools)?;
    }
    tools.choose(choice(&request.tool_choice), request.parallel_tool_calls != Some(false))?;
    Ok(chat::Request {
        model: request.model,
        messages: conversation.into_messages(),
        tools,
        max_tokens: request.max_output_tokens,
        temperature: request.temperature,
        top_p: request.top_p,
        reasoning_effort: effort.and_then(chat::effort),
        response_format: request.text.and_then(|text| text.format?.into_format()),
        ..chat::Request::default()
    })
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Request<'a> {
    model: Text<'a>,
    instructions: Option<Text<'a>>,
    input: Option<&'a RawValue>,
    tools: Option<Vec<Definition<'a>>>,
    #[serde(default)]
    tool_choice: Value,
    parallel_tool_calls: Option<bool>,
    max_output_tokens: Option<u64>,
    temperature: Option<&'a RawValue>,
    top_p: Option<&'a RawValue>,
    reasoning: Option<Reasoning<'a>>,
    text: Option<Output<'a>>,
    previous_response_id: Option<&'a RawValue>,
    conversation: Option<&'a RawValue>,
}

/// Any kind of item. As an enum with a tag, serde would build each one before reading it.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Item<'a> {
    r#type: Option<&'a str>,
    role: &'a str,
    /// When the whole input is a string.
    #[serde(skip)]
    text: Text<'a>,
    #[serde(alias = "output")]
    content: Option<&'a RawValue>,
    summary: Option<&'a RawValue>,
    encrypted_content: Text<'a>,
    call_id: Option<String>,
    namespace: Option<String>,
    name: Option<String>,
    #[serde(alias = "input")]
    arguments: Option<&'a RawValue>,
    tools: Vec<Definition<'a>>,
    /// Changes the effort from here on.
    reasoning: Option<Reasoning<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Content<'a> {
    r#type: &'a str,
    /// What Codex's agents write to each other is encrypted only by OpenAI's servers.
    #[serde(alias = "refusal", alias = "encrypted_content")]
    text: Text<'a>,
    #[serde(alias = "image_url")]
    file_data: Text<'a>,
    filename: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Definition<'a> {
    r#type: &'a str,
    name: String,
    description: Text<'a>,
    parameters: Option<&'a RawValue>,
    strict: Option<bool>,
    format: Option<Grammar<'a>>,
    execution: Option<&'a str>,
    tools: Vec<Definition<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Grammar<'a> {
    syntax: Text<'a>,
    definition: Text<'a>,
}

#[derive(Clone, Copy, Deserialize)]
struct Reasoning<'a> {
    #[serde(borrow)]
    effort: Option<&'a str>,
}

#[derive(Deserialize)]
struct Output<'a> {
    #[serde(borrow)]
    format: Option<OutputFormat<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct OutputFormat<'a> {
    r#type: &'a str,
    name: Text<'a>,
    schema: Option<&'a RawValue>,
    strict: Option<bool>,
}

impl<'a> Item<'a> {
    /// What has no counterpart, such as the record of a hosted tool, adds nothing.
    fn add_to(
        self,
        conversation: &mut Conversation<'a>,
        tools: &mut Tools<'a>,
    ) -> Result<(), ApiError> {
        let content = || parts::<Content>("content", self.content).map(Vec::into_iter);
        let (id, given) =
            (self.call_id.unwrap_or_default(), self.arguments.map_or("{}", RawValue::get));
        let name = self.name.unwrap_or_else(|| SEARCH.to_owned());
        let function = Tool { namespace: self.namespace, name, ..Tool::default() }.function_name();
        match (self.r#type.unwrap_or("message"), self.role) {
            ("message", "system" | "developer") => {
                content()?.for_each(|it| conversation.instruct(it.text))
            }
            ("message", "assistant") => {
                content()?.for_each(|it| conversation.answer().content.append(it.text))
            }
            ("message" | "agent_message", _) => {
                conversation.user(self.text.into());
                content()?.for_each(|it| conversation.user(it.into_part()));
            }
            ("reasoning", _) => {
                let mut text = Text::default();
                parts::<Content>("summary", self.summary)?
                    .into_iter()
                    .for_each(|it| text.append(it.text));
                conversation.answer().reasoning.restore(&self.encrypted_content, text);
            }
            ("function_call", _) => {
                // Servers parse these, and would refuse the thread for good over one broken call.
                let arguments = serde_json::from_str::<Text>(given).ok();
                let arguments = arguments.filter(|it| is_object(&it.unescaped()));
                conversation.call(&id, function, arguments.unwrap_or_else(|| Text::plain("{}")));
            }
            ("custom_tool_call", _) => {
                conversation.call(&id, function, Text::plain(&format!(r#"{{"input":{given}}}"#)));
            }
            ("tool_search_call", _) if !id.is_empty() => {
                conversation.call(&id, function, Text::plain(given))
            }
            ("function_call_output" | "custom_tool_call_output", _) => {
                conversation.result(&id, content()?.map(Content::into_part));
            }
            ("tool_search_output", _) => {
                let found = format!(
                    "Found, and now offered: [{}]",
                    offer(tools, None, self.tools).join(", ")
                );
                conversation.result(&id, [Text::plain(&found).into()]);
            }
            ("additional_tools", _) => drop(offer(tools, None, self.tools)),
            ("item_reference", _) => return Err(not_stored("item_reference")),
            _ => {}
        }
        Ok(())
    }
}

impl<'a> From<Text<'a>> for Item<'a> {
    fn from(text: Text<'a>) -> Self {
        Self { text, ..Self::default() }
    }
}

impl<'a> Content<'a> {
    fn into_part(self) -> Part<'a> {
        match (self.r#type, self.file_data.is_empty()) {
            ("input_image", false) => Part::image(self.file_data),
            ("input_image", true) => Part::left_out("An image"),
            ("input_file", false) => Part::file(self.filename, self.file_data),
            ("input_file", true) => Part::left_out("A file"),
            _ => self.text.into(),
        }
    }
}

impl<'a> From<Text<'a>> for Content<'a> {
    fn from(text: Text<'a>) -> Self {
        Self { text, ..Self::default() }
    }
}

impl<'a> OutputFormat<'a> {
    fn into_format(self) -> Option<Format<'a>> {
        let Self { r#type, name, schema, strict } = self;
        match r#type {
            "json_object" => Some(Format::JsonObject),
            "json_schema" => {
                Some(Format::JsonSchema { name, schema: schema?, strict: strict == Some(true) })
            }
            _ => None,
        }
    }
}

/// Returns the names of the functions.
fn offer<'a>(
    tools: &mut Tools<'a>,
    namespace: Option<&str>,
    definitions: Vec<Definition<'a>>,
) -> Vec<String> {
    let mut offered = Vec::new();
    for definition in definitions {
        let Definition { name, mut description, parameters, .. } = definition;
        let (name, kind) = match definition.r#type {
            "function" => (name, Kind::Function),
            "custom" => (name, Kind::Freeform),
            SEARCH if definition.execution == Some("client") => (SEARCH.to_owned(), Kind::Search),
            "namespace" if name.len() <= MAX_NAMESPACE_BYTES => {
                offered.extend(offer(tools, Some(&name), definition.tools));
                continue;
            }
            hosted => {
                tools.leave_out(hosted);
                continue;
            }
        };
        if kind == Kind::Freeform {
            description.append(Text::plain(FREEFORM_HINT));
        }
        if let Some(Grammar { syntax, definition }) =
            definition.format.filter(|it| !it.definition.is_empty())
        {
            description.append(Text::concat(&[
                "That text follows this ",
                &syntax.escaped(),
                " grammar:",
            ]));
            description.append(definition);
        }
        let tool = Tool { namespace: namespace.map(str::to_owned), name, kind };
        offered.push(tool.function_name());
        tools.offer(tool, description, parameters, definition.strict == Some(true));
    }
    offered
}

fn choice(choice: &Value) -> Choice {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    match choice.as_str().or(choice["mode"].as_str()) {
        Some("none") => Choice::None,
        Some("required") => Choice::Required,
        Some(_) => Choice::Auto,
        None => {
            text(&choice["name"]).or_else(|| text(&choice["type"])).map_or(Choice::Auto, |name| {
                Choice::Only(Tool {
                    namespace: text(&choice["namespace"]),
                    name,
                    ..Tool::default()
                })
            })
        }
    }
}

fn not_stored(field: &str) -> ApiError {
    let problem = "cannot be used, because a Chat Completions provider stores nothing. Send the \
                   whole conversation as `input`.";
    ApiError::invalid(field, problem)
}
