-- What the servers have outdated in each other's memory. It stays empty on SQLite.
CREATE TABLE cache_editions (
    cache TEXT PRIMARY KEY,
    edition BIGINT NOT NULL,
    sender TEXT NOT NULL
);
CREATE INDEX cache_editions_in_order ON cache_editions (edition);

-- Sign-ins and mails that an account or an address has asked for lately.
CREATE TABLE attempts (
    subject TEXT PRIMARY KEY,
    made BIGINT NOT NULL,
    ends_at BIGINT NOT NULL
);
CREATE INDEX attempts_by_end ON attempts (ends_at);

CREATE TABLE preview_grants (
    secret_hash TEXT PRIMARY KEY,
    thread_id TEXT NOT NULL,
    port BIGINT NOT NULL,
    user_id TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    -- The digest of the session or the key that it lasts with.
    credential TEXT NOT NULL,
    -- Where a ticket leads. Null once it has been exchanged for a secret.
    start TEXT,
    expires_at BIGINT NOT NULL
);
CREATE INDEX preview_grants_by_user ON preview_grants (user_id, expires_at);

-- The connections that are held until a decision closes.
CREATE TABLE decision_waiters (
    id TEXT PRIMARY KEY,
    decision_id TEXT NOT NULL,
    server_id TEXT NOT NULL,
    waits_until BIGINT NOT NULL,
    -- Null while the decision is open.
    granted BIGINT
);
CREATE INDEX decision_waiters_by_decision ON decision_waiters (decision_id);

-- The latest sign-in of each login, unless it succeeded.
CREATE TABLE login_attempts (
    login_id TEXT PRIMARY KEY REFERENCES logins (id) ON DELETE CASCADE,
    id TEXT NOT NULL,
    -- The one that has its booth.
    server_id TEXT NOT NULL,
    sealed_stage TEXT NOT NULL,
    -- What the person has entered, on its way to the booth.
    sealed_code TEXT,
    expires_at BIGINT NOT NULL
);
