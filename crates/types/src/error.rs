//! The API's one error shape.

use std::fmt;

use crate::Decision;

answers! {
    /// The body of every answer whose status is not 2xx.
    pub struct ErrorBody {
        pub error: ApiError,
    }

    pub struct ApiError {
        pub code: ErrorCode,
        /// The cause and the remedy, written for a person.
        pub message: String,
        /// The request's field that is at fault.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub field: Option<String>,
        /// Also sent as the `Retry-After` header.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub retry_after_seconds: Option<u64>,
        /// With `decision_closed`, the decision and its outcome.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub decision: Option<Box<Decision>>,
    }
}

words! {
    /// A stable name for what went wrong.
    ErrorCode {
        MalformedJson = "malformed_json",
        InvalidInput = "invalid_input",
        Unauthenticated = "unauthenticated",
        WrongCredentials = "wrong_credentials",
        LinkExpired = "link_expired",
        Forbidden = "forbidden",
        CrossOrigin = "cross_origin",
        ReadOnlyKey = "read_only_key",
        NotFound = "not_found",
        MethodNotAllowed = "method_not_allowed",
        Conflict = "conflict",
        IdempotencyConflict = "idempotency_conflict",
        LastAdmin = "last_admin",
        SignInProviderFailed = "sign_in_provider_failed",
        NoProvider = "no_provider",
        PermissionClosed = "permission_closed",
        DecisionClosed = "decision_closed",
        ThreadEnded = "thread_ended",
        ThreadBusy = "thread_busy",
        NoCheckpoint = "no_checkpoint",
        RewindConflict = "rewind_conflict",
        OutsideWorkspace = "outside_workspace",
        FileNotFound = "file_not_found",
        FileExists = "file_exists",
        NotAFile = "not_a_file",
        NotAFolder = "not_a_folder",
        FileProtected = "file_protected",
        FileTooLarge = "file_too_large",
        UploadBroken = "upload_broken",
        TooManyAttachments = "too_many_attachments",
        NotARepository = "not_a_repository",
        NothingToCommit = "nothing_to_commit",
        MergeConflict = "merge_conflict",
        LocalChanges = "local_changes",
        DestinationExists = "destination_exists",
        PushRejected = "push_rejected",
        CredentialsRefused = "credentials_refused",
        RemoteUnreachable = "remote_unreachable",
        GitFailed = "git_failed",
        NoGitHubApp = "no_github_app",
        RepositoryNotCovered = "repository_not_covered",
        GitHubFailed = "github_failed",
        InvalidManifest = "invalid_manifest",
        InvalidToken = "invalid_token",
        SchemaMismatch = "schema_mismatch",
        AppPaused = "app_paused",
        RunBacklog = "run_backlog",
        IngestBacklog = "ingest_backlog",
        UploadUsed = "upload_used",
        UploadExpired = "upload_expired",
        TooLarge = "too_large",
        RateLimited = "rate_limited",
        Internal = "internal",
        ProviderUnreachable = "provider_unreachable",
        ProviderRefusedKey = "provider_refused_key",
        ProviderNeedsConsent = "provider_needs_consent",
        ProviderFailed = "provider_failed",
        ProviderTimedOut = "provider_timed_out",
        BudgetExceeded = "budget_exceeded",
        GuardrailBlocked = "guardrail_blocked",
        UsageLimit = "usage_limit",
        SignInFailed = "sign_in_failed",
        MailFailed = "mail_failed",
        Unavailable = "unavailable",
        StorageFull = "storage_full",
    }
}

impl ErrorCode {
    pub fn status(self) -> u16 {
        use ErrorCode::*;
        match self {
            MalformedJson | InvalidInput | OutsideWorkspace | UploadBroken | TooManyAttachments
            | GuardrailBlocked | InvalidManifest | SchemaMismatch => 400,
            Unauthenticated | WrongCredentials | LinkExpired | InvalidToken => 401,
            BudgetExceeded => 402,
            Forbidden | CrossOrigin | ReadOnlyKey => 403,
            NotFound | FileNotFound | NotARepository => 404,
            MethodNotAllowed => 405,
            Conflict | IdempotencyConflict | LastAdmin | NoProvider | PermissionClosed
            | DecisionClosed | ThreadEnded | ThreadBusy | NoCheckpoint | RewindConflict
            | FileExists | NotAFile | NotAFolder | FileProtected | NothingToCommit
            | MergeConflict | LocalChanges | DestinationExists | PushRejected | NoGitHubApp
            | RepositoryNotCovered | AppPaused | UploadUsed => 409,
            UploadExpired => 410,
            TooLarge | FileTooLarge => 413,
            CredentialsRefused | RemoteUnreachable | GitFailed | SignInFailed => 422,
            RateLimited | UsageLimit | RunBacklog | IngestBacklog => 429,
            Internal => 500,
            ProviderUnreachable | ProviderRefusedKey | ProviderNeedsConsent | ProviderFailed
            | SignInProviderFailed | GitHubFailed | MailFailed => 502,
            Unavailable => 503,
            ProviderTimedOut => 504,
            StorageFull => 507,
        }
    }

    pub fn because(self, message: impl Into<String>) -> ApiError {
        ApiError {
            code: self,
            message: message.into(),
            field: None,
            retry_after_seconds: None,
            decision: None,
        }
    }
}

impl ApiError {
    /// `problem` continues a sentence that starts with the field's name.
    pub fn invalid(field: &str, problem: impl fmt::Display) -> Self {
        ErrorCode::InvalidInput.because(format!("`{field}` {problem}")).at(field)
    }

    pub fn not_found(what: &str) -> Self {
        ErrorCode::NotFound.because(format!(
            "There is no such {what} in your organization. Check the id; it may have been deleted."
        ))
    }

    pub fn at(self, field: &str) -> Self {
        Self { field: Some(field.to_owned()), ..self }
    }

    pub fn retry_after(self, seconds: u64) -> Self {
        Self { retry_after_seconds: Some(seconds), ..self }
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for ApiError {}
