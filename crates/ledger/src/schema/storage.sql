-- Pieces of large inputs, compressed and encrypted. `name` is a keyed hash of the piece.
CREATE TABLE chunks (
  name BLOB PRIMARY KEY,
  ciphertext BLOB NOT NULL
);

-- Which record's input holds which chunk. A chunk is deleted with its last use.
CREATE TABLE chunk_uses (
  owner BIGINT NOT NULL,
  name BLOB NOT NULL,
  PRIMARY KEY (owner, name)
) /* WITHOUT ROWID */;
CREATE INDEX chunk_uses_name ON chunk_uses (name);

-- When each input that is kept for a limited time is to be erased.
CREATE TABLE expiries (
  due BIGINT NOT NULL,
  owner BIGINT NOT NULL,
  PRIMARY KEY (due, owner)
) /* WITHOUT ROWID */;

-- From this format on, a fact's entity, key and value are in `sealed`, and its row has keyed hashes
-- of the first two. An erased fact leaves a row of version 0.
CREATE INDEX facts_erased ON facts (source_receipt) WHERE version = 0;
