-- The ids of the runs that made the night, one for each shard, and whether its reports are whole.
ALTER TABLE nights ADD COLUMN runs TEXT NOT NULL DEFAULT '';
ALTER TABLE nights ADD COLUMN finished INTEGER NOT NULL DEFAULT 1;

-- 'new', 'returned' or 'fixed', until a night that said so has finished.
ALTER TABLE bugs ADD COLUMN unreported TEXT;

-- Whether it last showed a bug. If it did not, and did not compile either, it was rejected.
ALTER TABLE commands ADD COLUMN failed INTEGER NOT NULL DEFAULT 0;
UPDATE commands SET failed = command IN (SELECT command FROM members WHERE showing);

-- A command now starts with its folder. Those of version 1 have a mark until they run again.
UPDATE commands SET command = '? ' || command;
UPDATE members SET command = '? ' || command;

-- The cases of a spool that have failed for triage as they did in the build.
CREATE TABLE reproduced (id TEXT PRIMARY KEY);
