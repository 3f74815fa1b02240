-- `ThreadRow` explains the columns.
ALTER TABLE threads ADD COLUMN branch_point TEXT;
ALTER TABLE threads ADD COLUMN rewinds BIGINT NOT NULL DEFAULT 0;
ALTER TABLE threads ADD COLUMN timeline TEXT NOT NULL DEFAULT '{}';
ALTER TABLE threads ADD COLUMN turn_is_shared BIGINT NOT NULL DEFAULT 0;

-- Each turn that has ended and each rewind, with the snapshots around it.
CREATE TABLE checkpoints (
    thread_id TEXT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
    -- Of its `turn.started`, or of the rewind's event.
    seq BIGINT NOT NULL,
    -- Null for a rewind.
    turn_id TEXT,
    -- A `checkpoints::Step`.
    step TEXT NOT NULL,
    PRIMARY KEY (thread_id, seq)
);
CREATE INDEX checkpoints_by_turn ON checkpoints (thread_id, turn_id);
