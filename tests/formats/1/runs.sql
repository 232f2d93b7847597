BEGIN TRANSACTION;
CREATE TABLE runs (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    bytes INTEGER NOT NULL,  -- what it takes on the disk
    summary TEXT NOT NULL,   -- JSON
    outcome TEXT             -- JSON; NULL until it ends, and for good if its host was killed
) STRICT;
INSERT INTO "runs" VALUES(1,'run_b2a854442a0ba588',12567,'{"run_id":"run_b2a854442a0ba588","skill":"tides","digest":"c0d701fb1bd5299e6343b6db9d847f5123289938515f5c0bee499f4b29cc1c46","script":"scripts/main.sh","args":[],"task":"task_446d1c144f47123a","started_at":"2027-01-02T09:34:01.721345862Z","status":"exited","exit_code":0}','{"status":"exited","exit_code":0,"stdout":"high\n","stderr":"","truncated":false,"cleanup_unconfirmed":false,"sandbox":"namespaces","duration_ms":7,"outputs":[{"path":"output/tide.txt","size":5}],"not_kept":[],"not_kept_count":0,"hosts_reached":[],"hosts_refused":[],"advice":[]}');
CREATE TABLE total (bytes INTEGER NOT NULL) STRICT;
INSERT INTO "total" VALUES(12567);
COMMIT;
PRAGMA user_version = 1;
