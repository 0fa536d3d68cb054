-- Pieces of large inputs, compressed and encrypted. `name` is a keyed hash of the piece.
CREATE TABLE chunks (
  name BLOB PRIMARY KEY,
  ciphertext BLOB NOT NULL
);
