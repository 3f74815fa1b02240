-- A fork's recap of the thread that it came from, as a list of lines. It outlives that thread.
CREATE TABLE inheritances (
    thread_id TEXT PRIMARY KEY REFERENCES threads (id) ON DELETE CASCADE,
    lines TEXT NOT NULL
);
