//! Puts a history into the order that servers and their chat templates insist on: one system message
//! first, roles that alternate, and right after each call its result, as text.

use std::{collections::HashMap, mem::take};

use super::{
    call_ids,
    chat::{Assistant, Invocation, Message, Part, ToolCall},
    text::Text,
};

const NO_RESULT: &str = "The call was interrupted before it had a result.";

#[derive(Default)]
pub struct Conversation<'a> {
    system: Text<'a>,
    earlier: Vec<Message<'a>>,
    has_answered: bool,
    /// The latest answer, and then what has followed it.
    answer: Assistant<'a>,
    results: HashMap<String, Option<Text<'a>>>,
    user: Vec<Part<'a>>,
    /// Whether anything has, so that more from the model is another answer.
    is_followed: bool,
}

impl<'a> Conversation<'a> {
    /// Once the model has answered, more in the system message would spoil the server's cache.
    pub fn instruct(&mut self, text: Text<'a>) {
        if !self.has_answered || text.is_empty() {
            return self.system.append(text);
        }
        let note =
            Text::concat(&[r"<system-reminder>\n", &text.escaped(), r"\n</system-reminder>"]);
        // As a user's message it would end the model's turn, and templates then drop its reasoning.
        let last = self.answer.tool_calls.last().filter(|_| self.user.is_empty());
        match last.and_then(|call| self.results.get_mut(&call.id)?.as_mut()) {
            Some(result) => result.append(note),
            None => self.user(note.into()),
        }
    }

    pub fn user(&mut self, part: Part<'a>) {
        if !matches!(&part, Part::Text { text } if text.is_empty()) {
            self.is_followed = true;
            self.user.push(part);
        }
    }

    pub fn answer(&mut self) -> &mut Assistant<'a> {
        if self.is_followed {
            self.settle();
        }
        self.has_answered = true;
        &mut self.answer
    }

    pub fn call(&mut self, id: &str, name: String, arguments: Text<'a>) {
        let (id, function) = (call_ids::for_server(id), Invocation { name, arguments });
        self.answer().tool_calls.push(ToolCall { id: id.clone(), function, extra_content: None });
        self.results.insert(id, None);
    }

    /// Only a user can show an image or a file, so those follow in a user's message.
    pub fn result(&mut self, id: &str, parts: impl IntoIterator<Item = Part<'a>>) {
        let id = call_ids::for_server(id);
        let (mut content, mut attached) = (Text::default(), Vec::new());
        for part in parts {
            match part {
                Part::Text { text } => content.append(text),
                other => attached.push(other),
            }
        }
        if !attached.is_empty() {
            content.append(Text::plain("[The result's attachments follow.]"));
            attached.insert(0, Text::plain(&format!("[Attached to the result of {id}:]")).into());
        }
        match self.results.get_mut(&id) {
            Some(result) => result.get_or_insert_default().append(content),
            None => {
                self.user(
                    Text::concat(&[r"[An earlier call's result:]\n", &content.escaped()]).into(),
                );
            }
        }
        self.is_followed = true;
        self.user.extend(attached);
    }

    pub fn into_messages(mut self) -> Vec<Message<'a>> {
        self.settle();
        if !self.system.is_empty() {
            self.earlier.insert(0, Message::System { content: self.system });
        }
        self.earlier
    }

    fn settle(&mut self) {
        let (mut answer, mut results) = (take(&mut self.answer), take(&mut self.results));
        let mut replies = Vec::new();
        for call in &mut answer.tool_calls {
            call.extra_content = answer.reasoning.of_calls.remove(&call.id);
            let content = results.remove(&call.id).flatten();
            let content = content.unwrap_or_else(|| Text::plain(NO_RESULT));
            replies.push(Message::Tool { tool_call_id: call.id.clone(), content });
        }
        if !answer.content.is_empty() || !replies.is_empty() {
            self.earlier.push(Message::Assistant(answer));
            self.earlier.extend(replies);
        }
        match (self.earlier.last_mut(), take(&mut self.user)) {
            (Some(Message::User { content }), more) => content.extend(more),
            (_, content) if !content.is_empty() => self.earlier.push(Message::User { content }),
            _ => {}
        }
        self.is_followed = false;
    }
}
