-- The live servers on PostgreSQL. A row goes when its server stops, or has been silent too long.
CREATE TABLE servers (
    id TEXT PRIMARY KEY,
    -- Grows each time the server joins again, having lost touch with the database.
    term BIGINT NOT NULL,
    -- Where the others reach it.
    address TEXT NOT NULL,
    -- By the database's clock.
    seen_at BIGINT NOT NULL
);

-- What only one server may do: drive a sandbox, which is named by its id, or run a job. A lease
-- lasts as long as its term. A foreign key would let a paused server's transaction block its removal.
CREATE TABLE server_leases (
    name TEXT PRIMARY KEY,
    server_id TEXT NOT NULL,
    term BIGINT NOT NULL,
    -- New each time the lease is taken. Writes are fenced by it.
    token TEXT NOT NULL
);
CREATE INDEX server_leases_by_server ON server_leases (server_id);
