//! A mail's content, written once and rendered as both text and HTML. No HTML that an agent wrote
//! becomes markup.

use html_escape::{encode_double_quoted_attribute, encode_text};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Letter {
    pub to: String,
    pub subject: String,
    pub blocks: Vec<Block>,
}

#[derive(Serialize, Deserialize)]
pub enum Block {
    Heading(String),
    Paragraph(String),
    Markdown(String),
    Link { text: String, url: String, detail: String },
}

impl Letter {
    pub fn text(&self) -> String {
        let blocks = self.blocks.iter().map(|block| match block {
            Block::Heading(text) => format!("\n== {text} ==\n\n"),
            Block::Paragraph(text) | Block::Markdown(text) => format!("{text}\n\n"),
            Block::Link { text, url, detail } if detail.is_empty() => format!("{text}\n{url}\n\n"),
            Block::Link { text, url, detail } => format!("{text}\n{detail}\n{url}\n\n"),
        });
        blocks.collect()
    }

    pub fn html(&self) -> String {
        let blocks = self.blocks.iter().map(|block| match block {
            Block::Heading(text) => format!("<h2 style=\"font-size:16px;margin:28px 0 8px\">{}</h2>\n", encode_text(text)),
            Block::Paragraph(text) => format!("<p>{}</p>\n", encode_text(text)),
            Block::Markdown(text) => super::markdown::html(text),
            Block::Link { text, url, detail } => format!(
                "<p><a href=\"{}\" style=\"font-weight:600\">{}</a><br><span style=\"color:#666\">{}</span></p>\n",
                encode_double_quoted_attribute(url),
                encode_text(text),
                encode_text(detail)
            ),
        });
        format!(
            "<!DOCTYPE html>\n<html lang=\"en\"><body style=\"font:15px/1.5 system-ui,sans-serif;max-width:600px\">\n{}</body></html>\n",
            String::from_iter(blocks)
        )
    }
}
