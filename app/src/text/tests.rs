//! Examples of each format, and what must hold for any input.

use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::*;

#[test]
fn markdown_has_tables_tasks_and_highlighted_code() {
    let html = markdown::to_html(
        "| a | b |\n|---|--:|\n| 1 | 2 |\n\n- [x] done\n\n```rust\nfn f() {}\n```",
    );
    assert!(html.contains(r#"<tr><td>1</td><td class="right">2</td></tr>"#));
    assert!(html.contains(r#"aria-label="Done""#));
    assert!(html.contains(
        r#"<span class="keyword">fn</span> <span class="function">f</span>() {}</code>"#
    ));
}

#[test]
fn raw_html_stays_text() {
    assert_eq!(markdown::to_html("a <b>b</b>"), "<p>a &lt;b&gt;b&lt;/b&gt;</p>");
}

#[test]
fn only_web_and_mail_addresses_become_links() {
    assert_eq!(markdown::to_html("[a](javascript:x) [b](/api/v1/me)"), "<p>a b</p>");
    let link = r#"<a href="https://example.com/a" target="_blank" rel="noopener noreferrer">"#;
    assert_eq!(
        markdown::to_html("![cat](https://example.com/a)"),
        format!("<p>{link}Image: cat</a></p>")
    );
    assert_eq!(
        markdown::to_html("(https://example.com/a)."),
        format!("<p>({link}https://example.com/a</a>).</p>")
    );
}

#[test]
fn headings_skip_no_rank() {
    assert_eq!(
        markdown::to_html("### a\n##### b"),
        r#"<h2 class="h3">a</h2><h3 class="h5">b</h3>"#
    );
}

#[test]
fn a_block_is_finished_once_a_whole_line_of_the_next_is_there() {
    assert_eq!(markdown::finished_length("one\n\ntwo"), 0);
    assert_eq!(markdown::finished_length("one\n\ntwo\n"), 5);
    assert_eq!(markdown::finished_length("1. a\n\n2. b\n"), 0);
    assert_eq!(markdown::finished_length("```\na\n\nb\n"), 0);
}

#[test]
fn highlighting_tells_comments_from_lookalikes() {
    assert_eq!(
        highlight::to_html("echo $# '#' # it's", "sh"),
        r#"echo $# <span class="string">'#'</span> <span class="comment"># it's</span>"#
    );
    assert_eq!(highlight::to_html("if <", "unknown"), "if &lt;");
}

#[test]
fn terminal_colours_are_kept_and_other_sequences_dropped() {
    assert_eq!(
        ansi::to_html("\x1b[1;31mno\x1b[0m \x1b[2K\x1b]0;title\x07\x1b[38;2;1;4;31mok"),
        r#"<span class="ansi-red ansi-bold">no</span> ok"#
    );
    assert_eq!(ansi::to_html("a\n10%\r100%\r\nb"), "a\n100%\nb");
    assert_eq!(ansi::strip("\x1b[32mok\x1b(B\x1b[m"), "ok");
}

#[test]
fn diff_lines_are_numbered_from_their_hunk() {
    assert_eq!(
        diff::to_html("@@ -7,2 +9,2 @@\n a\n-b\n+c"),
        "<span class=\"line kept\" data-number=\"9\"> a\n</span>\
         <span class=\"line removed\" data-number=\"8\">-b\n</span>\
         <span class=\"line added\" data-number=\"10\">+c\n</span>"
    );
}

#[test]
fn hidden_characters_are_spelt_out() {
    assert_eq!(reveal_hidden("ls\r\u{202e}é\n"), "ls\\u{d}\\u{202e}é\n");
}

fn awkward_text() -> impl Strategy<Value = String> {
    let pieces = "<script>|</div>|<img src=x onerror=y>|<!--|[|]|](|![|)|(|<|>|\"|'|`|```|```js\n|\
        ```diff\n|\n|\n\n|\r| |    |- |1. |# |> |*|**|~~|\\|javascript:x|https://a.example/|&#106;|\
        &lt;|é|😀|\x1b[|\x1b]|\x1b|31m|@@ -1 +1 @@|+|/*|//|- [x] |word";
    let pieces: Vec<_> = pieces.split('|').chain(["|", "a|b\n-|-\n"]).collect();
    prop::collection::vec(select(pieces), 0..40).prop_map(|pieces| pieces.concat())
}

/// Every tag is a known one and is closed, with known attributes and a safe address.
fn assert_inert(html: &str) {
    let tags = "a blockquote br button code del div em h2 h3 h4 h5 h6 hr li ol p path pre span \
        strong svg table tbody td th thead tr ul";
    let attributes = "aria-hidden aria-label class d data-copy data-number href rel role start \
        tabindex target type viewBox";
    let mut open = Vec::new();
    for tag in html.split('<').skip(1).map(|rest| rest.split_once('>').unwrap().0) {
        if let Some(name) = tag.strip_prefix('/') {
            assert_eq!(open.pop(), Some(name), "{html}");
            continue;
        }
        let (name, rest) = tag.split_once(' ').unwrap_or((tag, ""));
        assert!(tags.split(' ').any(|known| known == name), "{html}");
        if !["br", "hr", "path"].contains(&name) {
            open.push(name);
        }
        for pair in rest.split('"').collect::<Vec<_>>().chunks(2) {
            let attribute = pair[0].trim_matches([' ', '=', '/']);
            assert!(
                attribute.is_empty() || attributes.split(' ').any(|known| known == attribute),
                "{html}"
            );
            assert!(attribute != "href" || pair[1].starts_with("https://"), "{html}");
        }
    }
    assert!(open.is_empty(), "{html}");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_input_yields_active_html(text in awkward_text()) {
        assert_inert(&markdown::to_html(&text));
        assert_inert(&ansi::to_html(&text));
        assert_inert(&diff::to_html(&text));
        assert!(text.is_char_boundary(markdown::finished_length(&text)));
    }

    #[test]
    fn highlighting_keeps_the_text(code in awkward_text(), language in select(vec!["js", "py", "sh", "diff"])) {
        let html = highlight::to_html(&code, language);
        let text: String = html.split(['<', '>']).step_by(2).collect();
        assert_eq!(text, highlight::to_html(&code, ""));
    }
}
