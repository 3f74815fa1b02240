//! Snapshots and restores of real folders, with real git.

use std::process::Command;

use ongoing_link::checkpoints::{Author, Span, Tree};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use tempfile::TempDir;

use super::{
    LIMITS,
    entry::Paths,
    restore::Plan,
    store::{Limits, Store},
};

struct Fixture {
    store: Store,
    _folder: TempDir,
}

impl Fixture {
    fn new(script: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let [store, workspace] = ["store", "workspace"].map(|name| folder.path().join(name));
        std::fs::create_dir(&workspace).unwrap();
        let store = Store { folder: store, workspace, limits: LIMITS };
        let fixture = Self { store, _folder: folder };
        fixture.sh(script);
        fixture
    }

    fn sh(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        let output =
            shell.args(["-ec", script]).current_dir(&self.store.workspace).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        output.stdout.escape_ascii().to_string()
    }

    /// Every entry's path, kind, permissions, target and content.
    fn contents(&self) -> String {
        self.sh("{ find . -printf '%p %y %m %l\\n'; find . -type f -exec cksum {} +; } | sort")
    }

    fn turn(&self, script: &str) -> Span {
        let from = self.store.snapshot().unwrap();
        self.sh(script);
        Span { from, to: Some(self.store.snapshot().unwrap()), by: Author::Thread }
    }

    fn plan(&self, turn: Span) -> Plan {
        let since = Span { from: turn.to.clone().unwrap(), to: None, by: Author::Others };
        self.store.plan(&turn.from.clone(), &[turn, since]).unwrap()
    }

    fn rewind(&self, turn: Span) -> Plan {
        let plan = self.plan(turn);
        assert_eq!(self.store.restore(&plan.from, &plan.to).unwrap(), Paths::new());
        plan
    }
}

fn paths(names: &[&str]) -> Paths {
    names.iter().map(|name| name.as_bytes().to_vec()).collect()
}

#[test]
fn links_modes_odd_names_and_empty_folders_come_back() {
    let fixture = Fixture::new(
        r#"mkdir -p empty deep/er; echo a >deep/er/a; echo key >key; chmod 600 key; echo run >run
        chmod 755 run; ln -s /nowhere link; ln -s deep folder-link
        for name in -rf 'a "b\' 'é 日本' git~1 "$(printf 'new\nline')" "$(printf '\377')"; do echo x >"./$name"; done"#,
    );
    let before = fixture.contents();
    let turn =
        fixture.turn("find . -mindepth 1 -delete; mkdir -p link/in new; echo b >deep; ln -s a run");
    let after = fixture.contents();
    let Plan { from, to, conflicts, .. } = fixture.rewind(turn);
    assert_eq!((fixture.contents(), conflicts), (before, Paths::new()));
    fixture.store.restore(&to, &from).unwrap();
    assert_eq!(fixture.contents(), after);
}

#[test]
fn repositories_and_ignored_files_are_left_alone() {
    let fixture = Fixture::new(
        "echo '*.log' >.gitignore; git init -q app; cd app; printf '.env\nout/\n' >.gitignore
        mkdir -p .git/info out; echo notes >.git/info/exclude; echo 1 | tee .env notes out/a a.log >main",
    );
    let turn = fixture
        .turn("cd app; rm .gitignore; echo 2 | tee .env notes out/a a.log >main; git add main");
    let difference = fixture.store.difference(&turn.from, turn.to.as_ref().unwrap()).unwrap();
    assert_eq!(difference.paths, paths(&["app/.gitignore", "app/a.log", "app/main"]));
    let repository = fixture.sh("find app/.git -type f -exec cksum {} +");
    fixture.rewind(turn);
    assert_eq!(fixture.sh("cd app; cat main a.log .env notes out/a | tr -d '\n'"), "11222");
    assert_eq!(fixture.sh("find app/.git -type f -exec cksum {} +"), repository);
}

