BEGIN TRANSACTION;
CREATE TABLE runs (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    bytes INTEGER NOT NULL,  -- what it takes on the disk
    summary TEXT NOT NULL,   -- JSON
    outcome TEXT             -- JSON; NULL until it ends, and for good if its host was killed
) STRICT;
INSERT INTO "runs" VALUES(1,'run_2e09b72f1267829f',4372,'{"run_id":"run_2e09b72f1267829f","skill":"tides","digest":"6494a6b7fc9965ee1327f28d648b6bb5aa8abf378441c8cb20d0a67d0a98f881","script":"bash","args":["-c","echo high >tide.txt"],"workspace_id":"ws_33f6fd7bd394cced","task":"task_0a7b63dd4884790c","client":"benchmark","started_at":"2027-01-04T21:02:06.326634846Z","status":"exited","exit_code":0}','{"status":"exited","exit_code":0,"stdout":"","stderr":"","truncated":false,"unlogged_bytes":[0,0],"cleanup_unconfirmed":false,"sandbox":"namespaces","duration_ms":2,"outputs":[],"not_kept":[],"not_kept_count":0,"discarded":[],"hosts_reached":[],"hosts_refused":[],"advice":[]}');
CREATE TABLE total (bytes INTEGER NOT NULL) STRICT;
INSERT INTO "total" VALUES(4372);
COMMIT;
PRAGMA user_version = 1;
