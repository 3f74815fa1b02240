-- `ThreadRow` explains the columns.
ALTER TABLE threads ADD COLUMN branch_point TEXT;
ALTER TABLE threads ADD COLUMN rewinds BIGINT NOT NULL DEFAULT 0;
