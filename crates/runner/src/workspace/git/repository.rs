//! Finds the workspace's repositories, and opens one for reading or for changing.

use std::{
    collections::{BTreeSet, VecDeque},
    fs::{self, File},
    path::{Path, PathBuf},
    time::Duration,
};

use ongoing_link::git::Author;
use ongoing_types::{ApiError, ErrorCode, GitRepository, WORKSPACE};
use tokio::{task, time};

use super::{
    Result,
    command::{Git, failed},
    locate,
};

const MAX_DEPTH: usize = 4;
const MAX_FOLDERS: usize = 5_000;
const MAX_REPOSITORIES: usize = 100;
const LOCK_PATIENCE: Duration = Duration::from_secs(30);
const LOCK_PAUSE: Duration = Duration::from_millis(50);

pub struct Repository {
    /// Relative to the workspace.
    pub name: String,
    folder: PathBuf,
    config: Vec<(String, String)>,
    writer: Option<Writer>,
}

struct Writer {
    author: Author,
    _lock: File,
}

pub async fn list() -> Result<Vec<GitRepository>> {
    let mut repositories = Vec::new();
    for path in find().await? {
        let branch = branch_of(git_in(&Path::new(WORKSPACE).join(&path))).await?;
        repositories.push(GitRepository { path, branch });
    }
    Ok(repositories)
}

impl Repository {
    /// For reading, which runs none of the repository's programs.
    pub async fn open(repo: Option<&str>) -> Result<Self> {
        let folder = match repo {
            Some(repo) => locate("repo", repo)?,
            None if is_repository(Path::new(WORKSPACE)) => WORKSPACE.into(),
            None => Path::new(WORKSPACE).join(only(find().await?)?),
        };
        let name = name_of(&folder);
        if !is_repository(&folder) {
            let message = format!("`{name}` is not a repository's top folder. Name one in `repo`.");
            return Err(ErrorCode::NotARepository.because(message).at("repo"));
        }
        let config = git_in(&folder).args(["config", "--list", "-z"]).run().await?;
        let config = (config.split_terminator('\0'))
            .map(|entry| entry.split_once('\n').unwrap_or((entry, "true")))
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect();
        let repository = Self { name, folder, config, writer: None };
        // Such a filter could not be switched off by its name.
        if repository.sections("filter").iter().any(|it| it.contains(char::REPLACEMENT_CHARACTER)) {
            return Err(failed("A filter's name in git's configuration is not UTF-8. Rename it."));
        }
        Ok(repository)
    }

    /// Waits for its turn among the API's changes, also those of the project's other threads.
    /// Filters run from here on, or a commit would hold in the clear what one of them encrypts.
    pub async fn for_changes(self, author: Author) -> Result<Self> {
        let lock = File::open(&self.folder)
            .map_err(|error| failed(format!("`{}` cannot be opened: {error}.", self.name)))?;
        let turn = async {
            while let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
                time::sleep(LOCK_PAUSE).await;
            }
        };
        time::timeout(LOCK_PATIENCE, turn).await.map_err(|_| {
            ErrorCode::Conflict
                .because("Another git operation is under way here. Try again when it is done.")
        })?;
        Ok(Self { writer: Some(Writer { author, _lock: lock }), ..self })
    }

    pub fn git(&self) -> Git {
        let mut git = git_in(&self.folder);
        if let Some(writer) = &self.writer {
            return git.by(&writer.author);
        }
        for filter in self.sections("filter") {
            for key in ["clean", "smudge", "process", "required"] {
                git = git.set(&format!("filter.{filter}.{key}"), "");
            }
        }
        git
    }

    pub fn setting(&self, key: &str) -> Option<&str> {
        self.config.iter().rfind(|(other, _)| other == key).map(|(_, value)| value.as_str())
    }

    /// The names of the configuration's sections of one kind, such as `remote`.
    pub fn sections(&self, kind: &str) -> BTreeSet<&str> {
        (self.config.iter())
            .filter_map(|(key, _)| key.strip_prefix(kind)?.strip_prefix('.')?.rsplit_once('.'))
            .map(|(name, _)| name)
            .collect()
    }

    pub async fn branch(&self) -> Result<Option<String>> {
        branch_of(self.git()).await
    }

    /// The hash of the commit that `reference` names, if it names one.
    pub async fn commit(&self, reference: &str) -> Result<Option<String>> {
        if reference.starts_with(['-', '^']) || reference.contains('\0') {
            return Ok(None);
        }
        let commit = format!("{reference}^{{commit}}");
        self.git().args(["rev-parse", "--quiet", "--verify", &commit]).line().await
    }

    pub async fn require_commit(&self, field: &str, reference: &str) -> Result<String> {
        self.commit(reference).await?.ok_or_else(|| {
            ApiError::invalid(
                field,
                "names no branch, tag or commit here. Check it, or pull first.",
            )
        })
    }
}

pub fn name_of(folder: &Path) -> String {
    match folder.strip_prefix(WORKSPACE).unwrap_or(folder).to_string_lossy() {
        name if name.is_empty() => ".".to_owned(),
        name => name.into_owned(),
    }
}

/// Naming both folders keeps git from looking further up, and from following `core.worktree`.
fn git_in(folder: &Path) -> Git {
    Git::at(folder).args(["--git-dir=.git", "--work-tree=."])
}

async fn branch_of(git: Git) -> Result<Option<String>> {
    let head = git.args(["symbolic-ref", "--quiet", "HEAD"]).line().await?;
    Ok(head.and_then(|head| Some(head.strip_prefix("refs/heads/")?.to_owned())))
}

fn is_repository(folder: &Path) -> bool {
    folder.join(".git").exists()
}

fn only(mut found: Vec<String>) -> Result<String> {
    match found.len() {
        0 => Err(ErrorCode::NotARepository
            .because("The workspace has no repository. Clone one, or ask the agent to start one.")),
        1 => Ok(found.remove(0)),
        _ => {
            let problem = format!("is required where there are several: {}.", found.join(", "));
            Err(ApiError::invalid("repo", problem))
        }
    }
}

async fn find() -> Result<Vec<String>> {
    task::spawn_blocking(walk).await.map_err(|error| failed(error.to_string()))
}

/// Nearest first, and not into a repository, a hidden folder or installed packages.
fn walk() -> Vec<String> {
    let (mut found, mut waiting) = (Vec::new(), VecDeque::from([(PathBuf::from(WORKSPACE), 0)]));
    for _ in 0..MAX_FOLDERS {
        let Some((folder, depth)) = waiting.pop_front() else { break };
        let is_found = is_repository(&folder);
        if is_found && found.len() < MAX_REPOSITORIES {
            found.push(name_of(&folder));
        }
        // A workspace that is a repository may still have others cloned into it.
        if depth == MAX_DEPTH || (is_found && depth > 0) {
            continue;
        }
        let inside = fs::read_dir(folder).into_iter().flatten().flatten().filter(|entry| {
            let name = entry.file_name();
            entry.file_type().is_ok_and(|kind| kind.is_dir())
                && !name.as_encoded_bytes().starts_with(b".")
                && name != "node_modules"
        });
        waiting.extend(inside.take(MAX_FOLDERS - waiting.len()).map(|it| (it.path(), depth + 1)));
    }
    found.sort();
    found
}
