-- An organization without a row has the default rules.
CREATE TABLE guardrails (
    org_id TEXT PRIMARY KEY REFERENCES orgs (id) ON DELETE CASCADE,
    settings TEXT NOT NULL
);

-- Keyed hashes of the values that a thread's log has told of, the latest first.
CREATE TABLE guardrail_sightings (
    thread_id TEXT PRIMARY KEY REFERENCES threads (id) ON DELETE CASCADE,
    fingerprints TEXT NOT NULL
);
