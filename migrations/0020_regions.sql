-- The thread goes on by itself once its region's engine answers again.
ALTER TABLE threads ADD COLUMN awaits_region BIGINT NOT NULL DEFAULT 0;
CREATE INDEX threads_awaiting_region ON threads (region_id) WHERE awaits_region = 1;

-- Each sandbox that runs or waits to. A region's lowest tickets, as many as its capacity, may run.
CREATE TABLE server_slots (
    sandbox_id TEXT PRIMARY KEY,
    region_id TEXT NOT NULL,
    ticket BIGINT NOT NULL,
    -- The server that drives the sandbox, and its term.
    server_id TEXT NOT NULL,
    term BIGINT NOT NULL,
    -- New with each claim, so that a late release cannot undo a later one.
    token TEXT NOT NULL
);
CREATE INDEX server_slots_in_order ON server_slots (region_id, ticket);
