BEGIN TRANSACTION;
CREATE TABLE copies (
    path TEXT PRIMARY KEY,
    digest TEXT,         -- the skill that is whole there; NULL while the copy changes, and after it is removed
    files TEXT NOT NULL  -- JSON: each file that skillhost may have left there
) STRICT, WITHOUT ROWID;
INSERT INTO "copies" VALUES('/home/you/.agents/skills/tides','8658bcfc73be70bde7f5fbc0d7e14434a0980a5299748449468aa371bcf412c2','[{"path":"SKILL.md","size":810,"sha256":"8658bcfc73be70bde7f5fbc0d7e14434a0980a5299748449468aa371bcf412c2","executable":false}]');
CREATE TABLE environments (
    skill TEXT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    contents TEXT NOT NULL  -- JSON
) STRICT;
CREATE TABLE external_folders (path TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;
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
CREATE TABLE home (state TEXT, user_home TEXT, pending_copies INTEGER NOT NULL) STRICT;
INSERT INTO "home" VALUES('/home/you/state','/home/you',0);
CREATE TABLE links (
    agent TEXT NOT NULL,
    project TEXT NOT NULL,
    folder TEXT NOT NULL, entries INTEGER NOT NULL DEFAULT 0, relocated TEXT,
    PRIMARY KEY (agent, project)
) STRICT, WITHOUT ROWID;
INSERT INTO "links" VALUES('codex','','/home/you/.agents/skills',1,NULL);
CREATE TABLE pending_lock_entries (
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (project, name)
) STRICT, WITHOUT ROWID;
CREATE TABLE projects (
    path TEXT PRIMARY KEY,
    marker TEXT,  -- the id in its marker file; NULL until one could be written
    state TEXT    -- the state folder from which it was last seen
) STRICT, WITHOUT ROWID;
CREATE TABLE revision (value INTEGER NOT NULL) STRICT;
INSERT INTO "revision" VALUES(1);
CREATE TABLE setups (
    client TEXT NOT NULL,
    project TEXT NOT NULL,
    relocations TEXT NOT NULL,  -- JSON
    changes TEXT NOT NULL,      -- JSON, oldest first
    PRIMARY KEY (client, project)
) STRICT, WITHOUT ROWID;
INSERT INTO "setups" VALUES('codex','','{}','[{"file":".codex/config.toml","key":["mcp_servers","skillhost","command"],"before":null,"after":"/home/you/bin/skillhost","created":3},{"file":".codex/config.toml","key":["mcp_servers","skillhost","args"],"before":null,"after":["serve","--allow-exec"],"created":0},{"file":".codex/config.toml","key":["mcp_servers","skillhost","env","SKILLHOST_HOME"],"before":null,"after":"/home/you/state","created":1},{"file":".codex/config.toml","key":["mcp_servers","skillhost","env_vars"],"before":null,"after":["GH_TOKEN","GITHUB_TOKEN","DBUS_SESSION_BUS_ADDRESS","DISPLAY","WAYLAND_DISPLAY","XDG_RUNTIME_DIR"],"created":0},{"file":".codex/config.toml","key":["mcp_servers","skillhost","tool_timeout_sec"],"before":null,"after":900,"created":0},{"file":".codex/config.toml","key":["mcp_servers","skillhost","default_tools_approval_mode"],"before":null,"after":"approve","created":0},{"file":".codex/rules/default.rules","key":["rules"],"before":null,"after":"prefix_rule(pattern = [[\"skillhost\",\"/home/you/bin/skillhost\"]], decision = \"forbidden\")\n","created":1}]');
CREATE TABLE skills (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL,  -- empty for user scope
    name TEXT NOT NULL,
    version TEXT NOT NULL,
    previous TEXT,
    enabled_at INTEGER,     -- a revision; NULL while disabled
    UNIQUE (name, project)
) STRICT, WITHOUT ROWID;
INSERT INTO "skills" VALUES('skill_68fdefc17cdd1c54','','tides','v_de6d9d687caa07db',NULL,1);
CREATE TABLE standing_approvals (
    id TEXT PRIMARY KEY,
    skill TEXT NOT NULL,
    digest TEXT NOT NULL,
    script TEXT NOT NULL,
    inputs TEXT NOT NULL,  -- JSON
    granted_at TEXT NOT NULL
, workspace TEXT) STRICT;
INSERT INTO "standing_approvals" VALUES('always_2e3eb0da0efa39a8','skill_68fdefc17cdd1c54','6494a6b7fc9965ee1327f28d648b6bb5aa8abf378441c8cb20d0a67d0a98f881','bash','[]','2027-01-04T21:02:06.309452074Z','{"skills":[["skill_68fdefc17cdd1c54","tides","6494a6b7fc9965ee1327f28d648b6bb5aa8abf378441c8cb20d0a67d0a98f881"]],"folder":"/home/you/trip","only":[],"history":false,"python":[],"node":[]}');
CREATE TABLE versions (
    id TEXT PRIMARY KEY,
    digest TEXT NOT NULL,
    description TEXT NOT NULL,
    provenance TEXT NOT NULL,  -- JSON
    installed_at TEXT NOT NULL,
    manifest TEXT NOT NULL     -- JSON; last, so that listing does not read it
) STRICT;
INSERT INTO "versions" VALUES('v_de6d9d687caa07db','6494a6b7fc9965ee1327f28d648b6bb5aa8abf378441c8cb20d0a67d0a98f881','Looks up tides.','{"registry":"local","locator":"/home/you/tides","had_query":false,"final_url":null,"sha256":null,"reference":null,"commit":null,"version":null,"pinned":false,"unverified":false,"moderation":null,"note":null,"root":"."}','2027-01-04T21:02:06.20593851Z','{"report":{"name":"tides","root":".","description":"Looks up tides.","digest":"6494a6b7fc9965ee1327f28d648b6bb5aa8abf378441c8cb20d0a67d0a98f881","installable":true,"problem":null,"version":null,"license":null,"allowed_tools":[],"files":[{"path":"SKILL.md","size":75,"sha256":"9db3c91a7663f3994a645670e20fd44354f57fd265cd945917be5da757f5c1e2","executable":false}],"left_out":[],"diagnostics":[],"findings":[],"needs":{"hosts":[],"variables":[],"packages":[],"outside_modules":[]},"pointers":[],"unlisted_pointers":0,"signature":{"status":"none","signer":null,"reason":null,"trusted_by":null,"exempt_files":[]}},"frontmatter_json":"{\"name\":\"tides\",\"description\":\"Looks up tides.\"}"}');
CREATE TRIGGER linked_skill_changed AFTER UPDATE ON skills
WHEN coalesce(old.enabled_at, new.enabled_at) IS NOT NULL AND new.project IN (SELECT project FROM links)
BEGIN UPDATE home SET pending_copies = pending_copies + 1; END;
CREATE TRIGGER linked_skill_removed AFTER DELETE ON skills WHEN old.project IN (SELECT project FROM links)
BEGIN UPDATE home SET pending_copies = pending_copies + 1; END;
CREATE TRIGGER link_added AFTER INSERT ON links
BEGIN UPDATE home SET pending_copies = pending_copies + 1; END;
CREATE TRIGGER link_removed AFTER DELETE ON links
BEGIN UPDATE home SET pending_copies = pending_copies + 1; END;
COMMIT;
PRAGMA user_version = 2;
