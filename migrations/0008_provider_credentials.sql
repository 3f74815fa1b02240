-- The OAuth 2 client as JSON, with its secret sealed, and the tokens that it was last given.
ALTER TABLE providers ADD COLUMN oauth TEXT NOT NULL DEFAULT 'null';
ALTER TABLE providers ADD COLUMN sealed_tokens TEXT;

ALTER TABLE providers ADD COLUMN default_model TEXT;
