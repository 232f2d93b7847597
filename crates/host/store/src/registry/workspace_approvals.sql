-- JSON: what a standing approval for a workspace covers. NULL for a script's.
ALTER TABLE standing_approvals ADD COLUMN workspace TEXT;
