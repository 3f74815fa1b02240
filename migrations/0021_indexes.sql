-- Each of these spares a query from reading all of an organization's rows.

CREATE INDEX audit_entries_by_area ON audit_entries (org_id, area, created_at, seq);
CREATE INDEX audit_entries_by_action ON audit_entries (org_id, action, created_at, seq);
CREATE INDEX audit_entries_by_user ON audit_entries (org_id, user_id, created_at, seq);
CREATE INDEX audit_entries_by_thread ON audit_entries (org_id, thread_id, created_at, seq)
    WHERE thread_id IS NOT NULL;
CREATE INDEX audit_entries_not_done ON audit_entries (org_id, created_at, seq)
    WHERE outcome <> 'done';
DROP INDEX audit_entries_by_target;
CREATE INDEX audit_entries_by_target ON audit_entries (org_id, target_id, created_at, seq)
    WHERE target_id IS NOT NULL;

CREATE INDEX threads_on_subscriptions ON threads (owner_id, agent, spare, active_at)
    WHERE provider_id = 'subscription';
CREATE INDEX threads_that_ask ON threads (project_id, open_decisions) WHERE open_decisions > 0;

CREATE INDEX projects_by_owner ON projects (owner_id, org_id);
CREATE INDEX apps_by_age ON apps (created_at, id);
CREATE INDEX webhook_deliveries_by_status ON webhook_deliveries (webhook_id, status, position);

-- For the deletion of a thread or an app, which cascades to these.
CREATE INDEX budgets_by_app ON budgets (app_id);
CREATE INDEX repository_grants_by_thread ON repository_grants (thread_id);
