CREATE TABLE push_subscriptions (
    id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES users (id),
    -- It was made with one of these two, and ends with it.
    session_hash TEXT REFERENCES sessions (id_hash) ON DELETE CASCADE,
    api_key_id TEXT REFERENCES api_keys (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    kinds TEXT NOT NULL,
    endpoint_hash TEXT NOT NULL,
    -- The endpoint, with the device's keys.
    sealed_address TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (user_id, endpoint_hash)
);
CREATE INDEX push_subscriptions_by_session ON push_subscriptions (session_hash);

-- What waits to be sent. A row goes when it has been, or is of no more use.
CREATE TABLE push_messages (
    id TEXT PRIMARY KEY,
    subscription_id TEXT NOT NULL REFERENCES push_subscriptions (id) ON DELETE CASCADE,
    thread_id TEXT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
    kind TEXT NOT NULL,
    message TEXT NOT NULL,
    failures BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX push_messages_by_due ON push_messages (due_at);
CREATE INDEX push_messages_by_subscription ON push_messages (subscription_id);
CREATE INDEX push_messages_by_thread ON push_messages (thread_id);
