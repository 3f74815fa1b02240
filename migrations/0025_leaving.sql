-- The sandbox was told to make room, so nothing else need go for the same place.
ALTER TABLE server_slots ADD COLUMN is_leaving BIGINT NOT NULL DEFAULT 0;

-- The server takes no more calls or sandboxes, and its row goes once its requests are done.
ALTER TABLE servers ADD COLUMN is_stopping BIGINT NOT NULL DEFAULT 0;
