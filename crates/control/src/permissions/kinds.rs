//! Which kind a tool call is of, and whether the remembered kinds cover it. When in doubt, the
//! person is asked.

use std::path::{Component, Path};

use ongoing_types::{Action, FileEdit, PermissionRule};

/// Programs that run whatever their arguments say, so that their name alone promises nothing.
const LAUNCHERS: &str = "ash awk bash bun bunx command dash deno env eval exec find fish ksh nice node nohup \
    npx perl php python ruby sed setsid sh source stdbuf sudo time timeout uv uvx watch xargs zsh";

/// With any of these, a line is more than programs and their literal arguments.
const SHELL_SYNTAX: &str = "$`<>(){}&#!\\\n\r";

/// The rule to offer with a request.
pub fn rule_for(tool: &str, action: &Action) -> Option<PermissionRule> {
    match action {
        Action::Command { command } => match commands_in(command)?.as_slice() {
            [words] => Some(PermissionRule::Command { prefix: prefix_of(words)? }),
            _ => None,
        },
        Action::Edit { files } => {
            files.iter().all(is_in_workspace).then_some(PermissionRule::Edits)
        }
        Action::Register { .. } => None,
        _ => Some(PermissionRule::Tool { tool: tool.to_owned() }),
    }
}

pub fn allow(rules: &[PermissionRule], tool: &str, action: &Action) -> bool {
    let Action::Command { command } = action else {
        return rule_for(tool, action).is_some_and(|rule| rules.contains(&rule));
    };
    let prefixes = rules.iter().filter_map(|rule| match rule {
        PermissionRule::Command { prefix } => shlex::split(prefix),
        _ => None,
    });
    let prefixes: Vec<_> = prefixes.collect();
    let covered = |words: &Vec<String>| {
        prefixes
            .iter()
            .any(|prefix| words == prefix || (words.starts_with(prefix) && !is_launcher(&words[0])))
    };
    commands_in(command)
        .is_some_and(|commands| !commands.is_empty() && commands.iter().all(covered))
}

/// The words of each command in a chain or a pipe, leaving out `cd`. `None` if the line is anything
/// more. A separator inside quotes leaves both halves unbalanced, and so also gives `None`.
fn commands_in(line: &str) -> Option<Vec<Vec<String>>> {
    let line = line.trim().replace(" 2>&1", " ").replace("&&", ";");
    if line.contains(|c| SHELL_SYNTAX.contains(c)) {
        return None;
    }
    let commands: Option<Vec<_>> = line.split([';', '|']).map(shlex::split).collect();
    Some(
        commands?
            .into_iter()
            .filter(|words| words.first().is_some_and(|program| program != "cd"))
            .collect(),
    )
}

/// The program with its subcommand, like `git commit` or `npm run build`.
fn prefix_of(words: &[String]) -> Option<String> {
    let is_subcommand = |word: &&String| {
        word.starts_with(char::is_alphabetic)
            && word.chars().all(|c| c.is_alphanumeric() || "-:".contains(c))
    };
    let length = if is_launcher(&words[0]) {
        words.len()
    } else {
        let depth = if words.get(1).is_some_and(|word| word == "run") { 2 } else { 1 };
        1 + words[1..].iter().take(depth).take_while(is_subcommand).count()
    };
    shlex::try_join(words[..length].iter().map(String::as_str)).ok()
}

/// A variable's assignment counts, since a program follows it.
fn is_launcher(word: &str) -> bool {
    let name = word.rsplit('/').next().unwrap_or_default();
    let program = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    word.contains('=') || program.is_empty() || LAUNCHERS.split(' ').any(|it| it == program)
}

fn is_in_workspace(file: &FileEdit) -> bool {
    Path::new(&file.path)
        .components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn run(command: &str) -> Action {
        Action::Command { command: command.to_owned() }
    }

    fn prefix(prefix: &str) -> PermissionRule {
        PermissionRule::Command { prefix: prefix.to_owned() }
    }

    fn edit(path: &str) -> Action {
        Action::Edit {
            files: vec![FileEdit {
                path: path.to_owned(),
                diff: String::new(),
                added: 0,
                removed: 0,
            }],
        }
    }

    #[test]
    fn offers_the_narrowest_useful_prefix() {
        for (command, offered) in [
            ("git commit -m 'a message'", Some("git commit")),
            ("cd web && npm run build --silent 2>&1", Some("npm run build")),
            ("touch a.txt", Some("touch")),
            ("python3 -m pytest", Some("python3 -m pytest")),
            ("/bin/bash -c 'make all'", Some("/bin/bash -c 'make all'")),
            ("make && make install", None),
            ("echo hi > file", None),
            ("cd web", None),
        ] {
            assert_eq!(rule_for("Bash", &run(command)), offered.map(prefix), "{command}");
        }
    }

    #[test]
    fn a_prefix_covers_only_plain_commands_that_start_with_it() {
        let rules = [prefix("git commit"), prefix("tail"), prefix("find . -name x")];
        for command in
            ["git commit", "git  commit -am \"two words\"", "cd x && git commit 2>&1 | tail -3"]
        {
            assert!(allow(&rules, "Bash", &run(command)), "{command}");
        }
        for command in [
            "",
            "git push",
            "find . -name x -delete",
            "git commit-tree",
            "git commit; rm x",
            "git commit || rm x",
            "git commit & rm x",
            "git commit\nrm x",
            "git commit -m \"$(rm x)\"",
            "git commit -m `rm x`",
            "git commit > file",
            "git commit -m 'a; tail b'",
            "X=1 git commit",
        ] {
            assert!(!allow(&rules, "Bash", &run(command)), "{command}");
        }
    }

    #[test]
    fn allowing_edits_stops_at_the_workspace() {
        assert!(allow(&[PermissionRule::Edits], "Edit", &edit("src/a.rs")));
        for outside in ["/home/agent/.bashrc", "../home/agent/.bashrc"] {
            assert!(!allow(&[PermissionRule::Edits], "Edit", &edit(outside)));
            assert_eq!(rule_for("Edit", &edit(outside)), None);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_offered_rule_covers_its_command_and_nothing_chained_to_it(
            command in "[a-c '\";|&=./-]{1,12}",
            separator in "(;|&&|&|\\||\\|\\||\n)",
        ) {
            if let Some(rule) = rule_for("Bash", &run(&command)) {
                let (rules, chained) = ([rule], format!("{command} {separator} rm x"));
                prop_assert!(allow(&rules, "Bash", &run(&command)));
                prop_assert!(!allow(&rules, "Bash", &run(&chained)));
            }
        }
    }
}
