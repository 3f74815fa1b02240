-- A volume on which a CLI keeps a person's login. Nothing in it is ever stored here.
CREATE TABLE logins (
    id TEXT PRIMARY KEY,
    -- Null once the login is given up, until its volume is gone too.
    user_id TEXT REFERENCES users (id) ON DELETE SET NULL,
    agent TEXT NOT NULL,
    region_id TEXT NOT NULL,
    -- Null until the first sign-in.
    signed_in_at BIGINT,
    -- The vendor no longer accepts it.
    lapsed BIGINT NOT NULL DEFAULT 0,
    -- What the CLI says of the account, and of its models.
    account TEXT NOT NULL DEFAULT 'null',
    models TEXT NOT NULL DEFAULT '[]'
);
CREATE UNIQUE INDEX logins_by_user ON logins (user_id, agent, region_id);

-- `ThreadRow` explains the columns.
ALTER TABLE threads ADD COLUMN hold TEXT NOT NULL DEFAULT 'null';
ALTER TABLE threads ADD COLUMN is_retrying BIGINT NOT NULL DEFAULT 0;
