//! Reads a Messages request.

use ongoing_types::ApiError;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::translate::{
    chat::{self, Format, Part},
    conversation::Conversation,
    text::{Text, parts, read},
    tools::{Choice, Tool, Tools},
};

/// Claude Code starts its system prompt with this. It varies, and would spoil the server's cache.
const BILLING_LINE: &str = "x-anthropic-billing-header:";

pub fn to_chat(body: &[u8]) -> Result<chat::Request<'_>, ApiError> {
    let request: Request = read("body", body)?;
    let Output { mut effort, format } = request.output_config.unwrap_or_default();
    let mut conversation = Conversation::default();
    for block in parts::<Block>("system", request.system)? {
        if !block.text.escaped().starts_with(BILLING_LINE) {
            conversation.instruct(block.text);
        }
    }
    for message in request.messages {
        effort = message.output_config.and_then(|output| output.effort).or(effort);
        for block in parts::<Block>("content", message.content)? {
            block.add_to(&mut conversation, message.role)?;
        }
    }
    let schema = format.or(request.output_format).and_then(|format| format.schema);
    Ok(chat::Request {
        model: request.model,
        messages: conversation.into_messages(),
        tools: tools(request.tools.unwrap_or_default(), request.tool_choice.unwrap_or_default())?,
        max_tokens: request.max_tokens,
        temperature: request.temperature,
        top_p: request.top_p,
        stop: request.stop_sequences.unwrap_or_default(),
        reasoning_effort: request.thinking.unwrap_or_default().effort(effort),
        response_format: schema.map(|schema| Format::JsonSchema {
            name: Text::plain("answer"),
            schema,
            strict: false,
        }),
        ..chat::Request::default()
    })
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Request<'a> {
    model: Text<'a>,
    system: Option<&'a RawValue>,
    messages: Vec<Message<'a>>,
    tools: Option<Vec<Definition<'a>>>,
    tool_choice: Option<ToolChoice<'a>>,
    max_tokens: Option<u64>,
    temperature: Option<&'a RawValue>,
    top_p: Option<&'a RawValue>,
    stop_sequences: Option<Vec<Text<'a>>>,
    thinking: Option<Thinking<'a>>,
    output_config: Option<Output<'a>>,
    output_format: Option<OutputFormat<'a>>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Message<'a> {
    role: Role,
    content: Option<&'a RawValue>,
    /// Changes the effort from here on.
    output_config: Option<Output<'a>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Role {
    System,
    User,
    Assistant,
}

/// Any kind of block. As an enum with a tag, serde would build each one before reading it.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Block<'a> {
    r#type: &'a str,
    text: Text<'a>,
    thinking: Text<'a>,
    #[serde(alias = "data")]
    signature: Text<'a>,
    #[serde(alias = "tool_use_id")]
    id: String,
    #[serde(alias = "tool_name")]
    name: String,
    input: Option<&'a RawValue>,
    content: Option<&'a RawValue>,
    is_error: Option<bool>,
    title: Text<'a>,
    source: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Source<'a> {
    r#type: &'a str,
    media_type: Text<'a>,
    #[serde(alias = "url")]
    data: Text<'a>,
    content: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Definition<'a> {
    r#type: Option<&'a str>,
    name: String,
    description: Text<'a>,
    input_schema: Option<&'a RawValue>,
    strict: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ToolChoice<'a> {
    r#type: &'a str,
    name: String,
    disable_parallel_tool_use: bool,
}

#[derive(Default, Deserialize)]
struct Thinking<'a> {
    r#type: &'a str,
    budget_tokens: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Output<'a> {
    effort: Option<&'a str>,
    format: Option<OutputFormat<'a>>,
}

#[derive(Deserialize)]
struct OutputFormat<'a> {
    #[serde(borrow)]
    schema: Option<&'a RawValue>,
}

impl<'a> Block<'a> {
    /// What has no counterpart, such as the record of a hosted tool, adds nothing.
    fn add_to(self, conversation: &mut Conversation<'a>, role: Role) -> Result<(), ApiError> {
        match (role, self.r#type) {
            (Role::System, _) => conversation.instruct(self.text),
            (Role::Assistant, "thinking" | "redacted_thinking") => {
                conversation.answer().reasoning.restore(&self.signature, self.thinking);
            }
            (Role::Assistant, "tool_use") => {
                let arguments = Text::plain(self.input.map_or("{}", RawValue::get));
                conversation.call(&self.id, Tool::named(&self.name).function_name(), arguments);
            }
            (Role::Assistant, _) => conversation.answer().content.append(self.text),
            (Role::User, "tool_result") => {
                let failed =
                    self.is_error.filter(|it| *it).map(|_| Ok(Text::plain("Error:").into()));
                let content = parts("content", self.content)?.into_iter().map(Self::into_part);
                let content: Result<Vec<_>, _> = failed.into_iter().chain(content).collect();
                conversation.result(&self.id, content?);
            }
            (Role::User, _) => conversation.user(self.into_part()?),
        }
        Ok(())
    }

    fn into_part(self) -> Result<Part<'a>, ApiError> {
        let source = match (self.r#type, self.source) {
            ("image" | "document", Some(source)) => read("source", source.get().as_bytes())?,
            _ => Source::default(),
        };
        let Source { media_type, data, .. } = source;
        let inline =
            || Text::concat(&["data:", &media_type.escaped(), ";base64,", &data.escaped()]);
        Ok(match (self.r#type, source.r#type) {
            ("image", "base64") => Part::image(inline()),
            ("image", "url") => Part::image(data),
            ("image", _) => Part::left_out("An image"),
            ("document", "base64") => Part::file(self.title, inline()),
            ("document", "text") => data.into(),
            ("document", "content") | ("search_result", _) => {
                let mut text = self.title;
                for block in parts::<Block>("content", source.content.or(self.content))? {
                    text.append(block.text);
                }
                text.into()
            }
            ("document", _) => Part::left_out("A file"),
            ("tool_reference", _) => Text::plain(&Tool::named(&self.name).function_name()).into(),
            _ => self.text.into(),
        })
    }
}

impl<'a> From<Text<'a>> for Block<'a> {
    fn from(text: Text<'a>) -> Self {
        Self { r#type: "text", text, ..Self::default() }
    }
}

impl Thinking<'_> {
    fn effort(&self, named: Option<&str>) -> Option<&'static str> {
        match (self.r#type, named, self.budget_tokens) {
            ("disabled", ..) => Some("none"),
            (_, Some(level), _) => chat::effort(level),
            (_, None, Some(..4_096)) => Some("low"),
            (_, None, Some(..16_384)) => Some("medium"),
            (_, None, budget) => budget.map(|_| "high"),
        }
    }
}

fn tools<'a>(definitions: Vec<Definition<'a>>, choice: ToolChoice) -> Result<Tools<'a>, ApiError> {
    let mut tools = Tools::default();
    for Definition { r#type, name, description, input_schema, strict } in definitions {
        match r#type {
            None | Some("custom") => {
                tools.offer(Tool::named(&name), description, input_schema, strict == Some(true));
            }
            Some(hosted) => tools.leave_out(hosted),
        }
    }
    let chosen = match choice.r#type {
        "none" => Choice::None,
        "any" => Choice::Required,
        "tool" => Choice::Only(Tool::named(&choice.name)),
        _ => Choice::Auto,
    };
    tools.choose(chosen, !choice.disable_parallel_tool_use)?;
    Ok(tools)
}
