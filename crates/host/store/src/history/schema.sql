CREATE TABLE runs (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    bytes INTEGER NOT NULL,  -- what it takes on the disk
    summary TEXT NOT NULL,   -- JSON
    outcome TEXT             -- JSON; NULL until it ends, and for good if its host was killed
) STRICT;

-- The sum of `bytes`, so that no run has to add them all up.
CREATE TABLE total (bytes INTEGER NOT NULL) STRICT;
INSERT INTO total VALUES (0);
