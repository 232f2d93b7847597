-- Goes up whenever a skill becomes usable. A task's snapshot is its value when the task began.
CREATE TABLE revision (value INTEGER NOT NULL) STRICT;
INSERT INTO revision VALUES (0);

CREATE TABLE skills (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL,  -- empty for user scope
    name TEXT NOT NULL,
    version TEXT NOT NULL,
    previous TEXT,
    enabled_at INTEGER,     -- a revision; NULL while disabled
    UNIQUE (name, project)
) STRICT, WITHOUT ROWID;

CREATE TABLE versions (
    id TEXT PRIMARY KEY,
    digest TEXT NOT NULL,
    description TEXT NOT NULL,
    provenance TEXT NOT NULL,  -- JSON
    installed_at TEXT NOT NULL,
    manifest TEXT NOT NULL     -- JSON; last, so that listing does not read it
) STRICT;

-- A skill's installed dependencies, in a folder of the store like a version's.
CREATE TABLE environments (
    skill TEXT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    contents TEXT NOT NULL  -- JSON
) STRICT;

CREATE TABLE standing_approvals (
    id TEXT PRIMARY KEY,
    skill TEXT NOT NULL,
    digest TEXT NOT NULL,
    script TEXT NOT NULL,
    inputs TEXT NOT NULL,  -- JSON
    granted_at TEXT NOT NULL
) STRICT;

CREATE TABLE external_folders (path TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

-- What was last read from each external skill. `stamp` tells whether it must be read again.
CREATE TABLE external_skills (
    path TEXT PRIMARY KEY,
    id TEXT NOT NULL,
    stamp TEXT NOT NULL,
    name TEXT,  -- NULL if the folder holds no usable skill
    digest TEXT NOT NULL,
    description TEXT NOT NULL,
    enabled_at INTEGER,
    manifest TEXT NOT NULL
) STRICT;

-- Agents that receive copies of the enabled skills, and the copies that skillhost made.
CREATE TABLE links (
    agent TEXT NOT NULL,
    project TEXT NOT NULL,
    folder TEXT NOT NULL,
    PRIMARY KEY (agent, project)
) STRICT, WITHOUT ROWID;

CREATE TABLE copies (
    path TEXT PRIMARY KEY,
    digest TEXT,         -- the skill that is whole there; NULL while the copy changes, and after it is removed
    files TEXT NOT NULL  -- JSON: each file that skillhost may have left there
) STRICT, WITHOUT ROWID;
