//! Reads Codex's command lines.
//!
//! Codex asks before every command. Its own exemptions go by a command's first words, which would
//! let `rg --pre` run a program and `sed -n` write a file, so harmless reads are recognized here.

use std::path::Path;

use crate::agents::WORKSPACE;

/// No option makes one of these write a file or start a program.
const READERS: [&str; 10] = ["cat", "cut", "echo", "grep", "head", "ls", "nl", "pwd", "tail", "wc"];
const FIND_OPTIONS: [&str; 10] = [
    "-maxdepth",
    "-mindepth",
    "-type",
    "-name",
    "-iname",
    "-path",
    "-not",
    "-o",
    "-prune",
    "-print",
];
/// With these, ripgrep starts a program.
const RG_HELPERS: [&str; 3] = ["--pre", "--hostname-bin", "--search-zip"];

/// The command as the model wrote it, without the shell that Codex wraps around it.
pub fn unwrap(command: &str) -> String {
    match shlex::split(command).as_deref() {
        Some([shell, flag, script])
            if ["/bin/bash", "/usr/bin/bash", "/bin/sh"].contains(&shell.as_str())
                && ["-c", "-lc"].contains(&flag.as_str()) =>
        {
            script.clone()
        }
        _ => command.into(),
    }
}

/// Whether a script only reads the workspace. Anything that is not plainly so is not.
pub fn only_reads(script: &str, directory: &str) -> bool {
    let reads = |command: &Vec<String>| match command.split_first() {
        Some((program, arguments)) => {
            arguments.iter().all(|argument| stays_inside(argument)) && is_reader(program, arguments)
        }
        None => false,
    };
    stays_inside(directory) && commands(script).is_some_and(|commands| commands.iter().all(reads))
}

fn is_reader(program: &str, arguments: &[String]) -> bool {
    let mut options = arguments.iter().map(String::as_str).filter(|word| word.starts_with('-'));
    match (program, arguments) {
        ("find", _) => options.all(|option| FIND_OPTIONS.contains(&option)),
        ("rg", _) => !options.any(|option| {
            let unzips = !option.starts_with("--") && option.contains('z');
            unzips || RG_HELPERS.iter().any(|helper| option.starts_with(helper))
        }),
        ("sed", [quiet, script, ..]) => {
            let is_range =
                |range: &str| range.chars().all(|c| c.is_ascii_digit() || ",$".contains(c));
            quiet == "-n" && script.strip_suffix('p').is_some_and(is_range) && options.count() == 1
        }
        _ => READERS.contains(&program),
    }
}

fn stays_inside(word: &str) -> bool {
    let path = Path::new(word);
    let hides_path = word.starts_with('-') && word.contains('/');
    !hides_path
        && Path::new(WORKSPACE).join(path).starts_with(WORKSPACE)
        && path.iter().all(|part| part != "..")
}

/// Splits a script at `|`, `&&`, `||`, `;` and line breaks. `None` if the shell would do more than
/// remove quotes: even a glob can turn a file's name into an option.
fn commands(script: &str) -> Option<Vec<Vec<String>>> {
    let mut commands = Vec::new();
    let (mut start, mut quote) = (0, None);
    let script = script.trim();
    let mut characters = script.char_indices().peekable();
    while let Some((index, character)) = characters.next() {
        match (quote, character) {
            (Some(open), _) if open == character => quote = None,
            (Some('"'), '$' | '`' | '\\') => return None,
            (Some(_), _) => {}
            (None, '\'' | '"') => quote = Some(character),
            (None, '|' | '&' | ';' | '\n') => {
                let doubled = characters.next_if(|next| next.1 == character).is_some();
                if character == '&' && !doubled {
                    return None;
                }
                commands.push(shlex::split(&script[start..index])?);
                start = index + 1 + usize::from(doubled);
            }
            (None, _) if character.is_alphanumeric() || " -_./,:=+@%".contains(character) => {}
            (None, _) => return None,
        }
    }
    commands.push(shlex::split(&script[start..])?);
    Some(commands)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wrapper_is_removed() {
        assert_eq!(unwrap(r#"/bin/bash -c "echo \"it's\"; exit 3""#), r#"echo "it's"; exit 3"#);
        assert_eq!(unwrap("/bin/bash -lc ls"), "ls");
        assert_eq!(unwrap("/workspace/bash -c ls"), "/workspace/bash -c ls");
    }

    #[test]
    fn plain_reads_are_recognized() {
        for script in [
            "ls -la",
            "pwd && cat /workspace/a.txt; wc -l 'b c.txt'",
            "rg -n \"fn main|a > b\" -g '*.rs' src | head -20",
            "nl -ba a.rs | sed -n '1,200p'",
            "find . -maxdepth 2 -name '*.md'",
        ] {
            assert!(only_reads(script, WORKSPACE), "{script}");
        }
    }

    #[test]
    fn whatever_could_write_run_or_leave_the_workspace_asks() {
        for script in [
            "",
            "ls > a",
            "ls & ls",
            "ls |& cat",
            "ls; touch a",
            "ls\ntouch a",
            "cat $(id)",
            "cat \"`id`\"",
            "cat <(id)",
            "cat 'a",
            "A=1 ls",
            "./ls",
            "rg a *",
            "rg --pre=sh a",
            "rg '--pre' sh a",
            "rg -nz a",
            "sed -n 1p -i a",
            "sed -n 'w a' b",
            "sed -n '1e id;1p' a",
            "sed -i 1p a",
            "find . -delete",
            "find . -exec id ';'",
            "find . -fprint a",
            "git status",
            "cat /etc/passwd",
            "cat ../a",
            "cat ~/a",
            "grep -f/etc/passwd a",
            "ls # '\ntouch a #'",
        ] {
            assert!(!only_reads(script, WORKSPACE), "{script}");
        }
        assert!(!only_reads("ls", "/home/agent"));
    }
}
