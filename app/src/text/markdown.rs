//! Markdown. Raw HTML stays text, an image becomes a link, and only web and mail links are kept.

use pulldown_cmark::{Alignment, CodeBlockKind, Event, Options, Parser, Tag, TextMergeStream};

use super::{ansi, highlight, push_escaped};
use crate::ui::Icon;

pub fn to_html(markdown: &str) -> String {
    let markdown = ansi::strip(markdown);
    let mut writer = Writer::default();
    TextMergeStream::new(parser(&markdown)).for_each(|event| writer.write(event));
    writer.html
}

/// How many bytes of a growing text are whole blocks, which what follows will not change.
pub fn finished_length(markdown: &str) -> usize {
    // Half a line can pass for a new block: `2` is a paragraph until it becomes `2. item`.
    let lines = &markdown[..line_start(markdown, markdown.len())];
    let (mut depth, mut last_block) = (0, 0);
    for (event, range) in parser(lines).into_offset_iter() {
        if depth == 0 {
            last_block = range.start;
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    line_start(lines, last_block)
}

/// Highlighted, with a copy button.
pub fn code_block(code: &str, language: &str) -> String {
    let mut html = String::from(r#"<div class="code"><div class="code-head"><span>"#);
    push_escaped(&mut html, language);
    html.extend([
        r#"</span><button type="button" class="icon-button" aria-label="Copy code" data-copy>"#,
        &Icon::COPY.html(),
        r#"</button></div><pre tabindex="0"><code>"#,
        &highlight::to_html(code, language),
        "</code></pre></div>",
    ]);
    html
}

fn parser(markdown: &str) -> Parser<'_> {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH;
    Parser::new_ext(markdown, options)
}

fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind('\n').map_or(0, |newline| newline + 1)
}

#[derive(Default)]
struct Writer {
    html: String,
    /// What ends each open element.
    open: Vec<Closing>,
    /// Headings begin below the page's own and skip no rank, whatever their size.
    heading_rank: usize,
    columns: Vec<Alignment>,
    column: usize,
    in_table_head: bool,
}

#[derive(PartialEq)]
enum Closing {
    Html(&'static str),
    Link,
    Code { language: String, code: String },
}

impl Writer {
    fn write(&mut self, event: Event) {
        match event {
            Event::Start(tag) => {
                let closing = self.start(tag);
                self.open.push(closing);
            }
            Event::End(_) => match self.open.pop() {
                Some(Closing::Html(html)) => self.html.push_str(html),
                Some(Closing::Link) => self.html.push_str("</a>"),
                Some(Closing::Code { language, code }) => {
                    self.html += &code_block(code.strip_suffix('\n').unwrap_or(&code), &language);
                }
                None => {}
            },
            Event::Text(text) => match self.open.last_mut() {
                Some(Closing::Code { code, .. }) => code.push_str(&text),
                _ => self.text(&text),
            },
            Event::Code(code) => {
                self.html.push_str("<code>");
                push_escaped(&mut self.html, &code);
                self.html.push_str("</code>");
            }
            Event::Html(text) | Event::InlineHtml(text) => push_escaped(&mut self.html, &text),
            Event::SoftBreak | Event::HardBreak => self.html.push_str("<br>"),
            Event::Rule => self.html.push_str("<hr>"),
            Event::TaskListMarker(done) => {
                let (label, icon) =
                    if done { ("Done", Icon::DONE) } else { ("To do", Icon::CIRCLE) };
                let open = r#"<span class="task" role="img" aria-label=""#;
                self.html.extend([open, label, "\">", &icon.html(), "</span>"]);
            }
            Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
        }
    }

    fn start(&mut self, tag: Tag) -> Closing {
        let (open, close) = match tag {
            Tag::Paragraph => ("<p>", "</p>"),
            Tag::HtmlBlock => ("<p class=\"raw\">", "</p>"),
            Tag::BlockQuote(_) => ("<blockquote>", "</blockquote>"),
            Tag::Emphasis => ("<em>", "</em>"),
            Tag::Strong => ("<strong>", "</strong>"),
            Tag::Strikethrough => ("<del>", "</del>"),
            Tag::Item => ("<li>", "</li>"),
            Tag::List(None) => ("<ul>", "</ul>"),
            Tag::List(Some(first)) => (&*format!("<ol start=\"{first}\">"), "</ol>"),
            Tag::Heading { level, .. } => {
                self.heading_rank = (self.heading_rank + 1).clamp(2, (level as usize).max(2));
                let rank = self.heading_rank;
                let close = ["</h2>", "</h3>", "</h4>", "</h5>", "</h6>"][rank - 2];
                (&*format!("<h{rank} class=\"{level}\">"), close)
            }
            Tag::CodeBlock(kind) => {
                let info = if let CodeBlockKind::Fenced(info) = &kind { info } else { "" };
                let language = info.split([' ', ',']).next().unwrap_or_default().to_owned();
                return Closing::Code { language, code: String::new() };
            }
            Tag::Table(columns) => {
                self.columns = columns;
                ("<div class=\"table\" tabindex=\"0\"><table>", "</tbody></table></div>")
            }
            Tag::TableHead => {
                (self.column, self.in_table_head) = (0, true);
                ("<thead><tr>", "</tr></thead><tbody>")
            }
            Tag::TableRow => {
                (self.column, self.in_table_head) = (0, false);
                ("<tr>", "</tr>")
            }
            Tag::TableCell => {
                let class = match self.columns.get(self.column) {
                    Some(Alignment::Center) => " class=\"center\"",
                    Some(Alignment::Right) => " class=\"right\"",
                    _ => "",
                };
                self.column += 1;
                let (name, close) =
                    if self.in_table_head { ("th", "</th>") } else { ("td", "</td>") };
                (&*format!("<{name}{class}>"), close)
            }
            Tag::Link { dest_url, .. } if self.open_link(&dest_url) => return Closing::Link,
            Tag::Image { dest_url, .. } if self.open_link(&dest_url) => {
                self.html.push_str("Image: ");
                return Closing::Link;
            }
            _ => ("", ""),
        };
        self.html.push_str(open);
        Closing::Html(close)
    }

    /// False if the address is not safe to follow, or a link is open already.
    fn open_link(&mut self, address: &str) -> bool {
        let has_scheme = |scheme: &str| {
            address.get(..scheme.len()).is_some_and(|s| s.eq_ignore_ascii_case(scheme))
        };
        let allowed = ["https://", "http://", "mailto:"].into_iter().any(has_scheme)
            && !self.open.contains(&Closing::Link);
        if allowed {
            self.html.push_str("<a href=\"");
            push_escaped(&mut self.html, address);
            self.html.push_str("\" target=\"_blank\" rel=\"noopener noreferrer\">");
        }
        allowed
    }

    /// Makes links of bare addresses.
    fn text(&mut self, text: &str) {
        if !text.contains("://") {
            return push_escaped(&mut self.html, text);
        }
        for word in text.split_inclusive([' ', '(']) {
            let address = word.trim_end_matches([' ', '.', ',', ';', ':', '!', '?', '(', ')']);
            let linked = address.contains("://") && self.open_link(address);
            push_escaped(&mut self.html, address);
            if linked {
                self.html.push_str("</a>");
            }
            self.html.push_str(&word[address.len()..]);
        }
    }
}
