-- The rate limits that each allowed action counted towards. `ordinal` numbers the uses of one
-- counter from 1, in the order of the log.
CREATE TABLE uses (
  seq BIGINT NOT NULL,
  counter TEXT NOT NULL,
  at BIGINT NOT NULL,
  ordinal BIGINT NOT NULL,
  PRIMARY KEY (seq, counter)
) /* WITHOUT ROWID */;
INSERT INTO uses (seq, counter, at, ordinal)
  SELECT seq, counter, at, row_number() OVER (PARTITION BY counter ORDER BY seq) FROM counts;
DROP TABLE counts;
CREATE INDEX uses_ordinal ON uses (counter, ordinal, at);
CREATE INDEX uses_window ON uses (counter, at, ordinal);

-- One agent's approval requests.
CREATE INDEX records_requests ON records (actor, expires) WHERE expires IS NOT NULL;

-- What each action added to a budget. `total` is the counter's running total, that action included.
CREATE TABLE spending (
  seq BIGINT NOT NULL,
  counter TEXT NOT NULL,
  at BIGINT NOT NULL,
  amount TEXT NOT NULL,
  total TEXT NOT NULL,
  PRIMARY KEY (seq, counter)
) /* WITHOUT ROWID */;
CREATE INDEX spending_order ON spending (counter, seq);
CREATE INDEX spending_window ON spending (counter, at, seq);

-- The records that left their session a note, which is itself in `sealed`. `session` is a keyed
-- hash, and `total` is the running total of the session's weights.
CREATE TABLE notes (
  owner BIGINT PRIMARY KEY,
  session BLOB NOT NULL,
  weight BIGINT NOT NULL,
  total BIGINT NOT NULL
);
CREATE INDEX notes_session ON notes (session, owner);

-- What each note is found by. `name` is a keyed hash of the session and a value.
CREATE TABLE note_keys (
  owner BIGINT NOT NULL,
  name BIGINT NOT NULL,
  PRIMARY KEY (owner, name)
) /* WITHOUT ROWID */;
CREATE INDEX note_keys_name ON note_keys (name, owner);
