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
INSERT INTO "approvals" VALUES(1,'approval_6686fbe8a3748431','install','Install tides?','task_0c28926a093a5d4a','2268725ccfa14c746c0092a5c2601e379e66b7417de659f0fbdfa5119566709a','2027-01-02T09:33:59.430163255Z','2027-01-02T09:43:59.430163255Z','used','yes_flag','2027-01-02T09:33:59.490318898Z');
INSERT INTO "approvals" VALUES(2,'approval_997b733fb4a823b3','install','Replace tides?','task_c2535ab2b1a6b665','0ade77ab6d0a1737b974c02d2d87078859c9954200b8165fed8fece8827ef3ab','2027-01-02T09:33:59.720869409Z','2027-01-02T09:43:59.720869409Z','used','yes_flag','2027-01-02T09:33:59.732511598Z');
INSERT INTO "approvals" VALUES(3,'approval_29307df418f88b88','dependencies','Install packages for tides?','task_dcb717e2af67ebce','7485210e10d0ee44349cc4ce4d74a45bbd283e4d3ca5e35899bb699f93533a21','2027-01-02T09:33:59.894201576Z','2027-01-02T09:43:59.894201576Z','used','yes_flag','2027-01-02T09:33:59.898231856Z');
INSERT INTO "approvals" VALUES(4,'approval_bc8783fd5eba7430','run','Run scripts/main.sh of tides?','task_446d1c144f47123a','4329477fa6d3e1c23937b4946a95c8e3e4e691ba60f908d58b4956e79ae752ea','2027-01-02T09:34:01.689262047Z','2027-01-02T09:44:01.689262047Z','used','elicitation','2027-01-02T09:34:01.697986984Z');
COMMIT;
PRAGMA user_version = 1;
