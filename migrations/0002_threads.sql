CREATE TABLE providers (
    id TEXT PRIMARY KEY,
    org_id TEXT NOT NULL REFERENCES orgs (id),
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    base_url TEXT NOT NULL,
    sealed_key TEXT,
    vouched_for BIGINT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX providers_by_org ON providers (org_id, created_at);

-- The models that each CLI last said it knows.
CREATE TABLE agent_catalogues (
    org_id TEXT NOT NULL REFERENCES orgs (id),
    agent TEXT NOT NULL,
    models TEXT NOT NULL,
    PRIMARY KEY (org_id, agent)
);

CREATE TABLE projects (
    id TEXT PRIMARY KEY,
    org_id TEXT NOT NULL REFERENCES orgs (id),
    owner_id TEXT NOT NULL REFERENCES users (id),
    name TEXT NOT NULL,
    region_id TEXT NOT NULL,
    is_default BIGINT NOT NULL,
    team BIGINT NOT NULL,
    trusted BIGINT NOT NULL,
    base_image TEXT,
    instructions TEXT NOT NULL,
    network TEXT NOT NULL,
    size_bytes BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL
);
CREATE INDEX projects_by_org ON projects (org_id, created_at);
CREATE UNIQUE INDEX default_projects ON projects (owner_id) WHERE is_default = 1;

CREATE TABLE variables (
    project_id TEXT NOT NULL REFERENCES projects (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    secret BIGINT NOT NULL,
    -- Sealed if it is a secret.
    value TEXT NOT NULL,
    PRIMARY KEY (project_id, name)
);

-- `ThreadRow` explains the columns.
CREATE TABLE threads (
    id TEXT PRIMARY KEY,
    org_id TEXT NOT NULL REFERENCES orgs (id),
    owner_id TEXT NOT NULL REFERENCES users (id),
    project_id TEXT REFERENCES projects (id),
    region_id TEXT NOT NULL,
    spare BIGINT NOT NULL,
    wants_agent BIGINT NOT NULL,
    title TEXT NOT NULL,
    title_key TEXT NOT NULL,
    renamed BIGINT NOT NULL,

    agent TEXT NOT NULL,
    provider_id TEXT NOT NULL,
    model TEXT,
    effort TEXT,
    permission_mode TEXT NOT NULL,
    unattended BIGINT NOT NULL,
    network TEXT NOT NULL,
    idle_timeout_seconds BIGINT NOT NULL,
    permission_timeout_seconds BIGINT NOT NULL,
    ttl_seconds BIGINT NOT NULL,

    state TEXT NOT NULL,
    state_reason TEXT,
    lease_epoch BIGINT NOT NULL,
    sleep_after_seq BIGINT,
    wake_again BIGINT NOT NULL,
    runner_boot TEXT,
    last_report BIGINT NOT NULL,
    conversation TEXT,

    turn_id TEXT,
    background BIGINT NOT NULL,
    waiting_messages BIGINT NOT NULL,
    open_permissions BIGINT NOT NULL,
    open_decisions BIGINT NOT NULL,
    has_decisions BIGINT NOT NULL,
    unread BIGINT NOT NULL,
    usage TEXT NOT NULL,
    last_seq BIGINT NOT NULL,
    revision BIGINT NOT NULL,

    created_at BIGINT NOT NULL,
    active_at BIGINT NOT NULL,
    quiet_since BIGINT NOT NULL,
    due_at BIGINT
);
-- With the title in them, a search reads these two indexes and not the rows.
CREATE INDEX threads_by_org ON threads (org_id, spare, active_at, id, title_key);
CREATE INDEX threads_by_owner ON threads (owner_id, spare, active_at, id, title_key);
CREATE INDEX threads_by_project ON threads (project_id, spare, active_at, id);
CREATE INDEX threads_by_due ON threads (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX threads_awake ON threads (region_id) WHERE state IN ('starting', 'live');

CREATE TABLE events (
    thread_id TEXT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
    seq BIGINT NOT NULL,
    -- The whole event, as the API sends it.
    event TEXT NOT NULL,
    PRIMARY KEY (thread_id, seq)
);

-- Where each turn ended in the CLI's own conversation.
CREATE TABLE resume_points (
    thread_id TEXT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
    turn_id TEXT NOT NULL,
    conversation TEXT NOT NULL,
    resume_point TEXT NOT NULL,
    PRIMARY KEY (thread_id, turn_id)
);

-- What waits for the agent. A row goes when the runner has consumed it.
CREATE TABLE inbox (
    thread_id TEXT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
    id TEXT NOT NULL,
    -- The thread's `last_seq` when it was added.
    seq BIGINT NOT NULL,
    item TEXT NOT NULL,
    -- What the agent is to know as it reads this message.
    note TEXT,
    -- The platform's news, such as a decision's outcome, which neither Stop nor sleep calls off.
    insistent BIGINT NOT NULL,
    -- How many sandboxes died while they held it.
    losses BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (thread_id, id)
);

-- Long tool outputs, in pieces. A piece gets its output's id when the tool's result arrives.
CREATE TABLE output_parts (
    thread_id TEXT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
    output_id TEXT,
    call_id TEXT NOT NULL,
    position BIGINT NOT NULL,
    bytes BIGINT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX output_parts_in_order ON output_parts (thread_id, output_id, position);

CREATE TABLE permissions (
    id TEXT PRIMARY KEY,
    thread_id TEXT NOT NULL REFERENCES threads (id) ON DELETE CASCADE,
    runner_key TEXT NOT NULL,
    request TEXT NOT NULL,
    -- Both change together: an open request has a deadline, and a closed one an outcome.
    expires_at BIGINT,
    outcome TEXT
);
CREATE INDEX permissions_by_thread ON permissions (thread_id, expires_at);
CREATE INDEX permissions_by_expiry ON permissions (expires_at) WHERE expires_at IS NOT NULL;

-- A rule belongs to a thread or to a project.
CREATE TABLE permission_rules (
    id TEXT PRIMARY KEY,
    thread_id TEXT REFERENCES threads (id) ON DELETE CASCADE,
    project_id TEXT REFERENCES projects (id) ON DELETE CASCADE,
    rule TEXT NOT NULL
);
CREATE INDEX permission_rules_by_thread ON permission_rules (thread_id);
CREATE INDEX permission_rules_by_project ON permission_rules (project_id);

-- Deleted threads whose sandbox and home volume may still exist. Only these lose a volume.
CREATE TABLE deleted_threads (
    id TEXT PRIMARY KEY,
    region_id TEXT NOT NULL
);

-- The same for projects and their workspaces.
CREATE TABLE deleted_projects (
    id TEXT PRIMARY KEY,
    region_id TEXT NOT NULL
);
