CREATE TABLE github_apps (
    org_id TEXT PRIMARY KEY REFERENCES orgs (id) ON DELETE CASCADE,
    -- Without a slash at its end.
    base_url TEXT NOT NULL,
    app_id BIGINT NOT NULL,
    name TEXT NOT NULL,
    page_url TEXT NOT NULL,
    client_id TEXT NOT NULL,
    sealed_key TEXT NOT NULL,
    sealed_client_secret TEXT NOT NULL,
    open_to_agents BIGINT NOT NULL DEFAULT 0
);

-- Only those to which an admin has proved access.
CREATE TABLE github_installations (
    id TEXT PRIMARY KEY,
    org_id TEXT NOT NULL REFERENCES github_apps (org_id) ON DELETE CASCADE,
    github_id BIGINT NOT NULL,
    account TEXT NOT NULL,
    page_url TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (org_id, github_id)
);

-- Each has a project or else an ephemeral thread, whose id is also its holder.
CREATE TABLE repository_grants (
    id TEXT PRIMARY KEY,
    org_id TEXT NOT NULL REFERENCES github_apps (org_id) ON DELETE CASCADE,
    project_id TEXT REFERENCES projects (id) ON DELETE CASCADE,
    thread_id TEXT REFERENCES threads (id) ON DELETE CASCADE,
    holder TEXT NOT NULL,
    repository TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (holder, repository)
);
