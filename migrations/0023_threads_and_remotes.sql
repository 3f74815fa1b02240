-- The time of its end that its owner has been warned of.
ALTER TABLE threads ADD COLUMN warned_of_end BIGINT;
ALTER TABLE threads ADD COLUMN last_turn_failed BIGINT NOT NULL DEFAULT 0;
ALTER TABLE threads ADD COLUMN terminal_is_busy BIGINT NOT NULL DEFAULT 0;

-- Whether the installation's owner entered the base image, whose registry may then be private.
ALTER TABLE projects ADD COLUMN image_is_vouched_for BIGINT NOT NULL DEFAULT 0;

-- The addresses that people have used for a repository's folder. Each has a project or else an
-- ephemeral thread, whose id is also its holder.
CREATE TABLE known_remotes (
    project_id TEXT REFERENCES projects (id) ON DELETE CASCADE,
    thread_id TEXT REFERENCES threads (id) ON DELETE CASCADE,
    holder TEXT NOT NULL,
    folder_hash TEXT NOT NULL,
    url_hash TEXT NOT NULL,
    PRIMARY KEY (holder, folder_hash, url_hash)
);
CREATE INDEX known_remotes_by_thread ON known_remotes (thread_id);
