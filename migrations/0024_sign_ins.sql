-- A pasted code goes to its booth directly.
ALTER TABLE login_attempts DROP COLUMN sealed_code;

-- Whether an address counts as verified when the provider does not say.
ALTER TABLE sign_in_providers ADD COLUMN trust_emails BIGINT NOT NULL DEFAULT 0;
