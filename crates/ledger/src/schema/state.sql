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
