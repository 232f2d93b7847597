-- Where each project was last seen. `skills.project` and `links.project` name its path.
CREATE TABLE projects (
    path TEXT PRIMARY KEY,
    marker TEXT,  -- the id in its marker file; NULL until one could be written
    state TEXT    -- the state folder from which it was last seen
) STRICT, WITHOUT ROWID;
INSERT INTO projects (path)
SELECT project FROM skills WHERE project != '' UNION SELECT project FROM links WHERE project != '';

-- Changes that are committed here, and that their project's lock file may still lack.
CREATE TABLE pending_lock_entries (
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (project, name)
) STRICT, WITHOUT ROWID;

-- One row: where this registry was last used, and how many changes the agents' copies may still lack.
CREATE TABLE home (state TEXT, user_home TEXT, pending_copies INTEGER NOT NULL) STRICT;
INSERT INTO home (pending_copies) SELECT count(*) FROM links;

CREATE TRIGGER linked_skill_changed AFTER UPDATE ON skills
WHEN coalesce(old.enabled_at, new.enabled_at) IS NOT NULL AND new.project IN (SELECT project FROM links)
BEGIN UPDATE home SET pending_copies = pending_copies + 1; END;

CREATE TRIGGER linked_skill_removed AFTER DELETE ON skills WHEN old.project IN (SELECT project FROM links)
BEGIN UPDATE home SET pending_copies = pending_copies + 1; END;

CREATE TRIGGER link_added AFTER INSERT ON links
BEGIN UPDATE home SET pending_copies = pending_copies + 1; END;

CREATE TRIGGER link_removed AFTER DELETE ON links
BEGIN UPDATE home SET pending_copies = pending_copies + 1; END;
