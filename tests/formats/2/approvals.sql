BEGIN TRANSACTION;
CREATE TABLE approvals (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    title TEXT NOT NULL,
    task TEXT NOT NULL,
    plan TEXT NOT NULL,
    requested_at TEXT NOT NULL,
    expires_at TEXT NOT NULL,
    state TEXT NOT NULL,
    decided_by TEXT,
    decided_at TEXT
) STRICT;
INSERT INTO "approvals" VALUES(1,'approval_8a57f306fd6b7105','install','Install tides?','task_b2a7ae50e6779cca','5a33cf82e59ac27b6ab3e2cda116804ff258eae3a8b8c8edad5286997b9cd02c','2027-01-04T21:02:06.197423847Z','2027-01-04T21:12:06.197423847Z','used','yes_flag','2027-01-04T21:02:06.205528665Z');
INSERT INTO "approvals" VALUES(2,'approval_09a100564ce39d65','setup','Set up codex?','task_d52c0f1996475ae3','2549d20ddefd18cba26ae11c3a2ebf3da32c71c12eaba2dd8823d67fb13e7093','2027-01-04T21:02:06.231305529Z','2027-01-04T21:12:06.231305529Z','used','yes_flag','2027-01-04T21:02:06.232226281Z');
INSERT INTO "approvals" VALUES(3,'approval_541098c2e9ab74bf','workspace','Open a workspace for tides on /home/you/trip?','task_0a7b63dd4884790c','5924369ee860efb54da21d95be41de23f8744415c5e84ce41ec7d68bf62e805c','2027-01-04T21:02:06.313083048Z','2027-01-04T21:12:06.313083048Z','used','elicitation','2027-01-04T21:02:06.314497861Z');
COMMIT;
PRAGMA user_version = 1;