#[test]
fn what_others_changed_is_kept_or_named() {
    let fixture = Fixture::new("mkdir empty; echo 0 | tee mine both theirs >file");
    let turn =
        fixture.turn("echo 1 | tee mine both >empty/new; rm file; mkdir file; touch file/mine");
    fixture.sh("echo 2 | tee both theirs empty/theirs >file/theirs");
    assert_eq!(fixture.rewind(turn).conflicts, paths(&["both", "file/theirs"]));
    assert_eq!(fixture.sh("cat mine both file theirs empty/* | tr -d '\n'"), "00022");
}

#[test]
fn a_restore_that_was_cut_short_finishes_and_spares_later_changes() {
    let fixture = Fixture::new("echo 0 | tee done due >late");
    let Plan { from, to, .. } = fixture.plan(fixture.turn("echo 1 | tee done due late >new"));
    fixture.sh("echo 0 >done; echo 2 >late; echo half >.ongoing-checkpoint");
    assert_eq!(fixture.store.restore(&from, &to).unwrap(), paths(&["late"]));
    assert_eq!(fixture.sh("{ ls -A; cat *; } | xargs printf '%s '"), "done due late 0 0 2 ");
}

#[test]
fn a_large_file_is_named_and_a_large_workspace_is_refused() {
    let mut fixture = Fixture::new("echo 1 >grows; echo 0123456789 >large; mkfifo pipe");
    fixture.store.limits = Limits { file_bytes: 5, entries: 4, ..LIMITS };
    let plan = fixture.rewind(fixture.turn("cat large >>grows; echo 1 >large"));
    assert_eq!((plan.from, plan.unrecorded), (plan.to, paths(&["grows", "large"])));
    fixture.sh("touch a b");
    assert!(fixture.store.snapshot().unwrap_err().to_string().contains("more than 4 files"));
}

#[test]
fn the_oldest_snapshots_make_room() {
    for limits in [Limits { snapshots: 4, ..LIMITS }, Limits { store_bytes: 400_000, ..LIMITS }] {
        let mut fixture = Fixture::new("");
        fixture.store.limits = limits;
        let take = |_| {
            fixture.sh("head -c 100000 /dev/urandom >file");
            fixture.store.snapshot().inspect(|_| fixture.store.tidy().unwrap()).unwrap()
        };
        let trees: Vec<Tree> = (0..8).map(take).collect();
        let kept = Vec::from_iter(trees.iter().map(|tree| fixture.store.require([tree]).is_ok()));
        assert!(kept.is_sorted() && !kept[3] && kept[7], "{kept:?}");
        let gone = fixture.store.difference(&trees[0], &trees[7]).err().unwrap();
        assert!(gone.to_string().contains("no longer kept"));
    }
}

#[test]
fn a_store_that_lost_a_part_starts_anew() {
    for lost in ["objects/??", "objects", "refs", "HEAD"] {
        let fixture = Fixture::new("echo 0 >a");
        fixture.store.snapshot().unwrap();
        fixture.sh(&format!("rm -r ../store/{lost}; echo 0 >b"));
        fixture.rewind(fixture.turn("rm a"));
        assert_eq!(fixture.sh("cat a b | tr -d '\n'"), "00");
    }
}

fn script() -> impl Strategy<Value = String> {
    let verbs =
        ["echo 1 >", "echo 22 >", "mkdir -p", "rm -rf", "ln -s x", "chmod 700", "chmod 755"];
    let step = (select(verbs.to_vec()), select(vec!["a", "b", "a/a", "a/b", "a/a/a"]));
    // Folders' own permissions are not part of a snapshot.
    let line = |(verb, path): (&str, &str)| match verb.starts_with("chmod") {
        true => format!("test -f {path} && {verb} {path} || true\n"),
        false => format!("({verb} {path}) || true\n"),
    };
    prop::collection::vec(step.prop_map(line), 0..12).prop_map(String::from_iter)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_turn_can_be_taken_back_and_brought_back(start in script(), turn in script()) {
        let fixture = Fixture::new(&start);
        let before = fixture.contents();
        let turn = fixture.turn(&turn);
        let after = fixture.contents();
        let Plan { from, to, .. } = fixture.rewind(turn);
        assert_eq!(fixture.contents(), before);
        fixture.store.restore(&to, &from).unwrap();
        assert_eq!(fixture.contents(), after);
    }
}
