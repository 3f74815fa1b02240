//! The manual keeps up with the product.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::support::*;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

#[test]
fn every_setting_is_listed_and_no_other() {
    let page = read("docs/configuration.md");
    let listed = page.lines().filter_map(|row| row.strip_prefix("| `")?.split('`').next());
    assert_eq!(BTreeSet::from_iter(listed.map(str::to_owned)), settings_below(""));
}

#[test]
fn the_example_settings_are_valid() {
    let packaged = read("deploy/ongoing.toml");
    let suggested = packaged.lines().filter(|line| line.contains(" = "));
    let mut examples =
        vec![Vec::from_iter(suggested.map(|it| it.trim_start_matches("# "))).join("\n")];
    examples.push(read("deploy/kubernetes/ongoing.toml"));
    for page in ["docs/configuration.md", "docs/deployment.md"].map(read) {
        let blocks = page.split("```toml\n").skip(1).filter_map(|rest| rest.split("```").next());
        examples.extend(blocks.map(str::to_owned));
    }
    for example in examples {
        assert_has(complaint_about(&example), "cannot read absent");
    }
}

#[test]
fn every_link_leads_somewhere_and_the_readme_to_every_page() {
    let docs = fs::read_dir(Path::new(ROOT).join("docs")).unwrap();
    let docs = BTreeSet::from_iter(docs.map(|entry| entry.unwrap().path().canonicalize().unwrap()));
    let [readme, changelog] = ["README.md", "CHANGELOG.md"].map(|it| Path::new(ROOT).join(it));
    let pages = docs.iter().filter(|it| it.extension().is_some_and(|extension| extension == "md"));

    let mut broken = Vec::new();
    for page in pages.chain([&readme, &changelog]) {
        for (target, anchor) in links_in(page) {
            if !target.exists()
                || anchor.as_ref().is_some_and(|it| !anchors_in(&target).contains(it))
            {
                broken.push(format!("{}: {} {anchor:?}", page.display(), target.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
    let linked = links_in(&readme).into_iter().map(|(target, _)| target.canonicalize().unwrap());
    assert_eq!(docs.difference(&linked.collect()).next(), None);
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(ROOT).join(path)).unwrap()
}

/// What a command says that reads these settings, and then fails before it does anything.
fn complaint_about(settings: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("settings.toml"), settings).unwrap();
    let mut command = Command::new(BINARY);
    command.args(["restore", "absent", "--config", "settings.toml"]).current_dir(&folder);
    String::from_utf8(command.output().unwrap().stderr).unwrap()
}

/// The binary itself lists a table's settings when it meets an unknown one there.
fn settings_below(prefix: &str) -> BTreeSet<String> {
    let mistake = match prefix.strip_prefix("regions.") {
        Some(rest) => format!("regions = [{{ {rest}unknown = 1 }}]"),
        None => format!("{prefix}unknown = 1"),
    };
    let complaint = complaint_about(&mistake);
    let Some((_, names)) = complaint.split_once("unknown setting; there are ") else {
        return [prefix.trim_end_matches('.').to_owned()].into();
    };
    let names = names.split('`').skip(1).step_by(2);
    names.flat_map(|name| settings_below(&format!("{prefix}{name}."))).collect()
}

/// The files of this project that a page links to or shows, each with its anchor.
fn links_in(page: &Path) -> Vec<(PathBuf, Option<String>)> {
    let local = |event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. })
            if !dest_url.contains(':') =>
        {
            let (path, anchor) = dest_url.split_once('#').unzip();
            let target = match path.unwrap_or(&dest_url) {
                "" => page.to_owned(),
                path => page.with_file_name(path),
            };
            Some((target, anchor.map(str::to_owned)))
        }
        _ => None,
    };
    Parser::new_ext(&read(page), Options::ENABLE_TABLES).filter_map(local).collect()
}

fn anchors_in(page: &Path) -> Vec<String> {
    let (mut anchors, mut words) = (Vec::new(), String::new());
    for event in Parser::new(&read(page)) {
        match event {
            Event::Start(Tag::Heading { .. }) => words.clear(),
            Event::Text(text) | Event::Code(text) => words += &text,
            Event::End(TagEnd::Heading(_)) => {
                words.retain(|it| it.is_alphanumeric() || " -_".contains(it));
                anchors.push(words.to_lowercase().replace(' ', "-"));
            }
            _ => {}
        }
    }
    anchors
}
