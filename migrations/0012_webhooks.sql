CREATE TABLE webhooks (
    id TEXT PRIMARY KEY,
    org_id TEXT NOT NULL REFERENCES orgs (id),
    -- Null for all of the organization's threads.
    thread_id TEXT REFERENCES threads (id) ON DELETE CASCADE,
    url TEXT NOT NULL,
    vouched_for BIGINT NOT NULL,
    kinds TEXT NOT NULL,
    paused BIGINT NOT NULL,
    sealed_secret TEXT NOT NULL,
    -- The secret before the last rotation, which also signs for a while.
    sealed_old_secret TEXT,
    rotated_at BIGINT,
    last_attempt TEXT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX webhooks_by_org ON webhooks (org_id, created_at);
CREATE INDEX webhooks_by_thread ON webhooks (thread_id);

-- A delivery points into the log, and holds no copy of its event.
CREATE TABLE webhook_deliveries (
    id TEXT PRIMARY KEY,
    webhook_id TEXT NOT NULL REFERENCES webhooks (id) ON DELETE CASCADE,
    -- Orders a subscription's deliveries, of which many share a millisecond.
    position BIGINT NOT NULL,
    thread_id TEXT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
    seq BIGINT NOT NULL,
    kind TEXT NOT NULL,
    status TEXT NOT NULL,
    attempts TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    -- When its day of attempts began, which a redelivery renews.
    queued_at BIGINT NOT NULL,
    -- Null unless it is pending.
    due_at BIGINT,
    UNIQUE (webhook_id, position)
);
CREATE INDEX webhook_deliveries_by_due ON webhook_deliveries (webhook_id, due_at, position, thread_id)
    WHERE due_at IS NOT NULL;
CREATE INDEX webhook_deliveries_by_thread ON webhook_deliveries (thread_id);
CREATE INDEX webhook_deliveries_by_age ON webhook_deliveries (queued_at);
