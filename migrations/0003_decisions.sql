CREATE TABLE decisions (
    id TEXT PRIMARY KEY,
    thread_id TEXT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
    org_id TEXT NOT NULL,
    owner_id TEXT NOT NULL,
    -- Tells a request that was sent again after a lost link from a new one.
    request_key TEXT NOT NULL,
    status TEXT NOT NULL,
    -- Lists are in this order: see `decisions::row::sort_key`.
    sort_key BIGINT NOT NULL,
    -- Null once it is closed.
    expires_at BIGINT,
    -- The whole decision, as the API sends it.
    decision TEXT NOT NULL,
    UNIQUE (thread_id, request_key)
);
CREATE INDEX decisions_by_owner ON decisions (owner_id, sort_key, id);
CREATE INDEX decisions_by_org ON decisions (org_id, sort_key, id);
CREATE INDEX decisions_by_expiry ON decisions (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE digest_windows (
    user_id TEXT PRIMARY KEY REFERENCES users (id) ON DELETE CASCADE,
    closes_at BIGINT NOT NULL
);

-- A row goes when its mail has been sent, or has failed for days.
CREATE TABLE mail_queue (
    id TEXT PRIMARY KEY,
    letter TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    attempts BIGINT NOT NULL DEFAULT 0,
    last_error TEXT
);
CREATE INDEX mail_queue_by_due ON mail_queue (due_at);
