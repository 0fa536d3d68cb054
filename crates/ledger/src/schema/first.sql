-- One row: the tree's right edge and the checkpoint that signs it.
CREATE TABLE head (
  id BIGINT PRIMARY KEY,
  size BIGINT NOT NULL,
  frontier BLOB NOT NULL,
  checkpoint TEXT NOT NULL,
  facts BIGINT NOT NULL,
  facts_mac BLOB NOT NULL
);

-- The log. `hashes` is the leaf's hash, then each subtree root that the leaf completes.
-- The columns from `id` on repeat signed values so that they can be searched.
CREATE TABLE records (
  seq BIGINT PRIMARY KEY,
  hashes BLOB NOT NULL,
  id TEXT NOT NULL UNIQUE,
  kind TEXT NOT NULL,
  at BIGINT NOT NULL,
  actor TEXT NOT NULL,
  session TEXT,
  tool TEXT,
  outcome TEXT,
  behavior TEXT,
  pipeline TEXT,
  approval TEXT,
  opens TEXT,
  expires BIGINT,
  idempotency TEXT,
  stamp TEXT NOT NULL,
  body BLOB NOT NULL
);
CREATE INDEX records_at ON records (at, outcome);
CREATE INDEX records_actor ON records (actor, seq);
CREATE INDEX records_behavior ON records (behavior);
CREATE INDEX records_pipeline ON records (pipeline);
CREATE INDEX records_session ON records (actor, session, tool) WHERE outcome = 'allow';
CREATE INDEX records_approval ON records (approval) WHERE approval IS NOT NULL;
CREATE INDEX records_opens ON records (opens, seq) WHERE opens IS NOT NULL;
CREATE INDEX records_expires ON records (expires) WHERE expires IS NOT NULL;
CREATE INDEX records_idempotency ON records (idempotency) WHERE idempotency IS NOT NULL;

-- The rate limits that each allowed action counted towards.
CREATE TABLE counts (
  seq BIGINT NOT NULL,
  counter TEXT NOT NULL,
  at BIGINT NOT NULL,
  PRIMARY KEY (seq, counter)
);
CREATE INDEX counts_window ON counts (counter, at);

CREATE TABLE facts (
  seq BIGINT PRIMARY KEY,
  id TEXT NOT NULL UNIQUE,
  entity TEXT NOT NULL,
  key TEXT NOT NULL,
  version BIGINT NOT NULL,
  source_receipt TEXT,
  actor TEXT,
  confidence DOUBLE PRECISION NOT NULL,
  horizon TEXT NOT NULL,
  stored_at BIGINT NOT NULL,
  value TEXT NOT NULL,
  mac BLOB NOT NULL,
  UNIQUE (entity, key, version)
);
CREATE INDEX facts_recall ON facts (seq)
  WHERE substr(entity, 1, 2) <> '__' AND substr(entity, 1, 4) <> 'jev:';
CREATE INDEX facts_requests ON facts (source_receipt) WHERE substr(entity, 1, 9) = '__jev__::';

-- Encrypted inputs. They stand outside the log, so they can be destroyed.
CREATE TABLE sealed (
  slot TEXT NOT NULL,
  owner BIGINT NOT NULL,
  ciphertext BLOB NOT NULL,
  PRIMARY KEY (slot, owner)
);

CREATE TABLE policies (
  hash TEXT PRIMARY KEY,
  source TEXT NOT NULL
);

-- What servers share about who may sign in. Encrypted, so plain SQL can neither read nor forge it.
CREATE TABLE credentials (
  kind TEXT NOT NULL,
  id TEXT NOT NULL,
  expires BIGINT NOT NULL,
  ciphertext BLOB NOT NULL,
  PRIMARY KEY (kind, id)
);
