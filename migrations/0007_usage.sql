-- The gateway's routing, its log of requests, their daily totals, prices and budgets.

ALTER TABLE providers ADD COLUMN routing TEXT NOT NULL DEFAULT '{}';

-- These two have no foreign keys, since they outlive what they name.
CREATE TABLE model_requests (
    org_id TEXT NOT NULL,
    seq BIGINT NOT NULL,
    ended_at BIGINT NOT NULL,
    thread_id TEXT,
    app_id TEXT,
    provider_id TEXT,
    failed BIGINT NOT NULL,
    request TEXT NOT NULL,
    PRIMARY KEY (org_id, seq)
);
CREATE INDEX model_requests_by_age ON model_requests (ended_at);
CREATE INDEX model_requests_by_thread ON model_requests (org_id, thread_id, seq) WHERE thread_id IS NOT NULL;
CREATE INDEX model_requests_by_app ON model_requests (org_id, app_id, seq) WHERE app_id IS NOT NULL;
CREATE INDEX model_requests_that_failed ON model_requests (org_id, seq) WHERE failed = 1;

-- A day counts from the Unix epoch. No thread, or no app, is the empty text.
CREATE TABLE usage_days (
    org_id TEXT NOT NULL,
    day BIGINT NOT NULL,
    model TEXT NOT NULL,
    thread_id TEXT NOT NULL,
    app_id TEXT NOT NULL,
    requests BIGINT NOT NULL,
    failed BIGINT NOT NULL,
    unpriced BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    cached_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    micro_usd BIGINT NOT NULL,
    PRIMARY KEY (org_id, day, model, thread_id, app_id)
);
CREATE INDEX usage_days_by_thread ON usage_days (org_id, thread_id, day);
CREATE INDEX usage_days_by_app ON usage_days (org_id, app_id, day);

CREATE TABLE prices (
    id TEXT PRIMARY KEY,
    org_id TEXT NOT NULL REFERENCES orgs (id) ON DELETE CASCADE,
    provider_id TEXT REFERENCES providers (id) ON DELETE CASCADE,
    price TEXT NOT NULL
);
CREATE INDEX prices_by_org ON prices (org_id);

-- The subject is the id of the thread, of the app, or else of the organization.
CREATE TABLE budgets (
    id TEXT PRIMARY KEY,
    org_id TEXT NOT NULL REFERENCES orgs (id) ON DELETE CASCADE,
    thread_id TEXT REFERENCES threads (id) ON DELETE CASCADE,
    app_id TEXT REFERENCES apps (id) ON DELETE CASCADE,
    subject TEXT NOT NULL,
    period TEXT NOT NULL,
    max_micro_usd BIGINT,
    max_tokens BIGINT,
    UNIQUE (subject, period)
);
CREATE INDEX budgets_by_org ON budgets (org_id);
CREATE INDEX budgets_by_thread ON budgets (thread_id);
