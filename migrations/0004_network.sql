-- For the platform's own decisions: what an approval puts in force, and whether a person refused it.
ALTER TABLE decisions ADD COLUMN subject TEXT;
ALTER TABLE decisions ADD COLUMN refused BIGINT NOT NULL DEFAULT 0;

CREATE TABLE thread_hosts (
    thread_id TEXT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
    host TEXT NOT NULL,
    allowed BIGINT NOT NULL,
    refused BIGINT NOT NULL,
    refusal TEXT,
    -- The thread's log has a notice of a refusal.
    noticed BIGINT NOT NULL,
    last_at BIGINT NOT NULL,
    PRIMARY KEY (thread_id, host)
);
