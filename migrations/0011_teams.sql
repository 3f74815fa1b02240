-- A removed member's row stays, because their threads and projects name it.
ALTER TABLE users ADD COLUMN removed_at BIGINT;
CREATE INDEX users_by_org ON users (org_id);

-- Null until the session signs someone in.
ALTER TABLE sessions ADD COLUMN user_id TEXT;

ALTER TABLE api_keys ADD COLUMN last_used_at BIGINT;

CREATE TABLE invitations (
    id TEXT PRIMARY KEY,
    org_id TEXT NOT NULL REFERENCES orgs (id),
    token_hash TEXT NOT NULL UNIQUE,
    email TEXT NOT NULL,
    role TEXT NOT NULL,
    inviter_id TEXT NOT NULL REFERENCES users (id),
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    UNIQUE (org_id, email)
);

CREATE TABLE password_resets (
    token_hash TEXT PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES users (id),
    -- The admin who was given the link. Null for one that was mailed.
    maker_id TEXT REFERENCES users (id),
    expires_at BIGINT NOT NULL
);

CREATE TABLE sign_in_providers (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    url TEXT NOT NULL,
    client_id TEXT NOT NULL,
    sealed_client_secret TEXT NOT NULL,
    created_at BIGINT NOT NULL
);

-- Who a user was at a provider when they first signed in through it.
CREATE TABLE identities (
    provider_id TEXT NOT NULL REFERENCES sign_in_providers (id) ON DELETE CASCADE,
    user_id TEXT NOT NULL REFERENCES users (id),
    subject TEXT NOT NULL,
    PRIMARY KEY (provider_id, user_id)
);

CREATE TABLE audit_entries (
    org_id TEXT NOT NULL REFERENCES orgs (id),
    -- Orders an organization's entries of the same millisecond.
    seq BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    user_id TEXT,
    area TEXT NOT NULL,
    action TEXT NOT NULL,
    outcome TEXT NOT NULL,
    thread_id TEXT,
    target_id TEXT,
    target_name TEXT,
    -- The whole entry, as the API sends it.
    entry TEXT NOT NULL,
    PRIMARY KEY (org_id, seq)
);
CREATE INDEX audit_entries_by_org ON audit_entries (org_id, created_at, seq);
CREATE INDEX audit_entries_by_target ON audit_entries (org_id, target_id, seq);
CREATE INDEX audit_entries_by_age ON audit_entries (created_at);
