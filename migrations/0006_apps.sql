ALTER TABLE orgs ADD COLUMN plan TEXT NOT NULL DEFAULT 'pro';

-- `ThreadRow` explains these columns.
ALTER TABLE threads ADD COLUMN runs TEXT NOT NULL DEFAULT '{}';
ALTER TABLE threads ADD COLUMN running_app_id TEXT;
ALTER TABLE threads ADD COLUMN kept_until BIGINT NOT NULL DEFAULT 0;

-- The run that a message is for. While a run holds the thread, only its messages are handed over.
ALTER TABLE inbox ADD COLUMN run_id TEXT;

-- What was said with the answer, for a tool that waits for it.
ALTER TABLE permissions ADD COLUMN reason TEXT;

-- `AppRow` explains the columns.
CREATE TABLE apps (
    id TEXT PRIMARY KEY,
    thread_id TEXT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    address TEXT NOT NULL UNIQUE,
    manifest TEXT NOT NULL,
    manifest_path TEXT NOT NULL,
    state TEXT NOT NULL,
    state_reason TEXT,
    granted BIGINT NOT NULL,
    hosts TEXT NOT NULL,
    failures BIGINT NOT NULL,
    next_run_at BIGINT,
    version_id TEXT,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    UNIQUE (thread_id, name)
);
CREATE INDEX apps_by_next_run ON apps (next_run_at) WHERE next_run_at IS NOT NULL;

CREATE TABLE app_runs (
    id TEXT PRIMARY KEY,
    app_id TEXT NOT NULL REFERENCES apps (id) ON DELETE CASCADE,
    thread_id TEXT NOT NULL,
    -- Counts the app's records.
    number BIGINT NOT NULL,
    trigger_type TEXT NOT NULL,
    trigger_name TEXT,
    -- What the agent is to be told of the trigger. It is dropped when the run starts.
    input TEXT,
    status TEXT NOT NULL,
    summary TEXT,
    url TEXT,
    due_at BIGINT NOT NULL,
    started_at BIGINT,
    finished_at BIGINT,
    seq BIGINT,
    UNIQUE (app_id, number)
);
CREATE INDEX queued_runs ON app_runs (thread_id, due_at, number) WHERE status = 'queued';

-- The values that the agent set, which take the place of the manifest's.
CREATE TABLE app_values (
    app_id TEXT NOT NULL REFERENCES apps (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    by_run BIGINT NOT NULL,
    PRIMARY KEY (app_id, name)
);

CREATE TABLE app_secrets (
    app_id TEXT NOT NULL REFERENCES apps (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    sealed_value TEXT NOT NULL,
    PRIMARY KEY (app_id, name)
);

CREATE TABLE app_tokens (
    id TEXT PRIMARY KEY,
    app_id TEXT NOT NULL REFERENCES apps (id) ON DELETE CASCADE,
    trigger_name TEXT NOT NULL,
    token_hash TEXT NOT NULL UNIQUE,
    hint TEXT NOT NULL,
    -- Kept for a token that the agent minted, until the thread's owner has looked at it.
    sealed_token TEXT,
    created_at BIGINT NOT NULL,
    last_used_at BIGINT
);
CREATE INDEX app_tokens_by_app ON app_tokens (app_id);

-- Recent calls, numbered, so that a rate limit has to look at only one of them.
CREATE TABLE app_calls (
    app_id TEXT NOT NULL REFERENCES apps (id) ON DELETE CASCADE,
    kind TEXT NOT NULL,
    number BIGINT NOT NULL,
    made_at BIGINT NOT NULL,
    PRIMARY KEY (app_id, kind, number)
);
CREATE INDEX app_calls_by_age ON app_calls (made_at);

-- The first answers to calls that may be repeated.
CREATE TABLE app_receipts (
    app_id TEXT NOT NULL REFERENCES apps (id) ON DELETE CASCADE,
    key_hash TEXT NOT NULL,
    sealed_answer TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (app_id, key_hash)
);
CREATE INDEX app_receipts_by_expiry ON app_receipts (expires_at);

CREATE TABLE upload_grants (
    policy_hash TEXT PRIMARY KEY,
    id TEXT NOT NULL,
    token_id TEXT NOT NULL REFERENCES app_tokens (id) ON DELETE CASCADE,
    path TEXT NOT NULL,
    used BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX upload_grants_by_token ON upload_grants (token_id);

-- What was accepted and is not in the workspace yet: a line to append, or else a file in a blob.
-- It outlives its app.
CREATE TABLE parcels (
    id TEXT PRIMARY KEY,
    thread_id TEXT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
    app_id TEXT NOT NULL,
    -- Their order within the thread.
    number BIGINT NOT NULL,
    path TEXT NOT NULL,
    line TEXT,
    bytes BIGINT NOT NULL,
    attempts BIGINT NOT NULL DEFAULT 0,
    failure TEXT,
    due_at BIGINT NOT NULL
);
CREATE INDEX parcels_in_order ON parcels (thread_id, number);
CREATE INDEX parcels_by_app ON parcels (app_id, bytes);
CREATE INDEX parcels_by_due ON parcels (due_at);

-- A version's files lie one after the other in one blob.
CREATE TABLE app_versions (
    id TEXT PRIMARY KEY,
    app_id TEXT NOT NULL REFERENCES apps (id) ON DELETE CASCADE,
    number BIGINT NOT NULL,
    site TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (app_id, number)
);

-- Every blob is listed before it is written. One that belongs to nothing is then swept away, so a
-- crash or a deletion that cascades leaves none behind.
CREATE TABLE blobs (
    name TEXT PRIMARY KEY,
    version_id TEXT REFERENCES app_versions (id) ON DELETE SET NULL,
    parcel_id TEXT REFERENCES parcels (id) ON DELETE SET NULL,
    spared_until BIGINT NOT NULL
);
CREATE INDEX blobs_by_version ON blobs (version_id, parcel_id);
CREATE INDEX blobs_by_parcel ON blobs (parcel_id);
