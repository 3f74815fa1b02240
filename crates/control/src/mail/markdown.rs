//! An agent's Markdown as a mail's HTML. Raw HTML stays text, and an image is a link to it, so that
//! opening the mail requests nothing.

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd, html::push_html};
use url::Url;

pub fn html(markdown: &str) -> String {
    let mut are_links = Vec::new();
    let events = Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
    let events = events.filter_map(|event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
        Event::Start(
            Tag::Link { link_type, dest_url, title, id }
            | Tag::Image { link_type, dest_url, title, id },
        ) => {
            let is_link = link_type == LinkType::Email || is_followable(&dest_url);
            are_links.push(is_link);
            is_link.then_some(Event::Start(Tag::Link { link_type, dest_url, title, id }))
        }
        Event::End(TagEnd::Link | TagEnd::Image) => {
            are_links.pop()?.then_some(Event::End(TagEnd::Link))
        }
        other => Some(other),
    });
    let mut html = String::new();
    push_html(&mut html, events);
    html
}

fn is_followable(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https" | "mailto"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn markup_stays_text_and_only_web_links_are_links() {
        let markdown = "**a** <b>b</b> ![c](https://example.com/c.png) [d](javascript:d())";
        assert_eq!(
            super::html(markdown),
            "<p><strong>a</strong> &lt;b&gt;b&lt;/b&gt; <a href=\"https://example.com/c.png\">c</a> d</p>\n"
        );
    }
}
